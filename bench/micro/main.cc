// Times poolkit's plans alone, for tuning. Usage: poolkit_bench [--benchmark_...] [workloads.json]
#include <benchmark/benchmark.h>

#include <exception>
#include <iostream>
#include <memory>
#include <string>

#include "calls.h"
#include "workloads.h"

namespace poolkit::bench {
namespace {

using MakeCall = std::function<Call(Memory&)>;

/// Google Benchmark enters a function several times to choose its iteration count, so the latest
/// call is kept.
const Call& prepared(const std::string& name, const MakeCall& make) {
  static std::string latest;
  static Memory memory;
  static std::unique_ptr<Call> call;
  if (name != latest) {
    memory = {};
    call = std::make_unique<Call>(make(memory));
    latest = name;
  }
  return *call;
}

void time_call(benchmark::State& state, const std::string& name, const MakeCall& make) {
  set_num_threads(static_cast<int>(state.range(0)));
  const Call& call = prepared(name, make);
  const Workspace workspace(call.plan);
  const RunContext context = workspace;
  call.run(context);  // Faults in the pages of the workspace and the output.
  for (auto _ : state) call.run(context);
  state.SetLabel(std::string(call.plan.kernel_name()));
  state.counters["workspace"] = {static_cast<double>(context.workspace.size()),
                                 benchmark::Counter::kDefaults, benchmark::Counter::kIs1024};
}

template <class Workload>
void add(const std::string& operation, const Workload& workload,
         Call (*make)(const Workload&, Storage, Memory&)) {
  for (const DType dtype : {DType::kFloat32, DType::kFloat16, DType::kBFloat16}) {
    for (const bool channels_last : {false, true}) {
      const std::string name = operation + "/" + workload.name + "/" + std::string(name_of(dtype)) +
                               (channels_last ? "/channels_last" : "/planar");
      const MakeCall bound = std::bind_front(make, workload, Storage{dtype, channels_last});
      benchmark::RegisterBenchmark(name.c_str(), time_call, name, bound)
          ->ArgName("threads")
          ->DenseRange(1, 2)
          ->UseRealTime()
          ->Unit(benchmark::kMicrosecond);
    }
  }
}

void add_max_pool(const WindowWorkload& workload) {
  const int axes = workload.options.kernel_size.size();
  const std::string operation = "max_pool" + std::to_string(axes) + "d";
  add(operation, workload, max_pool_call);
  if (axes == 3) add(operation + "_grad", workload, max_pool3d_grad_call);
  for (const IndexKind kind : {IndexKind::kPlane, IndexKind::kWindow}) {
    WindowWorkload indexed = workload;
    indexed.options.indices = kind;
    const char* suffix = kind == IndexKind::kPlane ? "_plane" : "_window";
    add(operation + "_indices" + suffix, indexed, max_pool_call);
    add(operation + "_backward" + suffix, indexed, max_pool_backward_call);
  }
}

void add_all(const Workloads& workloads) {
  for (const RegionWorkload& workload : workloads.roi_align) {
    add("roi_align", workload, roi_align_call);
    add("roi_align_backward", workload, roi_align_backward_call);
  }
  for (const RegionWorkload& workload : workloads.multilevel_roi_align) {
    add("multilevel_roi_align", workload, pyramid_call);
    add("multilevel_roi_align_backward", workload, pyramid_backward_call);
  }
  for (const RegionWorkload& workload : workloads.roi_pool) {
    add("roi_pool", workload, roi_pool_call);
    add("roi_pool_indices", workload, roi_pool_indices_call);
    add("roi_pool_backward", workload, roi_pool_backward_call);
  }
  for (const WindowWorkload& workload : workloads.max_pool) add_max_pool(workload);
}

}  // namespace
}  // namespace poolkit::bench

int main(int argc, char** argv) try {
  using poolkit::bench::read_workloads;
  benchmark::Initialize(&argc, argv);
  const bool has_file = argc == 2 && argv[1][0] != '-';
  if (!has_file && benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  poolkit::bench::add_all(read_workloads(has_file ? argv[1] : POOLKIT_DEFAULT_WORKLOADS));
  return benchmark::RunSpecifiedBenchmarks() > 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << "poolkit_bench: " << error.what() << '\n';
  return 1;
}
