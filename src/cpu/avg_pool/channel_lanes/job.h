// The loops of ChannelLanes.
#pragma once

#include <cstdint>

#include "cpu/avg_pool/scan_job.h"

namespace poolkit::cpu::POOLKIT_TARGET {

/// Empirical: half a page.
inline constexpr int64_t kPixelsAhead = 2048;

struct PixelJob : ScanJob {
  const Span* columns;
  /// For short windows that do not overlap. Of others only the last term is prefetched: the rest
  /// were read before, or lie in runs that the hardware follows.
  bool fetches_every_term = false;
};

/// With fewer than a vector of channels, both sides are scratch.
void sum_pixels(const PixelJob& job);

/// The same from one tensor into another, for a vector of channels or more. It needs none of the
/// job's addresses.
void sum_pixels(const PixelJob& job, DType dtype, const AvgPoolProblem::Data& tensors);

/// Sums two rows of results at a time, which share the loads of the terms under both.
class RowPairs {
 public:
  explicit RowPairs(const PixelJob& job);

  /// Whether that can be done for rows y and y + 1, and is worth it.
  bool starts_at(int64_t y) const;

  /// `from` is what the job's offsets count from, and `to` its first result.
  template <class T>
  void sum(int64_t y, const T* from, T* to) const;

 private:
  const PixelJob& job_;
  /// Columns whose windows differ only in where they lie, `step_` cells apart.
  Range alike_;
  int64_t step_ = 1;
};

}  // namespace poolkit::cpu::POOLKIT_TARGET
