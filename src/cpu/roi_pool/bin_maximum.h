// The maxima of a ROIPooling box's bins, from packed rows.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

#include "cpu/roi/packed_rows.h"
#include "cpu/roi/prefetch.h"
#include "cpu/simd/hints.h"
#include "cpu/simd/maximum_rule.h"
#include "geometry/roi_bins.h"

POOLKIT_SIMD_BEGIN

/// The bins of a box, and where their results go.
struct BinTile {
  BinAxis<float> y;
  Range bin_rows;
  std::span<const Range> columns;  ///< Of each bin in a row.
  int64_t widest;                  ///< The most columns in any of them.
  float* values;
  int32_t* indices;
};

/// Values and indices: one channel to a lane, cell by cell in scan order.
template <class Shape, bool kNaN>
HWY_NOINLINE void scan_bins(const PackedRows& rows, const BinTile tile, BinPrefetch& result) {
  const typename Shape::Tag d;
  const hn::RebindToSigned<decltype(d)> di;
  BinPrefetch prefetch = result;
  const int64_t width = rows.width();
  int64_t at = 0;
  for (int64_t bin_y = tile.bin_rows.begin; bin_y < tile.bin_rows.end; ++bin_y) {
    const Range bin_rows = tile.y.cells(bin_y);
    for (const Range columns : tile.columns) {
      prefetch.next_bin(Shape::kBytes);
      const bool empty = bin_rows.empty() || columns.empty();
      const auto first = static_cast<int32_t>(empty ? -1 : bin_rows.begin * width + columns.begin);
      typename Shape::Vec best[Shape::kVectors];
      hn::Vec<decltype(di)> index[Shape::kVectors];
      for (int v = 0; v < Shape::kVectors; ++v) {
        best[v] = empty ? hn::Zero(d) : hn::Neg(hn::Inf(d));
        index[v] = hn::Set(di, first);
      }
      for (int64_t row = bin_rows.begin; !empty && row < bin_rows.end; ++row) {
        const float* const cells = rows[row];
        // Bins differ in width by a cell, in no pattern that a branch predictor could learn.
        // Reading a narrow bin's last cell again is cheaper, and changes nothing.
        for (int64_t step = 0; step < tile.widest; ++step) {
          const int64_t column = std::min(columns.begin + step, columns.end - 1);
          const auto here = hn::Set(di, static_cast<int32_t>(row * width + column));
          for (int v = 0; v < Shape::kVectors; ++v) {
            const auto value = hn::Load(d, cells + column * Shape::kPitch + v * Shape::kStep);
            const auto wins = kNaN ? replaces(value, best[v]) : hn::Gt(value, best[v]);
            index[v] = hn::IfThenElse(hn::RebindMask(di, wins), here, index[v]);
            best[v] = kNaN ? hn::IfThenElse(wins, value, best[v]) : hn::Max(best[v], value);
          }
        }
      }
      for (int v = 0; v < Shape::kVectors; ++v, at += Shape::kStep) {
        hn::Store(best[v], d, tile.values + at);
        hn::Store(index[v], di, tile.indices + at);
      }
    }
  }
  result = prefetch;
}

/// One row of bins, over kRows rows of cells from `top` on. If kResumes, `values` holds the maxima
/// of the rows above.
template <class Shape, int kRows, bool kResumes>
HWY_INLINE void scan_rows(const PackedRows& rows, int64_t top, const BinTile& tile,
                          BinPrefetch& prefetch, float* values) {
  const Floats d;
  const float* cells[kRows];
  for (int i = 0; i < kRows; ++i) cells[i] = rows[top + i];
  for (const Range columns : tile.columns) {
    if constexpr (!kResumes) prefetch.next_bin(Shape::kBytes);
    FloatVec best[Shape::kVectors];
    if (HWY_UNLIKELY(columns.empty())) {
      for (FloatVec& one : best) one = hn::Zero(d);
    } else {
      for (int v = 0; v < Shape::kVectors; ++v) {
        best[v] = kResumes ? hn::Load(d, values + v * kLanes) : hn::Neg(hn::Inf(d));
      }
      int64_t column = columns.begin;
      for (int64_t left = tile.widest; left > 0; --left, ++column) {
        const int64_t offset = std::min(column, columns.end - 1) * Shape::kPitch;
        for (const float* const row : cells) {
          const float* const cell = in_register(row + offset);
          for (int v = 0; v < Shape::kVectors; ++v) {
            best[v] = hn::Max(best[v], hn::Load(d, cell + v * kLanes));
          }
        }
      }
    }
    for (int v = 0; v < Shape::kVectors; ++v) hn::Store(best[v], d, values + v * kLanes);
    values += Shape::kPitch;
  }
}

/// The values alone, without NaN. They may be met in any order, so a bin takes a column at a time.
template <class Shape>
HWY_NOINLINE void scan_values(const PackedRows& rows, const BinTile tile, BinPrefetch& result) {
  BinPrefetch prefetch = result;
  const int64_t row_floats = std::ssize(tile.columns) * Shape::kPitch;
  float* values = tile.values;
  for (int64_t bin_y = tile.bin_rows.begin; bin_y < tile.bin_rows.end;
       ++bin_y, values += row_floats) {
    const Range cells = tile.y.cells(bin_y);
    switch (cells.size()) {
      case 0: std::fill_n(values, row_floats, 0.0F); break;
      case 1: scan_rows<Shape, 1, false>(rows, cells.begin, tile, prefetch, values); break;
      case 2: scan_rows<Shape, 2, false>(rows, cells.begin, tile, prefetch, values); break;
      case 3: scan_rows<Shape, 3, false>(rows, cells.begin, tile, prefetch, values); break;
      default:
        scan_rows<Shape, 4, false>(rows, cells.begin, tile, prefetch, values);
        for (int64_t top = cells.begin + 4; top < cells.end; top += 2) {
          scan_rows<Shape, 2, true>(rows, std::min(top, cells.end - 2), tile, prefetch, values);
        }
    }
  }
  result = prefetch;
}

/// The values of a lone channel without NaN, one bin to a lane. A bin row's rows are reduced in
/// whole vectors into `line`, which has room for two rows and a vector, and then its columns by
/// fours.
HWY_NOINLINE inline void reduce_rows_first(const PackedRows& rows, const BinTile tile,
                                           float* line) {
  const Floats d;
  const Ints di;
  const int64_t bins = std::ssize(tile.columns);
  // Backwards, since the last vector of a row passes its end.
  for (int64_t first = (bins - 1) / kLanes * kLanes; first >= 0; first -= kLanes) {
    std::array<int32_t, kLanes> begins{}, sizes{};
    Range all{rows.width(), 0};
    for (int64_t i = 0; i < std::min(kLanes, bins - first); ++i) {
      const Range columns = tile.columns[first + i];
      if (columns.empty()) continue;
      begins[i] = static_cast<int32_t>(columns.begin);
      sizes[i] = static_cast<int32_t>(columns.size());
      all = {std::min(all.begin, columns.begin), columns.end};
    }
    const IntVec size = hn::LoadU(di, sizes.data());
    const auto has = [&](int32_t column)
                         HWY_ATTR { return hn::RebindMask(d, hn::Gt(size, hn::Set(di, column))); };
    float* values = tile.values + first;
    for (int64_t bin_y = tile.bin_rows.begin; bin_y < tile.bin_rows.end; ++bin_y, values += bins) {
      const Range bin_rows = tile.y.cells(bin_y);
      for (int64_t x = all.begin; !bin_rows.empty() && x < all.end; x += kLanes) {
        FloatVec best = hn::LoadU(d, rows[bin_rows.begin] + x);
        for (int64_t row = bin_rows.begin + 1; row < bin_rows.end; ++row) {
          best = hn::Max(best, hn::LoadU(d, rows[row] + x));
        }
        hn::StoreU(best, d, line + x);
      }
      FloatVec best =
          hn::IfThenElseZero(has(bin_rows.empty() ? INT32_MAX : 0), hn::Neg(hn::Inf(d)));
      for (int32_t step = 0; !bin_rows.empty() && step < tile.widest; step += 4) {
        const auto cells = load_columns(d, [&](int64_t lane) HWY_ATTR {
          return hn::LoadU(Quad(), line + step + begins[lane]);
        });
        for (int32_t i = 0; i < 4; ++i)
          best = hn::IfThenElse(has(step + i), hn::Max(best, cells[i]), best);
      }
      hn::StoreU(best, d, values);
    }
  }
}

POOLKIT_SIMD_END
