// Sums, for each cell of a run, the gradients of those windows over it that chose it. The others
// add zero, which changes no sum that starts from zero.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "cpu/simd/matrix.h"
#include "cpu/simd/target.h"

POOLKIT_SIMD_BEGIN

/// One of the windows over a cell. It is the same for every stride-th cell of an axis: a phase.
struct Term {
  int64_t offset;  ///< From the cell's place in the arrays of windows.
  int32_t tap;     ///< The window index of the cell.
};

/// A phase's terms, in scan order.
struct Terms {
  static constexpr int64_t kMost = 12;
  std::array<Term, kMost> list;
  size_t count = 0;

  std::span<const Term> all() const { return {list.data(), count}; }
};

inline constexpr int64_t kGatherStep = 4 * kLanes;

struct Gather {
  const int32_t* choices;  ///< Window indices.
  const float* gradients;
  /// Along a row: one phase, or two that alternate.
  std::span<const Terms> phases;

  /// Planar: the cells of `count` places, rounded up to kGatherStep, into scratch. For each place,
  /// it also prefetches `ahead_bytes` more from `ahead`.
  void into_scratch(int64_t count, float* sums, const void* ahead, int64_t ahead_bytes) const;

  /// Channels-last: a row of pixels of at least a vector, straight into a tensor.
  void into_pixels(void* tensor, const StridedMatrix& pixels, int64_t look_ahead) const;
};

POOLKIT_SIMD_END
