# Another project, which uses an installed poolkit, or with -DPOOLKIT_SOURCE=<folder> embeds one.
cmake_minimum_required(VERSION 3.24)
project(consumer LANGUAGES CXX)

if(POOLKIT_SOURCE)
  add_subdirectory(${POOLKIT_SOURCE} poolkit)
else()
  find_package(poolkit 0.1 REQUIRED)
  enable_language(C)
  add_executable(acl_consumer ../../../examples/aclnn_max_pool.c)
  target_link_libraries(acl_consumer PRIVATE poolkit::acl)
endif()

add_executable(consumer ../../../examples/pooling.cc)
target_link_libraries(consumer PRIVATE poolkit::poolkit)
