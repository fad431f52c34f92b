// The module's entry point: errors, process-wide settings, executors, and running a plan.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <exception>

#include "bindings.h"

namespace poolkit::python {
namespace {

PyObject* exception_for(ErrorCode code) {
  switch (code) {
    case ErrorCode::kInvalidValue: return PyExc_ValueError;
    case ErrorCode::kInvalidType: return PyExc_TypeError;
    case ErrorCode::kOutOfMemory: return PyExc_MemoryError;
    default: return PyExc_RuntimeError;
  }
}

void translate_error(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    PyErr_SetString(exception_for(error.code()), error.what());
  }
}

// `context` is torch_parallel_for, from PyTorch's stable C interface.
void launch_on_torch(void* context, int count, Executor::Work work, void* argument) {
  using Body = void (*)(int64_t begin, int64_t end, void* job);
  using ParallelFor = int32_t (*)(int64_t begin, int64_t end, int64_t grain, Body body, void* job);
  struct Job {
    Executor::Work work;
    void* argument;
  } job{work, argument};
  const Body body = [](int64_t begin, int64_t end, void* shared) {
    const Job& slots = *static_cast<const Job*>(shared);
    for (int64_t slot = begin; slot < end; ++slot) {
      slots.work(slots.argument, static_cast<int>(slot));
    }
  };
  // Its status only reports an exception from the body, which throws none.
  reinterpret_cast<ParallelFor>(context)(0, count, 1, body, &job);
}

Executor torch_executor(uintptr_t parallel_for, int threads) {
  return {std::min(threads, kMaxThreads), launch_on_torch, reinterpret_cast<void*>(parallel_for)};
}

// It is only advice, so a refusal is no error. A system without huge pages has no such name.
void advise_huge_pages([[maybe_unused]] uintptr_t address, [[maybe_unused]] size_t size) {
#ifdef MADV_HUGEPAGE
  const auto page = static_cast<uintptr_t>(sysconf(_SC_PAGESIZE));
  const uintptr_t begin = (address + page - 1) / page * page;
  const uintptr_t end = (address + size) / page * page;
  if (begin < end) madvise(reinterpret_cast<void*>(begin), end - begin, MADV_HUGEPAGE);
#endif
}

void run(const AnyPlan& plan, const std::vector<uintptr_t>& operands, uintptr_t workspace,
         size_t workspace_size, const Executor& executor, uintptr_t stream) {
  std::vector<const void*> addresses;
  addresses.reserve(plan.positions.size());
  for (const size_t i : plan.positions)
    addresses.push_back(reinterpret_cast<void*>(operands.at(i)));
  plan.plan.execute(addresses,
                    {.workspace = {reinterpret_cast<std::byte*>(workspace), workspace_size},
                     .executor = executor,
                     .stream = reinterpret_cast<void*>(stream)});
}

void bind_running(nb::module_& module) {
  const nb::class_<Executor> executor(module, "Executor");
  module.def("default_executor", &default_executor);
  module.def("torch_executor", &torch_executor);
  module.def("advise_huge_pages", &advise_huge_pages);

  nb::class_<AnyPlan>(module, "Plan")
      .def_prop_ro(
          "results", [](const AnyPlan& any) { return any.results; }, nb::rv_policy::move)
      .def_prop_ro("kernel_name", [](const AnyPlan& any) { return any.plan.kernel_name(); })
      .def("workspace_size",
           [](const AnyPlan& any, const Executor& on) { return any.plan.workspace_size(on); })
      .def("run", &run, nb::call_guard<nb::gil_scoped_release>());
}

void bind_settings(nb::module_& module) {
  module.def("version", &version);
  module.def("has_cuda", &has_cuda);
  module.def("get_num_threads", &get_num_threads);
  module.def("set_num_threads", &set_num_threads);
  module.def("simd_targets", &simd_targets);
  module.def("simd_target", &simd_target);
  module.def("set_simd_target", &set_simd_target);
}

}  // namespace
}  // namespace poolkit::python

NB_MODULE(_native, module) {
  using namespace poolkit::python;
  // Caches may hold plans until the interpreter ends, which is no leak.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate_error);
  bind_settings(module);
  bind_tensors(module);
  bind_running(module);
  bind_planners(module);
}
