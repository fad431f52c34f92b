// Sums, for each cell of a plane, the gradients of those windows over it that chose it. The others
// add zero, which changes no sum that starts from zero.
#pragma once

#include <algorithm>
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
  /// Empirical: with more, scattering each window's gradient is quicker.
  static constexpr int64_t kMost = std::max<int64_t>(2 * kLanes, 12);
  std::array<Term, kMost> list;
  size_t count = 0;

  std::span<const Term> all() const { return {list.data(), count}; }
};

inline constexpr int64_t kMostGatherStride = 2;

/// For each phase along a row.
using RowTerms = std::array<Terms, kMostGatherStride>;

struct Gather {
  const uint8_t* choices;  ///< Window indices.
  const float* gradients;
  int64_t pitch;   ///< Of the rows of both.
  int64_t stride;  ///< Of the windows along a row.
  /// For each phase down the plane.
  std::span<const RowTerms> phases;

  /// Its rows are contiguous, and at least `stride` vectors long.
  void write(void* tensor, const StridedMatrix& plane) const;
};

POOLKIT_SIMD_END
