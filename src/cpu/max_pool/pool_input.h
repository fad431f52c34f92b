// What the ways of finding maxima take and give.
#pragma once

#include <algorithm>
#include <cstdint>

#include "core/strides.h"
#include "geometry/window.h"

namespace poolkit::cpu::POOLKIT_TARGET {

struct PoolInput {
  const Windows& windows;
  DType dtype;
  const Strides& strides;

  /// How many elements from its start the input may be read, or 0 if it has gaps.
  int64_t readable() const {
    if (std::min({strides.n, strides.c, strides.d, strides.h, strides.w}) < 0) return 0;
    const int64_t end = strides.plane(windows.batch - 1, windows.channels - 1) +
                        strides.cell(windows.d.in - 1, windows.h.in - 1, windows.w.in - 1) + 1;
    return end > windows.batch * windows.channels * windows.in_plane() ? 0 : end;
  }
};

template <class Problem>
PoolInput input_of(const Problem& problem) {
  return {problem.windows, problem.dtype, problem.x};
}

enum class Purpose { kValues, kIndices, kIndicesInScanOrder };

/// Dense copies of a tile, each followed by room for a vector.
struct Maxima {
  const float* values;
  const int32_t* indices;  ///< Negative for a window with no real cell.
};

}  // namespace poolkit::cpu::POOLKIT_TARGET
