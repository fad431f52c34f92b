// The maxima of a row of bins that the ring cannot hold. A stretch of columns at a time, their rows
// stream past and leave the maximum of each column, and the bins then take their columns.
#pragma once

#include <algorithm>
#include <cstdint>

#include "cpu/roi_pool/bin_maximum.h"
#include "geometry/maximum.h"

POOLKIT_SIMD_BEGIN

/// Empirical: three lines this long stay in the level-2 cache.
inline constexpr int64_t kStreamedLineFloats = 1 << 14;

/// Each has room for `cells` cells, in whole vectors.
struct StreamedLines {
  int64_t cells;
  float* latest;
  float* maxima;
  uint32_t* row_starts;  ///< The plane index of cell 0 of each maximum's row.
};

inline void find_column_maxima(const PackedRows& map, Range rows, Range columns,
                               const StreamedLines lines) {
  const Floats d;
  const hn::RebindToUnsigned<Floats> du;
  const int64_t floats = columns.size() * map.source().block.pitch();
  map.load(rows.begin, columns, lines.maxima);
  std::fill_n(lines.row_starts, floats, static_cast<uint32_t>(rows.begin * map.width()));
  for (int64_t row = rows.begin + 1; row < rows.end; ++row) {
    map.load(row, columns, lines.latest);
    const auto here = hn::Set(du, static_cast<uint32_t>(row * map.width()));
    for (int64_t i = 0; i < floats; i += kLanes) {
      const FloatVec value = hn::Load(d, lines.latest + i);
      const FloatVec best = hn::Load(d, lines.maxima + i);
      const auto wins = replaces(value, best);
      hn::Store(hn::IfThenElse(wins, value, best), d, lines.maxima + i);
      hn::Store(hn::IfThenElse(hn::RebindMask(du, wins), here, hn::Load(du, lines.row_starts + i)),
                du, lines.row_starts + i);
    }
  }
}

/// Fills `tile` with its first row of bins, which together cover `columns`.
template <class Shape>
HWY_NOINLINE void stream_bins(const PackedRows& map, const BinTile tile, Range columns,
                              const StreamedLines lines) {
  const typename Shape::Tag d;
  const hn::RebindToUnsigned<decltype(d)> du;
  const Range rows = tile.y.cells(tile.bin_rows.begin);
  const int64_t bins = std::ssize(tile.columns);
  auto* const indices = reinterpret_cast<uint32_t*>(tile.indices);
  // As unsigned, -1 loses a tie with any real cell.
  std::fill_n(tile.indices, bins * Shape::kPitch, -1);
  for (int64_t bin = 0; bin < bins; ++bin) {
    const bool empty = rows.empty() || tile.columns[bin].empty();
    std::fill_n(tile.values + bin * Shape::kPitch, Shape::kPitch, empty ? 0 : kLowest<float>);
  }
  for (int64_t left = columns.begin; left < columns.end && !rows.empty(); left += lines.cells) {
    const Range stretch = intersection({left, left + lines.cells}, columns);
    find_column_maxima(map, rows, stretch, lines);
    for (int64_t bin = 0; bin < bins; ++bin) {
      const Range own = intersection(tile.columns[bin], stretch);
      for (int64_t column = own.begin; column < own.end; ++column) {
        for (int64_t lane = 0; lane < Shape::kPitch; lane += Shape::kStep) {
          const int64_t from = (column - left) * Shape::kPitch + lane;
          const int64_t to = bin * Shape::kPitch + lane;
          const auto value = hn::Load(d, lines.maxima + from);
          const auto index = hn::Add(hn::Load(du, lines.row_starts + from),
                                     hn::Set(du, static_cast<uint32_t>(column)));
          const auto best = hn::Load(d, tile.values + to);
          const auto best_index = hn::Load(du, indices + to);
          const auto wins = replaces(value, best, hn::RebindMask(d, hn::Lt(index, best_index)));
          hn::Store(hn::IfThenElse(wins, value, best), d, tile.values + to);
          hn::Store(hn::IfThenElse(hn::RebindMask(du, wins), index, best_index), du, indices + to);
        }
      }
    }
  }
}

POOLKIT_SIMD_END
