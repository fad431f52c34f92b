// Chooses the shape of tiles, and spreads them over threads.
#pragma once

#include <algorithm>
#include <cstdint>

#include "core/parallel.h"
#include "cpu/window/tile.h"

namespace poolkit::cpu::POOLKIT_TARGET {

/// What a kernel asks of its tiles.
struct TileNeeds {
  Lanes lanes;
  /// Elements in a vector.
  int64_t vector;
  /// Bytes in one of them.
  int64_t cell_size;
  /// Whether a tile keeps the input rows under its windows, and not just a row for each window.
  bool keeps_input_rows;
  /// Rows of windows that are pooled together, so that fewer would cost nearly as much.
  int64_t row_block = 1;
  /// Whether tiles, taken row by row, must meet each channel's windows in scan order.
  bool in_scan_order;
};

/// The elements in the largest thing that a tile keeps in scratch between two passes.
int64_t scratch_size(const Windows& windows, const TileNeeds& needs, const TileShape& shape);

/// Whether a tile that does little work twice would need unreasonable scratch, or hold mostly
/// padding.
bool is_too_large_to_tile(const Windows& windows, const TileNeeds& needs);

TileShape choose_tile_shape(const Windows& windows, const TileNeeds& needs, int slots);

/// How many of `slots` a problem can keep busy.
int useful_slots(const Windows& windows, int slots);

/// Whether the input is likely to come from memory, so that prefetching repays its instructions.
bool exceeds_cache(const Windows& windows, DType dtype);

/// Every tile of a problem, numbered so that neighbours in memory follow each other.
class TileGrid {
 public:
  TileGrid(const Windows& windows, Lanes lanes, const TileShape& shape);

  /// No more than there are tiles, since scratch for a tile may be as large as the input.
  int busy_slots(int slots) const {
    return static_cast<int>(std::clamp<int64_t>(count_, 1, slots));
  }

  /// Calls body(tile, slot) for each tile.
  template <class Body>
  void for_each(const Executor& executor, int slots, const Body& body) const {
    // Empirical: runs long enough for the prefetcher, and enough of them to even out the threads.
    constexpr int64_t kTasksPerSlot = 8;
    const int64_t per_task = ceil_div(count_, slots * kTasksPerSlot);
    parallel_for(executor, slots, ceil_div(count_, per_task), [&](int64_t task, int slot) {
      const Range tiles = piece(task, per_task, count_);
      for (int64_t i = tiles.begin; i < tiles.end; ++i) body(tile(i), slot);
    });
  }

 private:
  Tile tile(int64_t number) const;

  const Windows& windows_;
  Lanes lanes_;
  TileShape shape_;
  TileShape counts_;
  int64_t count_;
};

}  // namespace poolkit::cpu::POOLKIT_TARGET
