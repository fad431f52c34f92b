#include "kernel.h"

#include <utility>
#include <vector>

#include "graph_operators.h"
#include "provider.h"
#include "standard_operators.h"

namespace poolkit::onnx {
namespace {

Ort::Allocator session_allocator(Ort::ConstKernelInfo info) {
  OrtAllocator* allocator = nullptr;
  Ort::ThrowOnError(Ort::GetApi().KernelInfoGetAllocator(info, OrtMemTypeDefault, &allocator));
  return Ort::Allocator(allocator);
}

OrtStatus* create_standard_kernel(void* state, const OrtKernelInfo* handle,
                                  OrtKernelImpl** kernel) {
  return status_of([&] {
    const Ort::ConstKernelInfo info{handle};
    const auto& op = *static_cast<const StandardOperator*>(state);
    *kernel = new Kernel(info, op.bind(Attributes(info), info.GetOperatorSinceVersion()));
  });
}

// A graph operator in the runtime's form. Its tensors may have any type: the library checks that.
class CustomOp : public OrtCustomOp {
 public:
  explicit CustomOp(const GraphOperator& op) : OrtCustomOp{ORT_API_VERSION}, op_(op) {
    using Self = const OrtCustomOp*;
    GetName = [](Self self) { return of(self).name; };
    GetExecutionProviderType = [](Self) { return kProviderName; };
    GetStartVersion = GetEndVersion = [](Self) { return 1; };

    GetInputTypeCount = [](Self self) {
      return of(self).required_inputs + of(self).optional_inputs;
    };
    GetInputCharacteristic = [](Self self, size_t index) {
      return index < of(self).required_inputs ? INPUT_OUTPUT_REQUIRED : INPUT_OUTPUT_OPTIONAL;
    };
    GetInputMemoryType = [](Self, size_t) { return OrtMemTypeDefault; };
    GetOutputTypeCount = [](Self) { return size_t{1}; };
    GetOutputCharacteristic = [](Self, size_t) { return INPUT_OUTPUT_REQUIRED; };
    GetInputType =
        GetOutputType = [](Self, size_t) { return ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED; };
    InferOutputShapeFn = [](Self self, OrtShapeInferContext* context) {
      return status_of([&] { set_output_shape(context, of(self).infer_shape(context)); });
    };

    CreateKernelV2 = [](Self self, const OrtApi*, const OrtKernelInfo* handle, void** kernel) {
      const Ort::ConstKernelInfo info{handle};
      return status_of([&] { *kernel = new Kernel(info, of(self).bind(Attributes(info))); });
    };
    KernelComputeV2 = [](void* kernel, OrtKernelContext* context) {
      return static_cast<const Kernel*>(kernel)->compute(context);
    };
    KernelDestroy = [](void* kernel) { delete static_cast<Kernel*>(kernel); };
  }

 private:
  static const GraphOperator& of(const OrtCustomOp* self) {
    return static_cast<const CustomOp*>(self)->op_;
  }

  const GraphOperator& op_;
};

}  // namespace

Kernel::Kernel(Ort::ConstKernelInfo info, Operation operation)
    : OrtKernelImpl{ORT_API_VERSION},
      operation_(std::move(operation)),
      allocator_(session_allocator(info)),
      threads_(static_cast<const Provider*>(info.GetEp())->settings().max_threads) {
  Compute = [](OrtKernelImpl* self, OrtKernelContext* context) noexcept {
    return static_cast<const Kernel*>(self)->compute(context);
  };
  Release = [](OrtKernelImpl* self) noexcept { delete static_cast<Kernel*>(self); };
}

OrtStatus* Kernel::compute(OrtKernelContext* context) const noexcept {
  return status_of([&] { operation_(Call(context, allocator_, threads_)); });
}

Ort::KernelRegistry make_kernel_registry() {
  Ort::KernelRegistry registry;
  for (const StandardOperator& op : standard_operators()) {
    const Ort::KernelDef definition = Ort::KernelDefBuilder()
                                          .SetExecutionProvider(kProviderName)
                                          .SetDomain("")
                                          .SetOperatorType(op.name)
                                          .SetSinceVersion(op.first_opset, op.last_opset)
                                          .Build();
    Ort::ThrowOnError(
        registry.AddKernel(definition, create_standard_kernel, const_cast<StandardOperator*>(&op)));
  }
  return registry;
}

Ort::CustomOpDomain make_domain() {
  // A domain only points to its operators.
  static const std::vector<CustomOp> ops(graph_operators().begin(), graph_operators().end());
  Ort::CustomOpDomain domain(kDomain);
  for (const CustomOp& op : ops) domain.Add(&op);
  return domain;
}

}  // namespace poolkit::onnx
