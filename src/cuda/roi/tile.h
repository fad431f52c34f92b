// Tiles of packs in shared memory. A block fills one in the order that suits what it reads, and
// empties it in the order that suits what it writes, so both sides coalesce in any layout.
#pragma once

#include <algorithm>

#include "cuda/device/divisor.h"
#include "cuda/device/layout.h"
#include "cuda/tuning.h"

namespace poolkit::cuda {

/// The size of the fewest equal parts, none above `most`, that cover `total`.
inline int even_share(int64_t total, int64_t most) {
  return static_cast<int>(ceil_div(total, ceil_div(total, most)));
}

struct TileShape {
  int rows = 1, columns = 1, packs = 1;

  /// Odd, so that neither order of access has bank conflicts.
  POOLKIT_HD int pitch() const { return packs | 1; }
  int slots() const { return rows * columns * pitch(); }

  /// Tiles that cover the first pack of every cell. A tile lies in one slice of a volume.
  int64_t count_over(const Extents& extents) const {
    return extents.n * extents.d * ceil_div(extents.h, rows) * ceil_div(extents.w, columns);
  }

  /// This shape with as many packs as fit in `room` slots and still leave a full grid, if each
  /// slice of the channels takes so many blocks.
  template <class V>
  TileShape deepened(int64_t channels, int64_t blocks, int room) const {
    const int64_t all_packs = ceil_div(channels, V::kLanes);
    for (int most = tuning::kMostTileChannels / V::kLanes;; most /= 2) {
      const TileShape shape{rows, columns, even_share(all_packs, most)};
      const bool fills_grid = blocks * ceil_div(all_packs, most) >= tuning::kFullGrid;
      if (most == 1 || (shape.slots() <= room && (fills_grid || most <= tuning::kLeastTilePacks))) {
        return shape;
      }
    }
  }
};

/// Where a tile starts, and how much of it lies within its tensor.
template <class Offset>
struct Tile {
  Axes<Offset> origin;
  int channels, rows, columns;
  Offset place;  ///< Its number among the tiles of the same channels.
};

/// Cuts a tensor into tiles, one to a block. Channels change last, so that the blocks in flight
/// share a slice of what they read in the L2 cache.
template <class Offset>
class Tiling {
 public:
  Tiling() = default;
  Tiling(const Extents& extents, TileShape shape, int lanes)
      : extents_(extents.as<Offset>()),
        shape_(shape),
        channels_(shape.packs * lanes),
        blocks_(shape.count_over(extents) * ceil_div(extents.c, channels_)),
        places_(std::max<int64_t>(shape.count_over(extents), 1)),
        across_(ceil_div(extents.w, shape.columns)),
        down_(ceil_div(extents.h, shape.rows)),
        slices_(extents.d) {}

  int64_t blocks() const { return blocks_; }

  POOLKIT_DEVICE Tile<Offset> tile(int64_t block) const {
    auto depth = static_cast<Offset>(block);
    const Offset place = places_.peel(depth);
    return tile(place, depth);
  }

  /// In slice number `depth` of the channels.
  POOLKIT_DEVICE Tile<Offset> tile(Offset place, Offset depth) const {
    Axes<Offset> origin{place, depth * channels_};
    origin.w = across_.peel(origin.n) * shape_.columns;
    origin.h = down_.peel(origin.n) * shape_.rows;
    origin.d = slices_.peel(origin.n);
    const auto within = [](Offset left, Offset most) {
      return static_cast<int>(std::min(left, most));
    };
    return {origin, within(extents_.c - origin.c, channels_),
            within(extents_.h - origin.h, shape_.rows),
            within(extents_.w - origin.w, shape_.columns), place};
  }

 private:
  Axes<Offset> extents_;
  TileShape shape_;
  int channels_ = 0;
  int64_t blocks_ = 0;
  Divisor<Offset> places_, across_, down_, slices_;
};

/// A pack of a tile, counted from its origin, and the slot that holds it.
struct Spot {
  int channel, row, column, slot;

  template <class Offset>
  POOLKIT_DEVICE Axes<Offset> in(const Tile<Offset>& tile) const {
    const Axes<Offset>& first = tile.origin;
    return {first.n, first.c + channel, first.d, first.h + row, first.w + column};
  }
};

/// One order in which the threads of a block visit a tile.
template <class V>
class TileWalk {
 public:
  TileWalk() = default;
  TileWalk(TileShape shape, bool channels_last)
      : count_(shape.rows * shape.columns * shape.packs),
        pitch_(shape.pitch()),
        inner_packs_(channels_last ? shape.packs : 1),
        columns_(shape.columns),
        rows_(shape.rows) {}

  /// Calls visit(spot) for a thread's share of the packs that lie within the tensor.
  template <class Visit>
  POOLKIT_DEVICE void operator()(const Tile<typename V::Offset>& tile, int thread,
                                 const Visit& visit) const {
    POOLKIT_NO_UNROLL
    for (int item = thread; item < count_; item += tuning::kThreads) {
      int rest = item;
      const int inner_pack = inner_packs_.peel(rest);
      const int column = columns_.peel(rest);
      const int row = rows_.peel(rest);
      const int pack = inner_pack + rest;
      if (pack * V::kLanes >= tile.channels || row >= tile.rows || column >= tile.columns) continue;
      visit(Spot{pack * V::kLanes, row, column, (row * columns_.value() + column) * pitch_ + pack});
    }
  }

 private:
  int count_ = 0, pitch_ = 0;
  Divisor<int> inner_packs_, columns_, rows_;
};

}  // namespace poolkit::cuda
