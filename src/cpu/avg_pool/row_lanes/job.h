// The loops of RowLanes.
#pragma once

#include <cstdint>

#include "cpu/avg_pool/scan_job.h"

namespace poolkit::cpu::POOLKIT_TARGET {

/// Rows are written in order, and one that is shorter than a step runs on into the next.
struct RowJob : ScanJob {
  /// 1, or the channels of a dense channels-last row whose windows have stride 1.
  int64_t pixel;
  /// Those under the tile, or none if it has no slice.
  Range real_rows;
  /// The terms of a row that may be used as they are, counted from its first. The others lie in
  /// other rows, and stand for padding.
  Range real_floats;
  /// Scratch for each vector of results, and for kSpareSums more floats.
  float* partial_sums;
};

inline constexpr int64_t kSpareSums = 16 * kLanes;
/// Windows of up to so many taps in a row can be read in place whatever their padding.
inline constexpr int64_t kMostMaskedTaps = 16;

/// For windows of stride 1 along the row, and for averages of stride 2. It never divides in turn.
void sum_strips(const RowJob& job, const Spans& spans, bool is_gradient);

/// For the gradient of stride 2. A step is two vectors.
void sum_interleaved(const RowJob& job, const SpanAxis& w);

/// For a gradient with over twice as many cells as windows. The terms of a vector of cells then lie
/// within a vector, where the lanes look them up. Each column has `counts` of them, from `firsts`
/// after `left`.
void sum_spread(ScanJob job, const int32_t* firsts, const int32_t* counts, int64_t left);

/// The terms of a result along an axis of stride 1 or 2, padding included.
inline Span padded_span(const SpanAxis& axis, bool is_gradient, int64_t result) {
  const WindowAxis& w = axis.windows();
  if (!is_gradient) return {w.cell(result, 0), w.kernel};
  const int64_t shift = w.stride - 1;  // Halves, rounding down.
  const int64_t first = (result + w.pad - w.span() + w.stride) >> shift;
  return {first, w.stride == 1 ? w.kernel : ((result + w.pad) >> shift) - first + 1};
}

}  // namespace poolkit::cpu::POOLKIT_TARGET
