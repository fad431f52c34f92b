// Plans the passes of passes.h for a problem, and owns their scratch. The forward kernels and the
// gradient that starts from the input all find their maxima through it.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/arena.h"
#include "cpu/max_pool/passes.h"
#include "cpu/max_pool/tile.h"
#include "cpu/max_pool/tiling.h"

namespace poolkit::cpu::POOLKIT_TARGET {

class SeparablePool {
 public:
  struct Input {
    const Windows& windows;
    DType dtype;
    const Strides& strides;
  };
  enum class Purpose { kValues, kIndices, kIndicesInScanOrder };

  /// Dense copies of a tile, each followed by room for a vector.
  struct Maxima {
    const float* values;
    const int32_t* indices;  ///< Negative for a window with no real cell.
  };

  static bool accepts(const Input& input, Purpose purpose);

  /// `index_steps` say how much a maximum's index grows with each tap along an axis.
  SeparablePool(const Input& input, Purpose purpose, Point index_steps, int slots, Arena& arena);

  Lanes lanes() const { return plan_.lanes; }
  const TileShape& tile_shape() const { return shape_; }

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
