// A tile of sums in scan order, as the loops see it. Each lane does the reference's additions, so
// lanes can run across any results that have their terms alike.
#pragma once

#include <cstdint>

#include "cpu/avg_pool/divisors.h"

namespace poolkit::cpu::POOLKIT_TARGET {

struct ScanJob {
  Tile tile;
  Cells from;
  int64_t slices;
  const Span* rows;
  /// From one term to the next, in elements.
  int64_t row_pitch, column_pitch;
  Divisors divisors;
  float* to;  ///< The tile's first result.
  Strides to_strides;
  /// Bytes to prefetch ahead of the terms, and of the results.
  int64_t look_ahead, write_ahead;
};

inline bool is_channels_last(const AvgPoolProblem& problem) {
  const Strides& whole = problem.is_gradient ? problem.to : problem.from;
  return lanes_for(sizes_of(problem.spans), whole) == Lanes::kChannels;
}

/// As in the head of a video network.
inline bool spans_whole_frames(const AvgPoolProblem& problem) {
  const auto& [batch, channels, d, h, w] = problem.spans;
  const Strides& whole = problem.is_gradient ? problem.to : problem.from;
  const auto is_whole = [](const SpanAxis& axis) {
    const WindowAxis& windows = axis.windows();
    return !axis.has_bins() && windows.out == 1 && windows.kernel == windows.in &&
           windows.span() == windows.in && windows.pad == 0;
  };
  return d.windows().out > 1 && is_whole(h) && is_whole(w) &&
         whole.is_one_run(1, h.windows().in, w.windows().in) &&
         (problem.divisor == Divisor::kRealCells || problem.divisor == Divisor::kPaddedCells);
}

}  // namespace poolkit::cpu::POOLKIT_TARGET
