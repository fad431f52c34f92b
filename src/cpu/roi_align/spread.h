// The arithmetic of ROIAlign's gradient. Bilinear weights are products, so a box is spread in two
// passes: from bins to columns, then from bin rows to rows. A cell's sum is the same however the
// work is cut into bands, blocks and tiles, and on every target, but it is not in the reference's
// order.
#pragma once

#include <cstdint>
#include <span>

#include "cpu/roi/channel_block.h"
#include "cpu/roi_align/tap_table.h"

POOLKIT_SIMD_BEGIN

/// Adds weight * source(tap) for each tap to a cell's worth of floats, or to zero if kOverwrite.
template <class Shape, bool kOverwrite, class Source>
HWY_INLINE void add_taps(Taps taps, const Source& source, float* target) {
  const typename Shape::Tag d;
  typename Shape::Vec sums[Shape::kVectors];
  for (int v = 0; v < Shape::kVectors; ++v) {
    sums[v] = kOverwrite ? hn::Zero(d) : hn::LoadU(d, target + v * Shape::kStep);
  }
  for (const Tap& tap : taps) {
    const auto weight = hn::Set(d, tap.weight);
    const float* const from = source(tap);
    for (int v = 0; v < Shape::kVectors; ++v) {
      sums[v] = hn::Add(sums[v], hn::Mul(weight, hn::LoadU(d, from + v * Shape::kStep)));
    }
  }
  for (int v = 0; v < Shape::kVectors; ++v) hn::StoreU(sums[v], d, target + v * Shape::kStep);
}

/// The columns that a box touches, as runs of neighbours, and each bin row's share of each.
struct Spread {
  Range* runs;
  int64_t run_count;
  float* values;
  int64_t row_pitch;
};

template <class Shape>
HWY_NOINLINE void spread_to_columns(Taps taps, const float* tile, int64_t tile_rows, int64_t bins_x,
                                    Spread& spread) {
  spread.run_count = 0;
  const int64_t row_pitch = spread.row_pitch;
  for (float* column = spread.values; !taps.empty(); column += Shape::kPitch) {
    const Taps of_cell = take_cell(taps);
    const int64_t cell = of_cell.front().cell;
    if (spread.run_count == 0 || spread.runs[spread.run_count - 1].end != cell) {
      spread.runs[spread.run_count++].begin = cell;
    }
    spread.runs[spread.run_count - 1].end = cell + 1;
    for (int64_t row = 0; row < tile_rows; ++row) {
      const auto bin = [&](const Tap& tap) {
        return tile + (row * bins_x + tap.bin) * Shape::kPitch;
      };
      add_taps<Shape, true>(of_cell, bin, column + row * row_pitch);
    }
  }
}

/// Neighbouring cells are contiguous, so this pass fills its vectors whatever the channel count.
HWY_NOINLINE inline void spread_to_row(Taps taps, const Spread spread, int64_t first_bin_row,
                                       int64_t pitch, float* row) {
  int64_t from = -first_bin_row * spread.row_pitch;
  const auto share = [&](const Tap& tap) {
    return spread.values + (from + tap.bin * spread.row_pitch);
  };
  for (const Range run : std::span(spread.runs, spread.runs + spread.run_count)) {
    int64_t at = run.begin * pitch;
    const auto add_while_whole = [&]<class Shape>(Shape) HWY_ATTR {
      for (; at + Shape::kPitch <= run.end * pitch; at += Shape::kPitch, from += Shape::kPitch) {
        add_taps<Shape, false>(taps, share, row + at);
      }
    };
    add_while_whole(CellShape<Floats, 4>());
    add_while_whole(CellShape<Floats, 1>());
    add_while_whole(FewChannels());
    add_while_whole(LoneChannel());
  }
}

POOLKIT_SIMD_END
