// Adds the gradients of a tile of windows to the cells that they chose, one by one and in scan
// order. That costs the same for any window, where vectors would pay for every tap.
#pragma once

#include <cstdint>

#include "cpu/max_pool/tile.h"

namespace poolkit::cpu::POOLKIT_TARGET {

/// The part of a tensor or of scratch that belongs to a tile, from its first element.
template <class T>
struct TileData {
  const T* first;
  Strides strides;
};

/// The sums of a tile's channels over a range of plane indices. Other cells are someone else's.
struct Sums {
  float* first;
  int64_t channel_stride, cell_stride;
  Range cells;
};

/// Where a tap lies from the first tap of its window.
struct TapOffset {
  int32_t cells, rows, columns;
};

struct Scatter {
  const Windows& windows;
  Lanes lanes;
  const Tile& tile;
  TileData<float> gradients;
  Sums sums;

  /// From what SeparablePool finds when it counts cells.
  void by_offset(TileData<uint32_t> offsets) const;

  /// From kWindow indices. `taps` has an entry for every index, and one before them for "none".
  template <class Index>
  void by_tap(TileData<Index> indices, const TapOffset* taps) const;

  /// From kPlane indices. Returns false if one lies outside both `sums` and its own window, so that
  /// the cell's owner may never hear of it.
  template <class Index>
  bool by_cell(TileData<Index> indices) const;
};

/// Fills the table that by_tap() reads: windows.taps() + 1 entries.
void list_taps(const Windows& windows, TapOffset* taps);

}  // namespace poolkit::cpu::POOLKIT_TARGET
