// Two rows of a channel block, at just the columns that some samples need. A box that the ring
// cannot hold streams through these, a row of samples at a time.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>

#include "cpu/roi/packed_rows.h"
#include "cpu/roi_align/sample_table.h"

POOLKIT_SIMD_BEGIN

class SampledRows {
 public:
  /// Neighbouring columns of the map, and where they lie in a row here.
  struct Run {
    Range columns;
    int64_t place;
  };

  /// A sample takes at most three cells, and the rest pay for joining runs.
  static constexpr int64_t kCellsPerSample = 4;

  /// `rows` holds two of scratch_row_pitch(capacity, pitch) floats, and `runs` one for each sample.
  SampledRows(const PackedRows& map, int64_t capacity, float* rows, Run* runs)
      : map_(map),
        pitch_(map.source().block.pitch()),
        capacity_(capacity),
        top_{rows},
        bottom_{rows + scratch_row_pitch(capacity, pitch_)},
        runs_(runs) {}

  /// Cells in use, as LaneTable::fill() asks.
  int64_t width() const { return width_; }

  /// Takes the columns of these samples, and renumbers their cells to match.
  void choose(std::span<Sample<float>> samples) {
    // Empirical: so many cells cost less to copy than another run does to start.
    const int64_t most_gap = std::max<int64_t>(8, 128 / pitch_);
    run_count_ = width_ = 0;
    top_.row = bottom_.row = -1;
    for (Sample<float>& x : samples) {
      const int64_t gap = width_ + most_gap <= capacity_ / kCellsPerSample ? most_gap : 0;
      const Range last = run_count_ > 0 ? runs_[run_count_ - 1].columns : Range{0, -gap - 1};
      if (x.low < last.begin || x.low > last.end + gap) runs_[run_count_++] = {{x.low, 0}, width_};
      Run& run = runs_[run_count_ - 1];
      run.columns.end = std::max<int64_t>(run.columns.end, x.high + 1);
      width_ = run.place + run.columns.size() + 1;
      const auto shift = static_cast<int32_t>(run.place - run.columns.begin);
      x.low += shift;
      x.high += shift;
    }
  }

  RowSample look_up(const Sample<float>& y) {
    if (bottom_.row == y.low) std::swap(top_, bottom_);
    return {load(top_, y.low), load(bottom_, y.high), y.low_weight, y.high_weight};
  }

 private:
  struct Held {
    float* cells;
    int64_t row = -1;
  };

  // A lone channel's runs end as the rows of PackedRows do.
  const float* load(Held& held, int64_t row) const {
    if (std::exchange(held.row, row) == row) return held.cells;
    for (const Run& run : std::span(runs_, runs_ + run_count_)) {
      float* const cells = held.cells + run.place * pitch_;
      map_.load(row, run.columns, cells);
      if (pitch_ == 1) cells[run.columns.size()] = cells[run.columns.size() - 1];
    }
    if (pitch_ == 1) std::fill_n(held.cells + width_ - 1 + PackedRows::kZerosAfterLast, 4, 0.0F);
    return held.cells;
  }

  const PackedRows& map_;
  int64_t pitch_, capacity_;
  Held top_, bottom_;
  Run* runs_;
  int64_t run_count_ = 0, width_ = 0;
};

POOLKIT_SIMD_END
