// Starts a kernel on a grid of any size. gpu.cuh says what a kernel is.
#pragma once

#include <algorithm>
#include <cstdint>

#include "cuda/device/platform.h"

namespace poolkit::cuda {

struct Grid {
  int64_t blocks = 0;
  int shared_bytes = 0;
};

/// Grids have one axis, since the other two end at 65,535; one that is too long is cut in pieces.
template <class Body>
void launch(const Body& body, void* stream) {
  const Grid grid = body.grid();
  const int64_t most = most_blocks_per_launch();
  for (int64_t first = 0; first < grid.blocks; first += most) {
    enqueue(body, first, std::min(most, grid.blocks - first), grid.shared_bytes, stream);
  }
}

}  // namespace poolkit::cuda
