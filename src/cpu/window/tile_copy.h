// Moves tiles between a caller's tensors, which may have any strides, and scratch, which is dense
// unless its strides are given.
#pragma once

#include <cstdint>

#include "cpu/simd/target.h"
#include "cpu/window/tile.h"

POOLKIT_SIMD_BEGIN

/// A tensor, less its address, and the order in which its tiles lie in scratch.
struct TileLayout {
  DType dtype;
  const Strides& strides;
  Lanes lanes;
};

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
