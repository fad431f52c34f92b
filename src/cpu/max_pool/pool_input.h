// What the ways of finding maxima take and give.
#pragma once

#include <cstdint>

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

/// Dense copies of a tile, each followed by room for a vector.
struct Maxima {
  const float* values;
  const int32_t* indices;  ///< Negative for a window with no real cell.
};

}  // namespace poolkit::cpu::POOLKIT_TARGET
