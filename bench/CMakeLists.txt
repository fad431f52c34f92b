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
