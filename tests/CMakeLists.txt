poolkit_find_googletest()
add_subdirectory(cpp)
