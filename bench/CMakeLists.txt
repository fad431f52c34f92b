# The parts of `python -m bench` that cannot be written in Python.
add_library(bench_tiny MODULE native/tiny.cc)
poolkit_compile_options(bench_tiny)
target_link_libraries(bench_tiny PRIVATE poolkit)

find_package(OpenMP REQUIRED COMPONENTS CXX)
add_library(bench_floor MODULE native/floor.cc)
poolkit_compile_options(bench_floor)
target_link_libraries(bench_floor PRIVATE OpenMP::OpenMP_CXX)

option(POOLKIT_BENCHMARK_ONEDNN "Build the comparison's caller of oneDNN 3" OFF)
if(POOLKIT_BENCHMARK_ONEDNN)
  find_package(dnnl 3 CONFIG REQUIRED)
  add_library(bench_onednn MODULE native/onednn.cc)
  poolkit_compile_options(bench_onednn)
  # omp_set_num_threads is left to resolve in the OpenMP runtime that oneDNN itself loads.
  target_link_libraries(bench_onednn PRIVATE DNNL::dnnl)
endif()
