#include "shape_inference.h"

#include <atomic>

namespace poolkit::onnx {
namespace {

// The context keeps ownership.
Ort::ConstTensorTypeAndShapeInfo input_info(const OrtShapeInferContext* context, size_t index) {
  OrtTensorTypeAndShapeInfo* info = nullptr;
  Ort::ThrowOnError(Ort::GetApi().ShapeInferContext_GetInputTypeShape(context, index, &info));
  return Ort::ConstTensorTypeAndShapeInfo{info};
}

// The runtime would take a nameless -1 for a number, and compute with it in the nodes that follow.
std::string name_for(const Extent& extent) {
  static std::atomic<uint64_t> count;
  if (extent.value >= 0 || !extent.name.empty()) return extent.name;
  return "poolkit_unknown_" + std::to_string(count++);
}

}  // namespace

Shape input_shape(const OrtShapeInferContext* context, size_t index, size_t rank) {
  const Ort::ConstTensorTypeAndShapeInfo info = input_info(context, index);
  const std::vector<int64_t> values = info.GetShape();
  Shape shape(rank);
  if (values.size() != rank) return shape;
  const std::vector<const char*> names = info.GetSymbolicDimensions();
  for (size_t i = 0; i < rank; ++i) shape[i] = {values[i], names[i]};
  return shape;
}

void set_output_shape(const OrtShapeInferContext* context, const Shape& shape) {
  std::vector<int64_t> values;
  std::vector<std::string> names;
  for (const Extent& extent : shape) {
    values.push_back(extent.value);
    names.push_back(name_for(extent));
  }
  const Ort::TensorTypeAndShapeInfo info(input_info(context, 0).GetElementType(), values, &names);
  Ort::ThrowOnError(Ort::GetApi().ShapeInferContext_SetOutputTypeShape(context, 0, info));
}

}  // namespace poolkit::onnx
