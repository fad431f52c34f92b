// The one form in which kernels see a tensor's layout: five named strides, in elements.
#pragma once

#include <cstdint>

#include "core/portable.h"
#include "poolkit/tensor.h"

namespace poolkit {

/// An axis that is absent or has one element gets stride 1, so that `w == 1` and `c == 1` are the
/// whole test for whether vectors can run along a row or across channels.
struct Strides {
  int64_t n = 1, c = 1, d = 1, h = 1, w = 1;

  /// The offset of the first element of a channel's plane.
  POOLKIT_HD int64_t plane(int64_t image, int64_t channel) const { return image * n + channel * c; }
  /// The offset of a cell within its plane.
  POOLKIT_HD int64_t cell(int64_t row, int64_t column) const { return row * h + column * w; }
  POOLKIT_HD int64_t cell(int64_t depth, int64_t row, int64_t column) const {
    return depth * d + cell(row, column);
  }
  /// Whether each cell of a plane of these sizes lies at its plane index times `w`.
  bool is_one_run(int64_t depth, int64_t height, int64_t width) const {
    return (height == 1 || h == width * w) && (depth == 1 || d == height * width * w);
  }
};

/// For a tensor of shape [N, C, spatial...] or [C, spatial...].
inline Strides strides_of(const TensorDesc& desc, int spatial_rank) {
  const auto from_end = [&](int position) {
    const int axis = desc.rank() - position;
    return axis < 0 || desc.shape[axis] <= 1 ? 1 : desc.strides[axis];
  };
  return {.n = from_end(spatial_rank + 2),
          .c = from_end(spatial_rank + 1),
          .d = spatial_rank >= 3 ? from_end(3) : 1,
          .h = spatial_rank >= 2 ? from_end(2) : 1,
          .w = from_end(1)};
}

}  // namespace poolkit
