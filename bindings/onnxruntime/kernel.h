// What the runtime holds for each node that the provider has taken.
#pragma once

#include "call.h"

namespace poolkit::onnx {

class Kernel : public OrtKernelImpl {
 public:
  Kernel(Ort::ConstKernelInfo info, Operation operation);

  OrtStatus* compute(OrtKernelContext* context) const noexcept;

 private:
  Operation operation_;
  Ort::Allocator allocator_;
  int threads_;
};

/// The kernels of standard_operators(). These must not be custom operators: one in the standard
/// domain replaces ONNX's schema, and correct models then fail to load.
Ort::KernelRegistry make_kernel_registry();

/// The schemas and kernels of graph_operators().
Ort::CustomOpDomain make_domain();

}  // namespace poolkit::onnx
