// The terms of a tile's sums: an average's input, or a gradient that has been divided.
#pragma once

#include "cpu/avg_pool/divisors.h"

namespace poolkit::cpu::POOLKIT_TARGET {

class Addends {
 public:
  /// `most` bounds the boxes of cells, each of `slices` slices, and `results` the tiles.
  Addends(const AvgPoolProblem& problem, Lanes lanes, const TileShape& most, int64_t slices,
          const TileShape& results, int slots, Arena& arena)
      : problem_(problem),
        lanes_(lanes),
        scratch_(arena.take_per_slot<float>(
            slots, saturating_add(saturating_mul(slices, most.size()), 4 * kLanes))),
        divisors_(problem, in_a_row(problem.is_gradient ? most : results), slots, arena) {}

  const DivisorTables& divisors() const { return divisors_; }

  /// As CellSource::copied(), unless `may_stay` and no copy is needed.
  Cells of(const void* tensor, int slot, Tile cells, int64_t slices, Range columns,
           bool may_stay) const {
    const CellSource source{
        tensor, {problem_.dtype, problem_.from, lanes_}, problem_.spans.d.step()};
    if (may_stay && !problem_.is_gradient && source.is_usable_in_place()) {
      return source.in_place(cells);
    }
    if (!problem_.is_gradient) return source.copied(cells, slices, columns, scratch_[slot]);

    // A gradient whose rows are float32 runs is divided on its way into scratch.
    const Strides& strides = problem_.from;
    const bool has_runs = source.is_usable_in_place() &&
                          (lanes_ == Lanes::kRow || strides.w == cells.channels.size());
    const Cells copy = has_runs ? source.cleared(cells, slices, columns, scratch_[slot])
                                : source.copied(cells, slices, columns, scratch_[slot]);
    for (int64_t i = 0; i < slices && cells.size() > 0; ++i, cells.depth += source.slice_step) {
      float* const to = scratch_[slot] + i * copy.strides.d +
                        copy.offset(0, cells.rows.begin, cells.columns.begin);
      const float* const from =
          has_runs ? static_cast<const float*>(tensor) + cells.offset_in(strides) : to;
      divisors_.divide(slot, cells, lanes_, from, has_runs ? strides : copy.strides, to,
                       copy.strides);
    }
    return copy;
  }

 private:
  TileShape in_a_row(TileShape shape) const {
    if (lanes_ == Lanes::kRow) shape.channels = 1;
    return shape;
  }

  const AvgPoolProblem& problem_;
  Lanes lanes_;
  PerSlot<float> scratch_;
  DivisorTables divisors_;
};

}  // namespace poolkit::cpu::POOLKIT_TARGET
