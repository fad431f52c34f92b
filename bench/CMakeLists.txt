poolkit_find_benchmark_tools()

add_executable(poolkit_bench
  micro/calls.cc micro/data.cc micro/main.cc micro/tiny.cc micro/workloads.cc)
poolkit_compile_options(poolkit_bench)
# src/ is for the conversions to half types.
target_include_directories(poolkit_bench PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(poolkit_bench PRIVATE
  POOLKIT_DEFAULT_WORKLOADS="${CMAKE_CURRENT_SOURCE_DIR}/workloads.json")
target_link_libraries(poolkit_bench PRIVATE
  poolkit benchmark::benchmark nlohmann_json::nlohmann_json)

# The parts of `python -m bench.compare` that cannot be written in Python.
find_package(OpenMP REQUIRED COMPONENTS CXX)
add_library(bench_floor MODULE compare/native/floor.cc)
poolkit_compile_options(bench_floor)
target_link_libraries(bench_floor PRIVATE OpenMP::OpenMP_CXX)

option(POOLKIT_BENCHMARK_ONEDNN "Build the comparison's caller of oneDNN 3" OFF)
if(POOLKIT_BENCHMARK_ONEDNN)
  find_package(dnnl 3 CONFIG REQUIRED)
  add_library(bench_onednn MODULE compare/native/onednn.cc)
  poolkit_compile_options(bench_onednn)
  # omp_set_num_threads is left to resolve in the OpenMP runtime that oneDNN itself loads.
  target_link_libraries(bench_onednn PRIVATE DNNL::dnnl)
endif()
