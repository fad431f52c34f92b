// The frame of sums in scan order. Each lane does the reference's additions, so lanes can run
// across any results that have their terms alike.
#pragma once

#include <cstdint>

#include "cpu/avg_pool/addends.h"
#include "poolkit/plan.h"

namespace poolkit::cpu::POOLKIT_TARGET {

/// A tile, as the loops see it.
struct ScanJob {
  Tile tile;
  Cells from;
  int64_t slices;
  const Span *rows, *columns;
  /// From one term to the next, in floats.
  int64_t row_pitch, column_pitch;
  Divisors divisors;
  float* to;  ///< The tile's first result.
  Strides to_strides;
  /// Bytes to prefetch ahead of the terms, and of the results.
  int64_t look_ahead, write_ahead;
  /// For short windows that do not overlap. Of others only the last term is prefetched: the rest
  /// were read before, or lie in runs that the hardware follows.
  bool fetches_every_term;
  /// If the terms of a row go on into other rows instead of zeros: all ones for each real one.
  const float* is_real;
};

/// Windows of two to so many taps in a row can be read in place whatever their padding.
inline constexpr int64_t kMostMaskedTaps = 3;

/// Lanes across channels, for any spans. With fewer than a vector of them, both sides are scratch.
void sum_channel_lanes(const ScanJob& job);

/// The same from one tensor into another, for a vector of channels or more. It needs none of the
/// job's addresses.
void sum_channel_lanes(const ScanJob& job, DType dtype, const AvgPoolProblem::Data& tensors);

/// Lanes along a row, whose windows have stride 1 or 2 and see zeros for padding. `pixel` is 1, or
/// the channels of a dense channels-last row with stride 1. If a row is shorter than
/// row_step(), its results go to scratch with room for one.
void sum_row_lanes(const ScanJob& job, const SpanAxis& w, bool is_gradient, int64_t pixel);

/// The same for a gradient with over twice as many cells as windows. The terms of a vector of cells
/// then lie within a vector, where the lanes look them up. Each column has `counts` of them, from
/// `firsts` after `left`.
void sum_spread_lanes(ScanJob job, const int32_t* firsts, const int32_t* counts, int64_t left);

/// The terms of a result along such a row, padding included.
inline Span padded_span(const SpanAxis& axis, bool is_gradient, int64_t result) {
  const WindowAxis& w = axis.windows();
  if (!is_gradient) return {w.cell(result, 0), w.kernel};
  const int64_t shift = w.stride - 1;  // Halves, rounding down.
  const int64_t first = (result + w.pad - w.span() + w.stride) >> shift;
  return {first, w.stride == 1 ? w.kernel : ((result + w.pad) >> shift) - first + 1};
}

/// The results that one step along a row makes.
inline int64_t row_step(const SpanAxis& w, bool is_gradient) {
  return is_gradient && w.windows().stride == 2 ? 2 * kLanes : kLanes;
}

template <bool kAlongRows>
class ScanOrder {
 public:
  static bool accepts(const AvgPoolProblem& problem);

  ScanOrder(const AvgPoolProblem& problem, int slots, Arena& arena);

  void run(const AvgPoolProblem::Data& data, const RunContext& context) const;

 private:
  TileShape copied_cells() const;
  int64_t scratch_sums() const;
  bool may_overhang(const Tile& cells, int64_t slices, Range columns) const;
  void sum_spread(const ScanJob& job, Range windows, int slot) const;
  void sum_in_place(const AvgPoolProblem::Data& data, const Tile& tile, int slot) const;
  void sum_tile(const AvgPoolProblem::Data& data, const Tile& tile, int slot) const;

  AvgPoolProblem problem_;
  Windows sizes_;
  Lanes lanes_;
  int64_t readable_;
  bool is_spread_, needs_scratch_;
  TileShape shape_;
  int slots_;
  Addends addends_;
  SpanTables rows_, columns_;
  AxisTables<float> masks_;
  AxisTables<int32_t> firsts_, counts_;
  PerSlot<float> sums_;
};

}  // namespace poolkit::cpu::POOLKIT_TARGET
