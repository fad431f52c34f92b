#include "cpu/window/tiling.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "cpu/simd/hints.h"

namespace poolkit::cpu::POOLKIT_TARGET {
namespace {

// All empirical. A tile's scratch: enough to repay planning its sweeps. Planar tiles are smaller
// because their sweeps over border rows jump from plane to plane.
constexpr int64_t kPlanarTileBytes = 32 << 10;
constexpr int64_t kPixelTileBytes = 48 << 10;
// What a tile may grow to, and what it then aims for, so that long windows do little work twice.
constexpr int64_t kMostTileBytes = 384 << 10;
constexpr int64_t kOverlapsPerTile = 8;
// Runs shorter than these waste the hardware's prefetches.
constexpr int64_t kRowBytes = 4096;
constexpr int64_t kPixelBytes = 512;

// Elements of scratch beyond which tiles no longer pay.
constexpr int64_t kMostScratch = 1 << 18;

// The smallest shape that does little work twice. Each doubling of `thrift` asks for half as much.
TileShape least_shape(const Windows& windows, const TileNeeds& needs, int64_t thrift) {
  const int64_t ratio = kOverlapsPerTile / thrift;
  TileShape shape{1, 1, windows_to_dilute(windows.w, ratio)};
  if (needs.row_block > 1) {
    shape.rows = std::min(needs.row_block, windows.h.out);
  } else if (needs.keeps_input_rows) {
    shape.rows = windows_to_dilute(windows.h, ratio);
  }
  if (needs.lanes == Lanes::kRow) {
    const int64_t columns = kRowBytes / (needs.cell_size * thrift * windows.w.stride);
    shape.columns = std::clamp(columns, shape.columns, windows.w.out);
  } else {
    const int64_t channels = std::max(kPixelBytes / thrift, kLineBytes) / needs.cell_size;
    shape.channels = std::min(channels, windows.channels);
  }
  if (needs.in_scan_order && shape.rows > 1) shape.columns = windows.w.out;
  return shape;
}

}  // namespace

int64_t scratch_size(const Windows& windows, const TileNeeds& needs, const TileShape& shape) {
  const int64_t rows = needs.keeps_input_rows ? reach(windows.h, shape.rows) : shape.rows;
  const int64_t margin = needs.lanes == Lanes::kRow ? needs.vector : 0;
  return saturating_mul(saturating_mul(shape.channels, rows),
                        reach(windows.w, shape.columns) + margin);
}

bool is_too_large_to_tile(const Windows& windows, const TileNeeds& needs) {
  const auto is_mostly_padding = [](const WindowAxis& axis) {
    return axis.span() > 4 * axis.in + 32;
  };
  if (is_mostly_padding(windows.h) || is_mostly_padding(windows.w)) return true;
  // A row or two are worth their scratch if no other lanes, and no shared cells, could do better.
  const bool is_a_row = windows.h.in == 1 || !needs.keeps_input_rows;
  if (is_a_row && (needs.lanes == Lanes::kRow || overlap(windows.w) == 0)) return false;
  return scratch_size(windows, needs, least_shape(windows, needs, kOverlapsPerTile)) > kMostScratch;
}

TileShape choose_tile_shape(const Windows& windows, const TileNeeds& needs, int slots) {
  const TileShape whole{windows.channels, windows.h.out, windows.w.out};
  const auto size_of = [&](const TileShape& shape) { return scratch_size(windows, needs, shape); };
  const int64_t target =
      (needs.lanes == Lanes::kRow ? kPlanarTileBytes : kPixelTileBytes) / needs.cell_size;
  if (size_of(whole) <= target) return whole;

  const int64_t share = saturating_mul(size_of(whole), windows.batch * windows.d.out) / slots;
  const int64_t limit = std::clamp(share, target, kMostTileBytes / needs.cell_size);
  TileShape shape = least_shape(windows, needs, 1);
  for (int64_t thrift = 2; size_of(shape) > limit; thrift *= 2) {
    if (thrift > kOverlapsPerTile) return shape;  // No useful tile fits the cache.
    shape = least_shape(windows, needs, thrift);
  }

  // Grows one side to about the target, in pieces of even size, and returns whether it is whole.
  // Scratch is linear in each side.
  const auto grow = [&](int64_t TileShape::*side, int64_t multiple) {
    TileShape next = shape;
    ++(next.*side);
    const int64_t room = std::max<int64_t>(target - size_of(shape), 0);
    const int64_t most = shape.*side + room / std::max<int64_t>(size_of(next) - size_of(shape), 1);
    const int64_t pieces = std::max<int64_t>((whole.*side + most / 2) / most, 1);
    shape.*side = std::min(round_up(ceil_div(whole.*side, pieces), multiple), whole.*side);
    return pieces == 1;
  };
  if (needs.lanes == Lanes::kRow) {
    if (grow(&TileShape::columns, 1) && grow(&TileShape::rows, needs.row_block))
      grow(&TileShape::channels, 1);
  } else {
    if (grow(&TileShape::channels, kLineBytes / needs.cell_size) && grow(&TileShape::columns, 1)) {
      grow(&TileShape::rows, needs.row_block);
    }
  }
  return shape;
}

int useful_slots(const Windows& windows, int slots) {
  const int64_t planes = windows.batch * windows.channels;
  return poolkit::useful_slots(
      slots, saturating_mul(planes, saturating_add(windows.in_plane(), windows.out_plane())));
}

bool exceeds_cache(const Windows& windows, DType dtype) {
  constexpr int64_t kCacheBytes = 16 << 20;  // Empirical.
  return windows.batch * windows.channels * windows.in_plane() > kCacheBytes / size_of(dtype);
}

TileGrid::TileGrid(const Windows& windows, Lanes lanes, const TileShape& shape)
    : windows_(windows),
      lanes_(lanes),
      shape_(shape),
      counts_{ceil_div(windows.channels, shape.channels), ceil_div(windows.h.out, shape.rows),
              ceil_div(windows.w.out, shape.columns)},
      count_(windows.batch * windows.d.out * counts_.size()) {}

Tile TileGrid::tile(int64_t number) const {
  const auto next_digit = [&](int64_t base) {
    if (base == 1) return int64_t{0};
    const int64_t digit = number % base;
    number /= base;
    return digit;
  };
  const auto next_channels = [&] {
    return piece(next_digit(counts_.channels), shape_.channels, windows_.channels);
  };
  // Slices that the next depth needs again should still be in the cache when it comes.
  const bool depth_first = overlap(windows_.d) > 0;
  Tile tile;
  if (depth_first) tile.depth = next_digit(windows_.d.out);
  if (lanes_ == Lanes::kChannels) tile.channels = next_channels();
  tile.columns = piece(next_digit(counts_.columns), shape_.columns, windows_.w.out);
  tile.rows = piece(next_digit(counts_.rows), shape_.rows, windows_.h.out);
  if (!depth_first) tile.depth = next_digit(windows_.d.out);
  if (lanes_ == Lanes::kRow) tile.channels = next_channels();
  tile.image = number;
  return tile;
}

}  // namespace poolkit::cpu::POOLKIT_TARGET
