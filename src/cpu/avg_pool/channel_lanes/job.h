// The loops of ChannelLanes.
#pragma once

#include <cstdint>

#include "cpu/avg_pool/scan_job.h"

namespace poolkit::cpu::POOLKIT_TARGET {

/// Empirical: half a page.
inline constexpr int64_t kPixelsAhead = 2048;

struct PixelJob : ScanJob {
  const Span* columns;
};

/// With fewer than a vector of channels, both sides are scratch.
void sum_pixels(const PixelJob& job);

/// The same from one tensor into another, for a vector of channels or more. It needs none of the
/// job's addresses.
void sum_pixels(const PixelJob& job, DType dtype, const AvgPoolProblem::Data& tensors);

/// Tighter loops for rows in which most windows are alike. Two rows whose windows overlap go
/// together, and share their loads.
class PixelRuns {
 public:
  explicit PixelRuns(const PixelJob& job);

  /// How many rows from `y` on are better summed here: none, one or two.
  int64_t rows_from(int64_t y) const;

  /// `from` is what the job's offsets count from, and `to` its first result.
  template <class T>
  void sum(int64_t y, int64_t rows, const T* from, T* to) const;

 private:
  const PixelJob& job_;
  /// Columns whose windows differ only in where they lie, `step_` cells apart.
  Range alike_;
  int64_t step_ = 1;
};

}  // namespace poolkit::cpu::POOLKIT_TARGET
