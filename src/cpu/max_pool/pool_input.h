// What the ways of finding maxima take and give.
#pragma once

#include <cstdint>

#include "core/element.h"
#include "core/strides.h"
#include "cpu/window/tile.h"

namespace poolkit::cpu::POOLKIT_TARGET {

struct PoolInput {
  const Windows& windows;
  DType dtype;
  const Strides& strides;

  int64_t readable() const { return readable_elements(windows, strides); }
};

template <class Problem>
PoolInput input_of(const Problem& problem) {
  return {problem.windows, problem.dtype, problem.x};
}

enum class Purpose { kValues, kIndices, kIndicesInScanOrder };

/// Whether vectors find the type's maxima, if not their indices.
constexpr bool has_vector_maxima(DType dtype) { return is_floating(dtype) || size_of(dtype) == 1; }

constexpr bool is_served(DType dtype, Purpose purpose) {
  return purpose == Purpose::kValues ? has_vector_maxima(dtype) : widens_to_float32(dtype);
}

/// Whether no more than `most` windows read the average cell, away from the edges.
inline bool has_taps_per_cell(const Windows& windows, int64_t most) {
  for (const WindowAxis& axis : {windows.d, windows.h, windows.w}) {
    most = saturating_mul(most, effective_stride(axis));
  }
  return windows.taps() <= most;
}

/// Dense copies of a tile, each followed by room for a vector.
struct Maxima {
  const float* values;
  const int32_t* indices;  ///< Negative for a window with no real cell.
};

}  // namespace poolkit::cpu::POOLKIT_TARGET
