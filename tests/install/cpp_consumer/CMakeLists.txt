cmake_minimum_required(VERSION 3.24)
project(cpp_consumer LANGUAGES CXX)

find_package(poolkit 0.1 REQUIRED)
add_executable(program ../../../examples/pooling.cc)
target_link_libraries(program PRIVATE poolkit::poolkit)
