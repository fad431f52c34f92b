file(GLOB support_sources CONFIGURE_DEPENDS support/*.cc)
add_library(poolkit_test_support STATIC ${support_sources})
poolkit_compile_options(poolkit_test_support)
target_include_directories(poolkit_test_support PUBLIC . ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(poolkit_test_support PUBLIC poolkit GTest::gtest_main)

# One program for each folder.
file(GLOB test_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*_test.cc)
foreach(source IN LISTS test_sources)
  cmake_path(GET source PARENT_PATH folder)
  if(NOT TARGET ${folder}_test)
    add_executable(${folder}_test)
    poolkit_compile_options(${folder}_test)
    target_link_libraries(${folder}_test PRIVATE poolkit_test_support)
    add_test(NAME ${folder} COMMAND ${folder}_test)
  endif()
  target_sources(${folder}_test PRIVATE ${source})
endforeach()

target_sources(max_pool_test PRIVATE max_pool/checks.cc)

# These are long tables of small calls, which take longer to optimise than to run.
target_compile_options(api_test PRIVATE -O0)
