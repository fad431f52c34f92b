// What the direct kernels do with a run of pixels. Types are erased here.
#pragma once

#include <cstdint>

#include "cpu/max_pool/direct/walk.h"
#include "geometry/max_pool_problem.h"

namespace poolkit::cpu::POOLKIT_TARGET {

/// A pixel must fill at least this much, in the type in which it is compared or summed.
inline constexpr int64_t kNarrowestVectorBytes = 16;

struct RunMaxima {
  DType dtype, index_dtype;
  MaxPoolProblem::Data data;  ///< With indices, `out` may be null.

  /// Both lose a NaN, and raise the alarm.
  void find_values(const PixelRun& run) const;
  void find_indexed(const PixelRun& run) const;
};

/// Sums, for each cell, the gradients of those windows over it that chose it. The others add zero,
/// which changes no sum that starts from zero. The indices are window indices of one byte.
struct RunGradients {
  DType dtype;
  MaxPoolBackwardProblem::Data data;

  void gather(const PixelRun& run) const;
};

}  // namespace poolkit::cpu::POOLKIT_TARGET
