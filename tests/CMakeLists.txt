# POOLKIT_TSAN stops here, so ccache has these objects from the release build.
set_directory_properties(PROPERTIES COMPILE_OPTIONS "")

poolkit_find_googletest()

# poolkit_test_options(<target>) is poolkit_compile_options for sources that use GoogleTest. They
# take longer to optimise than to run, and share one precompiled header, so their flags must agree.
function(poolkit_test_options target)
  poolkit_compile_options(${target})
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE OFF)
  target_compile_options(${target} PRIVATE -Og)
  target_link_libraries(${target} PRIVATE GTest::gtest)
  if(target STREQUAL "test_headers")
    poolkit_precompile(${target} gtest/gtest.h random thread)
  else()
    target_precompile_headers(${target} REUSE_FROM test_headers)
  endif()
endfunction()

file(CONFIGURE OUTPUT empty.cc CONTENT "")
add_library(test_headers OBJECT ${CMAKE_CURRENT_BINARY_DIR}/empty.cc)
poolkit_test_options(test_headers)

add_subdirectory(cpp)
add_subdirectory(docs)
add_subdirectory(huge)
if(POOLKIT_ACL)
  add_subdirectory(acl)
  add_subdirectory(fuzz)
endif()
add_subdirectory(cuda)
add_subdirectory(release)
