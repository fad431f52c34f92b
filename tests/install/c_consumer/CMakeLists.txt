cmake_minimum_required(VERSION 3.24)
project(c_consumer LANGUAGES C)

find_package(poolkit 0.1 REQUIRED)
add_executable(program ../../../examples/aclnn_max_pool.c)
target_link_libraries(program PRIVATE poolkit::acl)
