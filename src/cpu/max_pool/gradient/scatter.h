// Adds the gradients of a tile of windows to the cells that they chose. Vectors work out the
// addresses; the additions go one by one and in scan order, at the same cost for any window.
#pragma once

#include <cstdint>

#include "cpu/simd/target.h"
#include "cpu/window/tile.h"

POOLKIT_SIMD_BEGIN

/// The sums of a tile's channels over a range of plane indices. Other cells are someone else's.
/// Every sum is less than 2^31 elements after the first.
struct Sums {
  float* first;
  int64_t channel_stride, cell_stride;
  Range cells;
};

/// What names a window's chosen cell. A negative number names none.
enum class Choice {
  kCell,    ///< Its plane index.
  kOffset,  ///< Its plane index, less that of the window's first tap.
  kTap,     ///< Its window index, below kMostTaps.
};

/// Beyond this, dividing in float32 would not be exact.
inline constexpr int64_t kMostTaps = 1 << 20;

/// Arrays are dense copies of the tile, followed by room for a vector.
struct Scatter {
  const Windows& windows;
  Lanes lanes;
  const Tile& tile;
  const float* gradients;  ///< Needs no room after it.
  Sums sums;
  int32_t* scratch;
  /// For each window, this many sums after `sums.cells` are prefetched, since they come next.
  int64_t look_ahead;

  /// Returns whether every window's cell was among the sums.
  bool add(Choice choice, const int32_t* choices) const;

  /// Whether some plane index lies outside its own window, so that the cell's owner may never hear
  /// of it.
  bool has_stray(const int32_t* cells) const;
};

POOLKIT_SIMD_END
