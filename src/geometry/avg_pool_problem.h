// Fixed and adaptive average pooling, and their gradients, as kernels receive them.
//
// All four are sums over spans. An average divides each sum by its window's divisor; a gradient
// divides first, and its spans are transposed. The order of a sum is part of the definition:
//
//   - Up to kMostInScanOrder terms: from zero, in scan order. These are PyTorch's bits.
//   - Beyond: along the depth, those sums along the height, and those along the width. Each is
//     pairwise: a run is split after the largest power of two below its length. So a term passes
//     through about log2(n) roundings, and windows share all but their last sums.
#pragma once

#include <algorithm>
#include <cstdint>

#include "core/strides.h"
#include "geometry/spans.h"

namespace poolkit {

inline constexpr int64_t kMostInScanOrder = 256;

enum class Divisor {
  kRealCells,
  kPaddedCells,
  kEachAxis,  ///< The real cells along the depth, the height and the width, in turn.
  kGiven,
};

struct AvgPoolProblem {
  DType dtype;
  Spans spans;
  bool is_gradient;
  Divisor divisor;
  int64_t given_divisor;
  Strides from, to;

  struct Data {
    const void* from;
    void* to;
  };

  bool is_pairwise() const {
    const int64_t slice = saturating_mul(spans.h.longest(), spans.w.longest());
    return saturating_mul(spans.d.longest(), slice) > kMostInScanOrder;
  }

  /// Whether one window is the whole plane.
  bool is_global() const {
    const auto is_whole = [](const SpanAxis& axis) {
      return axis.windows().out == 1 && axis.own_cells(0).count == axis.windows().in;
    };
    return is_whole(spans.d) && is_whole(spans.h) && is_whole(spans.w);
  }

  /// One axis's part in a window's divisor. A window with no real cell sums to 0, and stays 0.
  template <class Real>
  POOLKIT_HD Real factor(const SpanAxis Spans::*along, int64_t window) const {
    if (divisor == Divisor::kGiven)
      return along == &Spans::d ? static_cast<Real>(given_divisor) : 1;
    const SpanAxis& axis = spans.*along;
    const int64_t count = divisor == Divisor::kPaddedCells ? axis.windows().padded_taps(window)
                                                           : axis.own_cells(window).count;
    return static_cast<Real>(std::max<int64_t>(count, 1));
  }
};

}  // namespace poolkit
