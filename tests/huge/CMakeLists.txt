# It needs 10 GB of memory, so only `make test-huge` builds and runs it.
add_executable(huge_test EXCLUDE_FROM_ALL huge_test.cc)
poolkit_compile_options(huge_test)
target_link_libraries(huge_test PRIVATE poolkit_test_support)
