// What the ROI operators share.
//
// Boxes are a [K, 5] tensor of any floating type, with rows [batch index, x1, y1, x2, y2]. On a
// CPU, a row whose batch index is outside [0, N), or with a coordinate that is not finite or is
// beyond kMaxCoordinate once scaled, is refused. On a GPU it gives NaN and no gradient.
#pragma once

#include <cstdint>

#include "poolkit/export.h"
#include "poolkit/tensor.h"

namespace poolkit {

/// Bins per box.
struct OutputSize {
  int64_t height = 0;
  int64_t width = 0;
};

/// Makes [K, 5] boxes from the form that ONNX and aclnn use: [K, 4] floating corners and [K] int32
/// or int64 batch indices, on the host. The result is float32, or float64 if the corners are.
POOLKIT_API Tensor join_boxes(const ConstTensorView& corners, const ConstTensorView& batch_indices);

/// What join_boxes() will return, for planning before the data exists. It makes the same checks of
/// shapes and types.
POOLKIT_API TensorDesc joined_boxes_desc(const TensorDesc& corners,
                                         const TensorDesc& batch_indices);

}  // namespace poolkit
