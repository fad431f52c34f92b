// Moves tiles between a caller's tensors, which may have any strides, and scratch, which is dense
// unless its strides are given.
#pragma once

#include <cstdint>

#include "cpu/simd/matrix.h"
#include "cpu/window/tile.h"

POOLKIT_SIMD_BEGIN

/// A tensor, less its address, and the order in which its tiles lie in scratch.
struct TileLayout {
  DType dtype;
  const Strides& strides;
  Lanes lanes;
};

/// Calls visit(matrix, offset in scratch, pitch there) for as few and as wide matrices as cover a
/// tile.
template <class Visit>
void for_each_matrix(const Tile& tile, const TileLayout& layout, const Strides& scratch,
                     const Visit& visit) {
  const Strides& strides = layout.strides;
  Triple extent = tile.extent(layout.lanes);
  Triple step = in_memory_order(layout.lanes, strides.c, strides.h, strides.w);
  Triple pitch = in_memory_order(layout.lanes, scratch.c, scratch.h, scratch.w);
  // Joins the axis outside `axis` to it, if it carries on from it on both sides.
  const auto join = [&](int axis) {
    const int outer = axis - 1;
    if (extent[outer] > 1 &&
        (step[outer] != extent[axis] * step[axis] || pitch[outer] != extent[axis] * pitch[axis])) {
      return;
    }
    extent[axis] *= extent[outer];
    extent[outer] = extent[0];
    extent[0] = 1;
    step[outer] = step[0];
    pitch[outer] = pitch[0];
  };
  join(2);
  join(extent[0] == 1 ? 2 : 1);
  for (int64_t i = 0; i < extent[0]; ++i) {
    const int64_t offset = tile.offset_in(strides) + i * step[0];
    visit({layout.dtype, offset, extent[1], extent[2], step[1], step[2]}, i * pitch[0], pitch[1]);
  }
}

void load_tile(const void* tensor, const TileLayout& layout, const Tile& tile, float* scratch,
               const Strides& scratch_strides);
void store_tile(const float* scratch, const Tile& tile, const TileLayout& layout, void* tensor);

/// The same for maxima, which need no rounding.
void store_tile_exactly(const float* scratch, const Tile& tile, const TileLayout& layout,
                        void* tensor);

/// An unsigned type's "none" becomes -1. Every index must fit.
void load_index_tile(const void* tensor, const TileLayout& layout, const Tile& tile,
                     int32_t* scratch, const Strides& scratch_strides);

/// How much an index of this kind grows with each tap along an axis.
Point index_steps(const Windows& windows, IndexKind kind);

/// Whether offsets made of those steps stay clear of kNoIndex, and plane indices fit beside them.
bool has_narrow_indices(const Windows& windows);

/// Turns offsets from each window's first tap into indices of the given kind.
void store_index_tile(const int32_t* offsets, const Tile& tile, const Windows& windows,
                      IndexKind kind, const TileLayout& layout, void* tensor);

POOLKIT_SIMD_END
