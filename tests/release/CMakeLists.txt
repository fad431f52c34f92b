# Building these is the test.
add_library(released_layouts OBJECT layouts.cc)
poolkit_compile_options(released_layouts)
target_link_libraries(released_layouts PRIVATE poolkit)

if(POOLKIT_ACL)
  enable_language(C)
  poolkit_add_c_program(released_aclnn aclnn.c)
  target_compile_options(released_aclnn PRIVATE -Werror=incompatible-pointer-types)
endif()
