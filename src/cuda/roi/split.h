// Real boxes cluster on a few objects, so a few tiles of a gradient have most of the work. Such a
// tile is split into parts, each a run of its patches, and the parts' sums are added in order. How
// tiles are split depends on the boxes alone, so the bits repeat.
#pragma once

#include "cuda/roi/patches.h"

namespace poolkit::cuda {

/// The parts of a tile are neighbours in their list.
struct Part {
  int64_t tile;  ///< -1 if this part is not needed.
  int64_t number, of;
};

/// In the workspace. With no room for parts, nothing is split and the arrays are absent.
struct Split {
  Split() = default;
  Split(int64_t tiles, int64_t most_parts, Arena& arena);

  /// Enqueues the launches that fill the arrays.
  void plan(const Regions& regions, TileShape shape, const Areas& areas, void* stream) const;

  int64_t tile_count = 0, part_count = 0;
  int64_t* loads = nullptr;  ///< The patches that touch each tile.
  int64_t* quota = nullptr;  ///< A tile with a greater load is split.
  Part* parts = nullptr;
};

}  // namespace poolkit::cuda
