// The operators that ONNX lacks, in a domain of their own.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "attributes.h"
#include "call.h"
#include "shape_inference.h"

namespace poolkit::onnx {

inline constexpr const char* kDomain = "ai.poolkit";

/// Each has one output, of its first input's type.
struct GraphOperator {
  const char* name;
  size_t required_inputs;
  size_t optional_inputs;
  std::span<const std::string_view> attribute_names;
  Shape (*infer_shape)(const OrtShapeInferContext* context);
  /// Throws Error if an attribute is missing or has the wrong type.
  Operation (*bind)(const Attributes& attributes);
};

std::span<const GraphOperator> graph_operators();

}  // namespace poolkit::onnx
