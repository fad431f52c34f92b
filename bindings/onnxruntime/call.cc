#include "call.h"

#include <string>

namespace poolkit::onnx {
namespace {

DType dtype_of(ONNXTensorElementDataType type, const std::string& name) {
  switch (type) {
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT: return DType::kFloat32;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16: return DType::kFloat16;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_BFLOAT16: return DType::kBFloat16;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_DOUBLE: return DType::kFloat64;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8: return DType::kUInt8;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_INT8: return DType::kInt8;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT16: return DType::kUInt16;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32: return DType::kInt32;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64: return DType::kInt64;
    default:
      refuse(name + " has ONNX element type " + std::to_string(type) +
             ", which no poolkit operator takes");
  }
}

TensorDesc describe(Ort::ConstValue value, const std::string& name) {
  const Ort::TensorTypeAndShapeInfo info = value.GetTensorTypeAndShapeInfo();
  return TensorDesc::planar(dtype_of(info.GetElementType(), name),
                            Dims(info.GetShape(), "the shape of " + name));
}

void launch(void* context, int count, Executor::Work work, void* argument) {
  struct Job {
    Executor::Work work;
    void* argument;
  } job{work, argument};
  const auto run_slot = [](void* shared, size_t slot) {
    const Job& given = *static_cast<const Job*>(shared);
    given.work(given.argument, static_cast<int>(slot));
  };
  Ort::KernelContext(static_cast<OrtKernelContext*>(context))
      .ParallelFor(run_slot, count, /*num_batch=*/0, &job);
}

}  // namespace

ConstTensorView Call::input(size_t index) const {
  const Ort::ConstValue value = context_.GetInput(index);
  return {value.GetTensorRawData(), describe(value, "input " + std::to_string(index))};
}

std::optional<TensorDesc> Call::optional_input(size_t index) const {
  if (index >= context_.GetInputCount() || context_.GetInput(index) == nullptr) return std::nullopt;
  return input(index).desc;
}

TensorView Call::output(size_t index, const Dims& shape) const {
  const std::optional<TensorView> view = optional_output(index, shape);
  if (!view) refuse("output " + std::to_string(index) + " is missing");
  return *view;
}

std::optional<TensorView> Call::optional_output(size_t index, const Dims& shape) const {
  if (index >= context_.GetOutputCount()) return std::nullopt;
  Ort::UnownedValue value = context_.GetOutput(index, shape.begin(), shape.size());
  if (value == nullptr) return std::nullopt;
  return TensorView{value.GetTensorMutableRawData(),
                    describe(Ort::ConstValue{value}, "output " + std::to_string(index))};
}

Executor Call::executor() const { return {threads_, launch, context_.GetOrtKernelContext()}; }

Ort::MemoryAllocation Call::allocate(size_t size) const {
  return Ort::UnownedAllocator(allocator_).GetAllocation(size);
}

}  // namespace poolkit::onnx
