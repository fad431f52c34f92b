# A project that embeds poolkit, with tests of its own, no build type, no exceptions and no OpenMP.
cmake_minimum_required(VERSION 3.24)
project(engine LANGUAGES CXX)

set(BUILD_TESTING ON)
add_compile_options(-Wall -Wextra -Werror -fno-exceptions -fno-rtti)

set(POOLKIT_OPENMP OFF)
add_subdirectory(../../.. poolkit)

add_executable(program ../../../examples/engine.cc)
target_link_libraries(program PRIVATE poolkit::poolkit)
install(TARGETS program)
