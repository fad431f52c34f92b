// Finds the maxima of a tile one axis at a time: depth, then rows, then columns. Each pass leaves
// less for the next, and only the last, in a planar tile, has to move values between lanes.
//
// A long window is the maximum of a few shorter ones, which may overlap. So its axis takes several
// passes of three or four taps, and the cost grows with the logarithm of the kernel size.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/arena.h"
#include "cpu/max_pool/sweep.h"
#include "cpu/max_pool/tile.h"
#include "cpu/max_pool/tiling.h"

namespace poolkit::cpu::POOLKIT_TARGET {

/// A box of elements whose last axis is contiguous. Pitches are in bytes.
struct Block {
  std::byte* first;
  Triple extent;
  Triple pitch;
  /// Elements after each run that may be overwritten.
  int64_t slack = 0;
};

class SeparablePool {
 public:
  struct Input {
    const Windows& windows;
    DType dtype;
    const Strides& strides;
  };
  enum class Purpose { kValues, kIndices, kIndicesInScanOrder };

  /// A dense copy of a tile in scratch.
  struct Maxima {
    const float* values;
    const uint32_t* indices;
  };

  static bool accepts(const Input& input, Purpose purpose);

  /// `index_steps` say how much a maximum's index grows with each tap along an axis.
  SeparablePool(const Input& input, Purpose purpose, Point index_steps, int slots, Arena& arena);

  Lanes lanes() const { return needs_.lanes; }
  const TileShape& tile_shape() const { return shape_; }

  /// For kValues. `out` is contiguous the same way as the input.
  void write_maxima(const void* x, const Tile& tile, int slot, void* out,
                    const Strides& out_strides) const;

  /// For the other purposes. The result lasts until the slot's next call.
  Maxima find_maxima(const void* x, const Tile& tile, int slot) const;

 private:
  class Passes;

  Input input_;
  TileNeeds needs_;
  TileShape shape_;
  Point index_steps_;
  /// How far from its start the input may be read, or 0 if it has gaps.
  int64_t readable_bytes_;
  /// A slot has two buffers that take turns, and, if it tracks indices, two more for those.
  int64_t buffer_bytes_;
  PerSlot<std::byte> scratch_;
};

}  // namespace poolkit::cpu::POOLKIT_TARGET
