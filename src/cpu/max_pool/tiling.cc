#include "cpu/max_pool/tiling.h"

#include <algorithm>

#include "core/arithmetic.h"

namespace poolkit::cpu::POOLKIT_TARGET {
namespace {

// All empirical, and counted in 32-byte vectors' worth of elements.
constexpr int64_t kLevel1Vectors = 512;
constexpr int64_t kLevel2Vectors = 8192;
constexpr int64_t kChannelVectors = 8;
constexpr int64_t kOverlapRatio = 8;
constexpr int64_t kMostScratch = 1 << 20;

// The fewest windows whose own cells are `ratio` times those they share with the next tile.
int64_t windows_to_dilute(const WindowAxis& axis, int64_t ratio) {
  return std::clamp<int64_t>(ceil_div(ratio * overlap(axis), axis.stride), 1, axis.out);
}

// The smallest shape that does little work twice, or the nearest to it within `limit`.
TileShape least_shape(const Windows& windows, const TileNeeds& needs, int64_t limit) {
  for (int64_t thrift = 1;; thrift *= 2) {
    const int64_t ratio = kOverlapRatio / thrift;
    const int64_t vectors = std::max<int64_t>(kChannelVectors / thrift, 2);
    TileShape shape{
        needs.lanes == Lanes::kRow ? 1 : std::min(windows.channels, vectors * needs.vector),
        needs.keeps_input_rows ? windows_to_dilute(windows.h, ratio) : 1,
        windows_to_dilute(windows.w, ratio)};
    if (needs.lanes == Lanes::kRow && ratio > 0) {
      shape.columns = std::min(windows.w.out, std::max(shape.columns, 16 * vectors * needs.vector));
    }
    if (needs.in_scan_order && shape.rows > 1) shape.columns = windows.w.out;
    if (ratio == 0 || scratch_size(windows, needs, shape) <= limit) return shape;
  }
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
  return is_mostly_padding(windows.h) || is_mostly_padding(windows.w) ||
         scratch_size(windows, needs, least_shape(windows, needs, 0)) > kMostScratch;
}

TileShape choose_tile_shape(const Windows& windows, const TileNeeds& needs, int slots) {
  const TileShape whole{windows.channels, windows.h.out, windows.w.out};
  const auto size_of = [&](const TileShape& shape) { return scratch_size(windows, needs, shape); };
  const int64_t target = kLevel1Vectors * needs.vector;
  if (size_of(whole) <= target) return whole;

  const int64_t share = saturating_mul(size_of(whole), windows.batch * windows.d.out) / slots;
  TileShape shape =
      least_shape(windows, needs, std::clamp(share, target, kLevel2Vectors * needs.vector));

  // Grows one side as far as the target allows, in pieces of even size. Scratch is linear in each.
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
    if (grow(&TileShape::columns, 1) && grow(&TileShape::rows, 1)) grow(&TileShape::channels, 1);
  } else {
    if (grow(&TileShape::channels, 2 * needs.vector) && grow(&TileShape::columns, 1)) {
      grow(&TileShape::rows, 1);
    }
  }
  return shape;
}

int useful_slots(const Windows& windows, int slots) {
  const int64_t planes = windows.batch * windows.channels;
  return poolkit::useful_slots(
      slots, saturating_mul(planes, saturating_add(windows.in_plane(), windows.out_plane())));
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
