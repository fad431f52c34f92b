// Chooses tiles that hold whole rows of windows, for the kernels that stream rows.
#pragma once

#include <cstdint>

#include "cpu/window/tile.h"

namespace poolkit::cpu::POOLKIT_TARGET {

struct RowNeeds {
  Lanes lanes;
  /// Elements in a vector. Each channels-last tile gets at least as many channels, if there are.
  int64_t vector;
  /// Bytes of scratch for each window of a tile.
  int64_t window_bytes;
};

/// Whether such tiles need only reasonable scratch, and are small enough to share out.
bool fits_whole_rows(const Windows& windows, const RowNeeds& needs);

TileShape choose_whole_rows(const Windows& windows, const RowNeeds& needs, int slots);

}  // namespace poolkit::cpu::POOLKIT_TARGET
