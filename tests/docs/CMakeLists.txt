function(add_example name)
  add_executable(${name}_example ${PROJECT_SOURCE_DIR}/examples/${name}.cc)
  poolkit_compile_options(${name}_example)
  target_link_libraries(${name}_example PRIVATE poolkit::poolkit)

  file(READ ${name}.txt output)
  string(REGEX REPLACE "[][.()]" "\\\\\\0" output "${output}")
  add_test(NAME ${name}_example COMMAND ${name}_example)
  set_tests_properties(${name}_example PROPERTIES ENVIRONMENT POOLKIT_VERBOSE=0
                                                  PASS_REGULAR_EXPRESSION "^${output}$")
endfunction()

add_example(pooling)
# Settings from the environment are read once per process, so the example tests those too.
add_test(NAME verbose COMMAND pooling_example)
set_tests_properties(verbose PROPERTIES ENVIRONMENT "POOLKIT_VERBOSE=1;POOLKIT_SIMD=none"
  PASS_REGULAR_EXPRESSION
  "poolkit: max_pool . x cpu float32.1, 1, 4, 4. [^\n]* kernel .1, 2, 2. [^\n]* reference . [0-9.e-]+ ms\n")

add_example(engine)
# Without unwind tables, an exception that reached this program's own frames would end it.
target_compile_options(engine_example PRIVATE -fno-exceptions -fno-rtti -fno-unwind-tables
                                              -fno-asynchronous-unwind-tables)
if(NOT BUILD_SHARED_LIBS)
  add_test(NAME links_one_operator COMMAND ${CMAKE_NM} --demangle $<TARGET_FILE:engine_example>)
  set_tests_properties(links_one_operator PROPERTIES PASS_REGULAR_EXPRESSION RoiAlignPlan
    FAIL_REGULAR_EXPRESSION "PoolPlan|kernel_of<[^\n]*(Pool|Scatter)")
endif()
