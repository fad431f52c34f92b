// The unit in which ROI kernels hold a map: a few neighbouring channels, widened to float32 and
// interleaved, so that one cell is a few whole vectors whatever the caller's layout.
#pragma once

#include <algorithm>
#include <cstdint>

#include "core/arithmetic.h"
#include "core/strides.h"
#include "cpu/simd/matrix.h"
#include "cpu/simd/target.h"
#include "cpu/simd/transpose.h"
#include "geometry/range.h"
#include "geometry/regions.h"

POOLKIT_SIMD_BEGIN

/// Empirical: the most channels in a block. Wider blocks overflow the L2 cache, but ROIAlign gains
/// more than that from sharing a sample's weights between eight vectors.
inline constexpr int64_t kUsualBlock = 4 * kLanes;
inline constexpr int64_t kRoiAlignBlock = std::min<int64_t>(8 * kLanes, 64);

/// Empirical: with fewer channels, vectors along a row beat mostly empty ones across channels.
inline constexpr int64_t kFewestChannelsForLanes = 4;

/// The floats of a gradient that a slot holds at once, unless it cannot work with less.
inline constexpr int64_t kMapBudget = 1 << 20;

struct ChannelBlock {
  int64_t first;
  int64_t count;
  int64_t lanes = kLanes;

  /// Floats per cell: whole vectors, or 1 for a lone channel.
  int64_t pitch() const { return count == 1 ? 1 : round_up(count, lanes); }
};

/// Block `index` of `channels`, when they are dealt out `width` at a time.
inline ChannelBlock nth_block(int64_t index, int64_t width, int64_t channels) {
  return {index * width, std::min(width, channels - index * width), std::min(width, kLanes)};
}

/// The block that suits a channel count. Blocks of five to seven vectors have no CellShape, so a
/// count that would leave one over does not get the widest.
inline int64_t block_width_for(int64_t channels, int64_t widest) {
  if (channels < kFewestChannelsForLanes) return 1;
  if (channels >= widest && channels % widest <= kUsualBlock) return widest;
  return std::min(round_up(channels, kLanes), kUsualBlock);
}

/// Floats from one row of scratch to the next. The margin holds a vector's overhang, and keeps a
/// power-of-two width from putting a column's cells into one cache set.
inline int64_t scratch_row_pitch(int64_t cells, int64_t pitch) { return cells * pitch + 16; }

struct RowRing {
  float* cells;
  int64_t rows;
  int64_t row_pitch;
};

/// A cell as a compile-time shape: N vectors of D.
template <class D, int N>
struct CellShape {
  using Tag = D;
  using Vec = hn::Vec<D>;
  static constexpr int kVectors = N;
  static constexpr int64_t kStep = hn::MaxLanes(D());
  static constexpr int64_t kPitch = N * kStep;
  static constexpr int64_t kBytes = kPitch * sizeof(float);
};

using LoneChannel = CellShape<OneLane, 1>;
/// A pixel of an image.
using FewChannels = CellShape<Quad, 1>;

/// Calls visit(CellShape{}) for a block's pitch: 1, up to four vectors, or kWidest.
template <int64_t kWidest, class Visit>
HWY_INLINE void with_cell_shape(int64_t pitch, const Visit& visit) {
  if (pitch > kUsualBlock) return visit(CellShape<Floats, kWidest / kLanes>());
  switch (pitch / kLanes) {
    case 0: return visit(LoneChannel());
    case 1: return visit(CellShape<Floats, 1>());
    case 2: return visit(CellShape<Floats, 2>());
    case 3: return visit(CellShape<Floats, 3>());
    default: return visit(CellShape<Floats, 4>());
  }
}

/// The same for kernels that also have blocks of FewChannels.
template <class Visit>
HWY_INLINE void with_any_cell_shape(int64_t pitch, const Visit& visit) {
  if (pitch == FewChannels::kPitch) return visit(FewChannels());
  with_cell_shape<kRoiAlignBlock>(pitch, visit);
}

/// One block of one image of a map, or of one box of a pooled tensor, as cells x channels matrices.
struct BlockOfTensor {
  DType dtype;
  Strides strides;
  int64_t height, width;
  int64_t image;
  ChannelBlock block;
  int64_t slice = 0;

  StridedMatrix cells(int64_t row, Range columns) const {
    return {.dtype = dtype,
            .offset = strides.plane(image, block.first) + strides.cell(slice, row, columns.begin),
            .rows = columns.size(),
            .columns = block.count,
            .row_stride = strides.w,
            .column_stride = strides.c};
  }

  /// Calls visit(matrix, cells before it) to cover a box: once, if its rows follow each other.
  template <class Visit>
  void for_each_matrix(Range rows, Range columns, const Visit& visit) const {
    const int64_t count = columns.size();
    if (strides.h == count * strides.w) {
      return visit(cells(rows.begin, {columns.begin, columns.begin + rows.size() * count}),
                   int64_t{0});
    }
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      visit(cells(row, columns), (row - rows.begin) * count);
    }
  }

  /// Widens a box of cells into scratch, in the block's pitch.
  void load(const void* tensor, Range rows, Range columns, float* scratch) const {
    const int64_t pitch = block.pitch();
    for_each_matrix(rows, columns, [&](const StridedMatrix& matrix, int64_t cell) {
      load_cells(tensor, matrix, scratch + cell * pitch, pitch);
    });
  }

  /// Whole rows, to and from scratch whose cells are `pitch` floats apart.
  void load_rows(const void* tensor, Range rows, float* scratch, int64_t pitch) const {
    for_each_matrix(rows, {0, width}, [&](const StridedMatrix& matrix, int64_t cell) {
      load_matrix(tensor, matrix, scratch + cell * pitch, pitch);
    });
  }
  void store_rows(const float* scratch, int64_t pitch, void* tensor, Range rows) const {
    for_each_matrix(rows, {0, width}, [&](const StridedMatrix& matrix, int64_t cell) {
      store_matrix(scratch + cell * pitch, pitch, tensor, matrix);
    });
  }

  void zero_rows(void* tensor, Range rows) const {
    for_each_matrix(rows, {0, width}, [&](const StridedMatrix& matrix, int64_t /*cell*/) {
      zero_matrix(tensor, matrix);
    });
  }
};

/// `map` counts as QueuedBox::map does.
inline BlockOfTensor block_of_map(const Regions& regions, int64_t map, ChannelBlock block) {
  const FeatureMap& level = regions.maps[map / regions.batch];
  return {regions.dtype, level.strides, level.height, level.width, map % regions.batch, block};
}

inline BlockOfTensor block_of_box(const Regions& regions, int64_t k, ChannelBlock block) {
  return {regions.pooled_dtype, regions.pooled, regions.bins_y, regions.bins_x, k, block};
}

/// The bin rows of a box that a kernel holds at once. Empirical: about the L1 cache, but at least
/// 16 x 16 bins, since a planar result is much quicker to store whole.
inline int64_t bin_rows_per_tile(const Regions& regions, int64_t pitch) {
  const int64_t cells = std::max<int64_t>(8192 / pitch, 256);
  return std::clamp<int64_t>(cells / regions.bins_x, 1, regions.bins_y);
}

/// Floats that hold such a tile for any block up to `widest`, and a vector's overhang.
inline int64_t tile_capacity(const Regions& regions, int64_t widest) {
  return bin_rows_per_tile(regions, widest) * regions.bins_x * widest + kLanes;
}

POOLKIT_SIMD_END
