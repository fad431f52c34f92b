cmake_minimum_required(VERSION 3.24)

# The only place that holds the version: pyproject.toml reads it from this line.
project(poolkit VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Fast, bit-exact ROI and max pooling operators")

if(PROJECT_IS_TOP_LEVEL)
  option(BUILD_TESTING "Build the tests and the examples" ON)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
endif()
option(BUILD_SHARED_LIBS "Build libpoolkit as a shared library" OFF)
option(POOLKIT_ACL "Build the aclnn-compatible C interface" ${PROJECT_IS_TOP_LEVEL})
option(POOLKIT_BENCHMARKS "Build the benchmarks" OFF)
option(POOLKIT_CUDA "Build the CUDA kernels" OFF)
option(POOLKIT_PYTHON "Build the Python module" OFF)
option(POOLKIT_WERROR "Treat warnings as errors" OFF)

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(GNUInstallDirs)
include(CompileOptions)
include(Dependencies)

if(PROJECT_IS_TOP_LEVEL AND BUILD_TESTING)
  set(POOLKIT_TESTS ON)
  enable_testing()
endif()

add_subdirectory(src)
if(POOLKIT_PYTHON)
  add_subdirectory(bindings/python)
endif()
if(POOLKIT_TESTS)
  add_subdirectory(tests)
endif()
if(POOLKIT_BENCHMARKS)
  add_subdirectory(bench)
endif()
