option(POOLKIT_FUZZER "Build the libFuzzer target; needs clang" OFF)

add_library(arbitrary_calls OBJECT trial.cc roi_calls.cc max_pool_calls.cc span_calls.cc aclnn_calls.cc)
poolkit_test_options(arbitrary_calls)
target_include_directories(arbitrary_calls PUBLIC ..)
target_link_libraries(arbitrary_calls PUBLIC poolkit_test_support poolkit::acl)

add_executable(property_test property_test.cc)
poolkit_test_options(property_test)
target_link_libraries(property_test PRIVATE arbitrary_calls)
add_test(NAME property COMMAND property_test)

if(POOLKIT_FUZZER)
  add_executable(poolkit_fuzzer fuzzer.cc)
  poolkit_compile_options(poolkit_fuzzer)
  target_link_libraries(poolkit_fuzzer PRIVATE arbitrary_calls)
  target_link_options(poolkit_fuzzer PRIVATE -fsanitize=fuzzer)
endif()
