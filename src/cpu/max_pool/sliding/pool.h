// Finds the maxima of the small square windows that nearly all networks use, in one pass over the
// input. It loses a NaN, so it serves under nan_fallback.h.
//
// Columns are reduced first, then rows, then depth, so the first maximum in scan order is simply
// the one that no later tap exceeds.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "core/arena.h"
#include "cpu/max_pool/pool_input.h"
#include "cpu/max_pool/sliding/slide.h"
#include "cpu/window/tile.h"

namespace poolkit::cpu::POOLKIT_TARGET {

class SlidingPool {
 public:
  static bool accepts(const PoolInput& input, Purpose purpose);

  /// `index_steps` say how much a maximum's index grows with each tap along an axis.
  SlidingPool(const PoolInput& input, Purpose purpose, Point index_steps, int slots, Arena& arena);

  Lanes lanes() const { return lanes_; }
  /// Tiles hold whole rows of windows.
  const TileShape& tile_shape() const { return shape_; }

  /// Comes before the first tile. A slot keeps the slices that a tile shares with the one behind
  /// it, so tiles are best taken along the depth.
  void begin() const;

  /// For kValues. `out` is contiguous the same way as the input, and its rows follow each other.
  void write_maxima(const void* x, const Tile& tile, int slot, void* out,
                    const Strides& out_strides) const;

  /// For the other purposes. The result lasts until the slot's next call.
  Maxima find_maxima(const void* x, const Tile& tile, int slot) const;

 private:
  void pool(const void* x, const Tile& tile, int slot, const MaximaAt& to) const;
  void slide(const void* x, const Tile& tile, int64_t slice, int slot, const MaximaAt& to) const;
  void keep_within_input(const void* x, int slot, Slide& job) const;
  int64_t look_ahead() const;
  int64_t margin() const;
  MaximaAt buffer(int slot, int64_t number, const Tile& tile) const;

  PoolInput input_;
  Lanes lanes_;
  Slider slider_;
  Point index_steps_;
  int slots_;
  TileShape shape_;
  int64_t readable_;
  /// A ring of slices, then a tile's result, and then the same again for indices.
  int64_t buffer_bytes_, index_offset_;
  PerSlot<std::byte> buffers_, kept_rows_, copies_;
  /// The tile whose slices are in the ring.
  PerSlot<std::optional<Tile>> latest_;
};

}  // namespace poolkit::cpu::POOLKIT_TARGET
