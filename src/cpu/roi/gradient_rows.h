// A band of rows of one channel block of a gradient, summed in float32 and rounded once.
//
// Boxes come from the top down, so the sums live in a ring: a row is stored as soon as the sweep
// has passed it. Rows that no box touches are zeroed in the tensor without passing through it.
#pragma once

#include <algorithm>
#include <cstdint>

#include "cpu/roi/channel_block.h"

POOLKIT_SIMD_BEGIN

class GradientRows {
 public:
  /// `ring` has room for `ring_rows` rows of scratch.
  GradientRows(void* tensor, const BlockOfTensor& target, Range band, float* ring,
               int64_t ring_rows)
      : tensor_(tensor),
        target_(target),
        band_(band),
        open_{band.begin, band.begin},
        ring_(ring),
        ring_rows_(static_cast<uint32_t>(ring_rows)),
        row_pitch_(scratch_row_pitch(target.width, target.block.pitch())) {}

  /// Makes `rows` ready for sums, and stores the rows above them for good. They lie in the band,
  /// are no more than the ring holds, and start no higher than those of the call before.
  void open(Range rows) {
    store_until(rows.begin);
    for (; open_.end < rows.end; ++open_.end) std::fill_n((*this)[open_.end], row_pitch_, 0.0F);
  }

  HWY_INLINE float* operator[](int64_t row) const {
    return ring_ + static_cast<uint32_t>(row) % ring_rows_ * row_pitch_;
  }

  void finish() { store_until(band_.end); }

 private:
  void store_until(int64_t end) {
    for (; open_.begin < std::min(open_.end, end); ++open_.begin) {
      target_.store_rows((*this)[open_.begin], target_.block.pitch(), tensor_,
                         {open_.begin, open_.begin + 1});
    }
    if (open_.begin == end) return;
    target_.for_each_matrix({open_.begin, end}, [&](const StridedMatrix& matrix, int64_t /*cell*/) {
      zero_matrix(tensor_, matrix);
    });
    open_ = {end, end};
  }

  void* tensor_;
  BlockOfTensor target_;
  Range band_;
  Range open_;
  float* ring_;
  uint32_t ring_rows_;
  int64_t row_pitch_;
};

POOLKIT_SIMD_END
