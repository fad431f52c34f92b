#include "cpu/window/row_tiling.h"

#include <algorithm>

#include "core/arithmetic.h"

namespace poolkit::cpu::POOLKIT_TARGET {
namespace {

// All empirical. The input cells under a planar tile: enough to repay setting it up. Slices of
// several channels are far apart in memory, so they are joined only if very small.
constexpr int64_t kPlaneCells = 8192;
constexpr int64_t kSliceCells = 1024;
// A channels-last tile is as large as the L2 cache allows, since each has rows to start up.
constexpr int64_t kPixelScratchBytes = 384 << 10;
constexpr int64_t kPixelRowCells = 16 << 10;
// The rows that a tile reads, for each that it shares with the next.
constexpr int64_t kPlanarDilution = 8;
constexpr int64_t kPixelDilution = 4;
// Shorter pixels waste the hardware's prefetches.
constexpr int64_t kLeastChannels = 64;
constexpr int64_t kTilesPerSlot = 2;

constexpr int64_t kWidestPlanarRow = 4096;
constexpr int64_t kWidestPixelRow = 512;
constexpr int64_t kMostScratchBytes = 1536 << 10;

// Into how many bands threads may cut the rows, at the price of reading some twice.
int64_t most_bands(const WindowAxis& h) { return h.out / windows_to_dilute(h, 2); }

TileShape planar_shape(const Windows& windows, int slots) {
  const auto& [batch, channels, d, h, w] = windows;
  const int64_t rows = kPlaneCells / (h.stride * w.in);
  if (rows >= h.out) {
    const int64_t planes = (d.in > 1 ? kSliceCells : kPlaneCells) / (h.in * w.in);
    return {even_piece(channels, planes), h.out, w.out};
  }
  const int64_t band = even_piece(h.out, std::max(rows, windows_to_dilute(h, kPlanarDilution)));
  const int64_t bands = std::min(ceil_div(slots, batch * channels * d.out), most_bands(h));
  return {1, std::min(band, ceil_div(h.out, bands)), w.out};
}

// The last block of channels takes the remainder, so it must not be left less than a vector.
int64_t channel_block(int64_t channels, int64_t most, int64_t vector) {
  int64_t block = round_up(even_piece(channels, std::max(std::min(most, channels), kLeastChannels)),
                           2 * vector);
  while (channels % block != 0 && channels % block < vector && block < channels) block += vector;
  return std::min(block, channels);
}

TileShape pixel_shape(const Windows& windows, const RowNeeds& needs, int slots) {
  const auto& [batch, channels, d, h, w] = windows;
  const int64_t held =
      needs.window_bytes == 0 ? kTooLarge : kPixelScratchBytes / needs.window_bytes;
  const int64_t least_rows = windows_to_dilute(h, kPixelDilution);
  const int64_t kept_row = overlap(h) > 0 ? kPixelRowCells : kTooLarge;
  int64_t block =
      channel_block(channels, std::min(kept_row, held / least_rows) / w.out, needs.vector);
  const int64_t rows = even_piece(h.out, std::max(held / (block * w.out), least_rows));

  // Threads that share pixels fetch each other's cache lines, so rows are cut first.
  const int64_t slices = batch * d.out;
  const auto pieces_for = [&](int64_t tiles) {
    return ceil_div(slots == 1 ? 1 : tiles, slices * ceil_div(windows.channels, block));
  };
  if (pieces_for(slots) > most_bands(h)) {
    block =
        channel_block(channels, block / ceil_div(pieces_for(slots), most_bands(h)), needs.vector);
  }
  const int64_t bands = std::min(pieces_for(kTilesPerSlot * slots), most_bands(h));
  return {block, std::min(rows, ceil_div(h.out, bands)), w.out};
}

}  // namespace

bool fits_whole_rows(const Windows& windows, const RowNeeds& needs) {
  return windows.w.in <= (needs.lanes == Lanes::kRow ? kWidestPlanarRow : kWidestPixelRow) &&
         choose_whole_rows(windows, needs, 1).size() * needs.window_bytes <= kMostScratchBytes;
}

TileShape choose_whole_rows(const Windows& windows, const RowNeeds& needs, int slots) {
  return needs.lanes == Lanes::kRow ? planar_shape(windows, slots)
                                    : pixel_shape(windows, needs, slots);
}

}  // namespace poolkit::cpu::POOLKIT_TARGET
