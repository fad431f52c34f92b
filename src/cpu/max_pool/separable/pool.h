// Finds the maxima of any windows and any values. It plans the passes of passes.h for a problem,
// and owns their scratch.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/arena.h"
#include "cpu/max_pool/pool_input.h"
#include "cpu/max_pool/separable/passes.h"
#include "cpu/window/tile.h"
#include "cpu/window/tiling.h"

namespace poolkit::cpu::POOLKIT_TARGET {

class SeparablePool {
 public:
  static bool accepts(const PoolInput& input, Purpose purpose);

  /// `index_steps` say how much a maximum's index grows with each tap along an axis.
  SeparablePool(const PoolInput& input, Purpose purpose, Point index_steps, int slots,
                Arena& arena);

  Lanes lanes() const { return plan_.lanes; }
  const TileShape& tile_shape() const { return shape_; }

  // The rest is as in SlidingPool, except that this keeps nothing between tiles.
  static void begin() {}

  /// For kValues. `out` is contiguous the same way as the input.
  void write_maxima(const void* x, const Tile& tile, int slot, void* out,
                    const Strides& out_strides) const;

  /// For the other purposes. The result lasts until the slot's next call.
  Maxima find_maxima(const void* x, const Tile& tile, int slot) const;

 private:
  PassPlan plan_;
  TileShape shape_;
  PerSlot<std::byte> scratch_;
};

}  // namespace poolkit::cpu::POOLKIT_TARGET
