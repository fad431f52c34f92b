// A band of rows of one channel block of a gradient, summed in float32 and rounded once.
//
// Boxes come from the top down, so the sums live in a ring: a row is stored as soon as the sweep
// has passed it. Rows that no box touches are zeroed in the tensor without passing through it.
#pragma once

#include <algorithm>
#include <cstdint>

#include "cpu/roi/channel_block.h"

POOLKIT_SIMD_BEGIN

/// One slot's memory: `rows` rows of scratch, and the columns of each that hold sums.
struct GradientRing {
  float* cells;
  Range* touched;
  int64_t rows;
};

class GradientRows {
 public:
  /// If the tensor `is_zeroed` already, only what the boxes touch is written.
  GradientRows(void* tensor, bool is_zeroed, const BlockOfTensor& target, Range band,
               GradientRing ring)
      : tensor_(tensor),
        is_zeroed_(is_zeroed),
        target_(target),
        band_(band),
        open_{band.begin, band.begin},
        ring_(ring),
        pitch_(target.block.pitch()),
        row_pitch_(scratch_row_pitch(target.width, pitch_)) {
    std::fill_n(ring.cells, ring.rows * row_pitch_, 0.0F);
  }

  /// Makes cells ready for sums, and stores the rows above them for good. Their rows lie in the
  /// band, are no more than the ring holds, and start no higher than those of the call before.
  void open(Range rows, Range columns) {
    store_until(rows.begin);
    for (; open_.end < rows.end; ++open_.end) {
      ring_.touched[place(open_.end)] = is_zeroed_ ? columns : Range{0, target_.width};
    }
    for (int64_t row = rows.begin; is_zeroed_ && row < rows.end; ++row) {
      Range& touched = ring_.touched[place(row)];
      touched = {std::min(touched.begin, columns.begin), std::max(touched.end, columns.end)};
    }
  }

  HWY_INLINE float* operator[](int64_t row) const { return ring_.cells + place(row) * row_pitch_; }

  RowRing ring() const { return {ring_.cells, ring_.rows, row_pitch_}; }

  void finish() { store_until(band_.end); }

 private:
  HWY_INLINE int64_t place(int64_t row) const {
    return static_cast<uint32_t>(row) % static_cast<uint32_t>(ring_.rows);
  }

  void store_until(int64_t end) {
    for (; open_.begin < std::min(open_.end, end); ++open_.begin) {
      const Range columns = ring_.touched[place(open_.begin)];
      float* const sums = (*this)[open_.begin] + columns.begin * pitch_;
      store_matrix(sums, pitch_, tensor_, target_.cells(open_.begin, columns));
      std::fill_n(sums, columns.size() * pitch_, 0.0F);
    }
    if (open_.begin == end) return;
    if (!is_zeroed_) target_.zero_rows(tensor_, {open_.begin, end});
    open_ = {end, end};
  }

  void* tensor_;
  bool is_zeroed_;
  BlockOfTensor target_;
  Range band_;
  Range open_;
  GradientRing ring_;
  int64_t pitch_;
  int64_t row_pitch_;
};

POOLKIT_SIMD_END
