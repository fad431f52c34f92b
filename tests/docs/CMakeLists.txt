add_executable(pooling_example ${PROJECT_SOURCE_DIR}/examples/pooling.cc)
poolkit_compile_options(pooling_example)
target_link_libraries(pooling_example PRIVATE poolkit::poolkit)

# Settings from the environment are read once per process, so the example tests those too.
function(add_example_test name environment expected)
  add_test(NAME ${name} COMMAND pooling_example)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${environment}"
                                          PASS_REGULAR_EXPRESSION "${expected}")
endfunction()

file(READ pooling.txt output)
string(REGEX REPLACE "[][.]" "\\\\\\0" output "${output}")
add_example_test(example POOLKIT_VERBOSE=0 "^${output}$")
add_example_test(verbose "POOLKIT_VERBOSE=1;POOLKIT_SIMD=none"
  "poolkit: max_pool . x cpu float32.1, 1, 4, 4. [^\n]* kernel .1, 2, 2. [^\n]* reference . [0-9.e-]+ ms\n")
