// Divides by the divisors of a tile of windows, as the reference does.
#pragma once

#include <cstdint>

#include "cpu/simd/target.h"
#include "cpu/window/span_tiles.h"
#include "geometry/avg_pool_problem.h"

POOLKIT_SIMD_BEGIN

/// The factors that a row of windows shares.
struct RowDivisor {
  bool in_turn;
  float depth, row;

  /// `columns` are the windows' own factors.
  template <class D>
  HWY_INLINE hn::Vec<D> divide(D d, hn::Vec<D> sums, hn::Vec<D> columns) const {
    if (HWY_LIKELY(!in_turn)) return hn::Div(sums, hn::Mul(hn::Set(d, depth * row), columns));
    if (depth != 1) sums = hn::Div(sums, hn::Set(d, depth));
    return hn::Div(hn::Div(sums, hn::Set(d, row)), columns);
  }
};

struct Divisors {
  bool in_turn = false;
  float depth = 1;
  /// Null where sums stay as they are.
  const float* rows = nullptr;
  /// A vector may be read at any of these.
  const float* columns = nullptr;

  HWY_INLINE RowDivisor of_row(int64_t i) const {
    return {in_turn, depth, rows != nullptr ? rows[i] : 1};
  }
};

class DivisorTables {
 public:
  /// `most` bounds the tiles of windows, and the copies of each column.
  DivisorTables(const AvgPoolProblem& problem, const TileShape& most, int slots, Arena& arena)
      : problem_(problem),
        rows_(most.rows, slots, arena),
        columns_(most.columns * most.channels, slots, arena) {}

  /// Each column's factor stands `copies` times.
  Divisors of(int slot, const Tile& windows, int64_t copies) const;

  /// Divides a tile of windows into float32 rows, which may be where it is. It takes -0 as 0.
  void divide(int slot, const Tile& windows, Lanes lanes, const float* from,
              const Strides& from_strides, float* to, const Strides& to_strides) const;

 private:
  const AvgPoolProblem& problem_;
  AxisTables<float> rows_, columns_;
};

POOLKIT_SIMD_END
