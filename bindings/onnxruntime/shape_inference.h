// What a graph operator's shape function sees: shapes whose extents may be names.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "api.h"

namespace poolkit::onnx {

/// A number, or else -1 and a name. Equal names promise equal extents.
struct Extent {
  int64_t value = -1;
  std::string name;
};

using Shape = std::vector<Extent>;

/// The shape of an input that must have `rank` axes. Where it has another rank, every extent is
/// unknown, and the run words the refusal.
Shape input_shape(const OrtShapeInferContext* context, size_t index, size_t rank);

/// Gives the only output this shape, and the element type of the first input.
void set_output_shape(const OrtShapeInferContext* context, const Shape& shape);

}  // namespace poolkit::onnx
