enable_language(C)

# The C++ driver links, so that a sanitizer named only in the C++ flags still gets its runtime.
function(poolkit_add_c_program name)
  add_executable(${name} ${ARGN})
  poolkit_compile_options(${name})
  set_target_properties(${name} PROPERTIES C_STANDARD 11 C_EXTENSIONS OFF LINKER_LANGUAGE CXX)
  target_link_libraries(${name} PRIVATE poolkit::acl)
endfunction()

find_package(Threads REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS *.c *.cc)
poolkit_add_c_program(acl_test ${sources})
target_link_libraries(acl_test PRIVATE Threads::Threads)
if(NOT POOLKIT_SIMD_TARGETS)
  set(definitions -DPOOLKIT_REFERENCE_ONLY)
  target_compile_options(acl_test PRIVATE ${definitions})
endif()
add_test(NAME acl COMMAND acl_test)
list(JOIN CMAKE_CROSSCOMPILING_EMULATOR " " emulator)  # The program starts itself for each test.
set_tests_properties(acl PROPERTIES ENVIRONMENT "EMULATOR=${emulator}")

poolkit_add_c_program(aclnn_max_pool_example ${PROJECT_SOURCE_DIR}/examples/aclnn_max_pool.c)
add_test(NAME acl_example COMMAND aclnn_max_pool_example)
set_tests_properties(acl_example PROPERTIES
  PASS_REGULAR_EXPRESSION "^pooled: \\[\\[9, 6\\], \\[7, 8\\]\\]\n$")

# A program that loads a sanitized library must be built with the same sanitizers.
get_directory_property(link_options LINK_OPTIONS)
string(REGEX MATCHALL "-f(no-)?sanitize[^ ;>]*" sanitizers "${CMAKE_CXX_FLAGS} ${link_options}")
list(JOIN sanitizers " " sanitizers)
# A shared libpoolkit has to be installed too.
set(component $<$<NOT:$<BOOL:${BUILD_SHARED_LIBS}>>:acl>)
add_test(NAME acl_installed
  COMMAND ${CMAKE_COMMAND} -E env CMAKE=${CMAKE_COMMAND} CC=${CMAKE_C_COMPILER}
          CXX=${CMAKE_CXX_COMPILER} NM=${CMAKE_NM} "FLAGS=${sanitizers} ${definitions}" COMPONENT=${component}
          bash ${CMAKE_CURRENT_SOURCE_DIR}/installed_test.sh ${PROJECT_BINARY_DIR})
