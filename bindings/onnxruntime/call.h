// One run of one node: the runtime's tensors, threads and memory, in poolkit's terms.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>

#include "api.h"
#include "poolkit/plan.h"

namespace poolkit::onnx {

class Call {
 public:
  Call(OrtKernelContext* context, OrtAllocator* allocator, int threads)
      : context_(context), allocator_(allocator), threads_(threads) {}

  ConstTensorView input(size_t index) const;
  /// Empty if the node leaves this input out.
  std::optional<TensorDesc> optional_input(size_t index) const;

  /// Allocates an output, which is row-major as all the runtime's tensors are.
  TensorView output(size_t index, const Dims& shape) const;
  /// Empty if the node leaves this output out.
  std::optional<TensorView> optional_output(size_t index, const Dims& shape) const;

  /// Calls plan.run(addresses..., context) on the session's threads. The workspace comes from the
  /// session's arena, so that its pages stay mapped between runs.
  template <class SomePlan, class... Addresses>
  void run(const SomePlan& plan, Addresses... addresses) const {
    const Executor threads = executor();
    Ort::MemoryAllocation workspace = allocate(plan.workspace_size(threads));
    plan.run(addresses..., {{static_cast<std::byte*>(workspace.get()), workspace.size()}, threads});
  }

 private:
  Executor executor() const;
  Ort::MemoryAllocation allocate(size_t size) const;

  Ort::KernelContext context_;
  OrtAllocator* allocator_;
  int threads_;
};

/// An operator with a node's attributes bound. It keeps no state, so runs may overlap.
using Operation = std::function<void(const Call&)>;

}  // namespace poolkit::onnx
