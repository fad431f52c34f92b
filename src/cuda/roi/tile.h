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

  /// Tiles that cover the first pack of every cell.
  int64_t count_over(const Extents& extents) const {
    return extents.n * ceil_div(extents.h, rows) * ceil_div(extents.w, columns);
  }

  /// This shape with as many packs as fit in `room` slots and still leave a full grid of tiles.
  template <class V>
  TileShape deepened(const Extents& extents, int room) const {
    const int64_t all_packs = ceil_div(extents.c, V::kLanes);
    for (int most = tuning::kMostTileChannels / V::kLanes;; most /= 2) {
      const TileShape shape{rows, columns, even_share(all_packs, most)};
      const bool fills_grid = count_over(extents) * ceil_div(all_packs, most) >= tuning::kFullGrid;
      if (most == 1 || (shape.slots() <= room && (fills_grid || most <= tuning::kLeastTilePacks))) {
        return shape;
      }
    }
  }
};

/// Cuts a tensor into tiles, one to a block. Channels change last, so that the blocks in flight
/// share a slice of what they read in the L2 cache.
template <class V>
class Tiling {
  using Offset = typename V::Offset;

 public:
  Tiling() = default;
  Tiling(const Extents& extents, TileShape shape)
      : shape_(shape),
        blocks_(shape.count_over(extents) * ceil_div(extents.c, shape.packs * V::kLanes)),
        across_(ceil_div(extents.w, shape.columns)),
        down_(ceil_div(extents.h, shape.rows)),
        images_(std::max<int64_t>(extents.n, 1)) {}

  POOLKIT_HD const TileShape& shape() const { return shape_; }
  int64_t blocks() const { return blocks_; }

  POOLKIT_DEVICE Axes<Offset> origin(int64_t block) const {
    auto rest = static_cast<Offset>(block);
    Axes<Offset> origin;
    origin.w = across_.peel(rest) * shape_.columns;
    origin.h = down_.peel(rest) * shape_.rows;
    origin.n = images_.peel(rest);
    origin.c = rest * shape_.packs * V::kLanes;
    return origin;
  }

  /// The number of a block's tile among those of the same channels.
  POOLKIT_DEVICE Offset place(int64_t block) const {
    return static_cast<Offset>(block) % (across_.value() * down_.value() * images_.value());
  }

 private:
  TileShape shape_;
  int64_t blocks_ = 0;
  Divisor<Offset> across_, down_, images_;
};

/// One order in which the threads of a block visit a tile.
template <class V>
class TileWalk {
  using Offset = typename V::Offset;

 public:
  TileWalk() = default;
  TileWalk(const Extents& extents, TileShape shape, bool channels_last)
      : extents_(extents.as<Offset>()),
        shape_(shape),
        inner_packs_(channels_last ? shape.packs : 1),
        columns_(shape.columns),
        rows_(shape.rows) {}

  /// Calls visit(position, slot) for a thread's share of the packs that lie within the tensor.
  template <class Visit>
  POOLKIT_DEVICE void operator()(const Axes<Offset>& origin, int thread, const Visit& visit) const {
    const int count = shape_.rows * shape_.columns * shape_.packs;
    POOLKIT_NO_UNROLL
    for (int item = thread; item < count; item += tuning::kThreads) {
      int rest = item;
      const int inner_pack = inner_packs_.peel(rest);
      const int column = columns_.peel(rest);
      const int row = rows_.peel(rest);
      const int pack = inner_pack + rest;
      const Axes<Offset> at{origin.n, origin.c + pack * V::kLanes, 0, origin.h + row,
                            origin.w + column};
      if (at.c >= extents_.c || at.h >= extents_.h || at.w >= extents_.w) continue;
      visit(at, (row * shape_.columns + column) * shape_.pitch() + pack);
    }
  }

 private:
  Axes<Offset> extents_;
  TileShape shape_;
  Divisor<int> inner_packs_, columns_, rows_;
};

}  // namespace poolkit::cuda
