// Pairwise sums over spans that overlap much. The sums of 4, 16, 64... neighbouring cells are made
// once, and a span takes as many of each as its length has in base four, the least from its far
// end.
#pragma once

#include <cstdint>

#include "geometry/spans.h"

namespace poolkit::cpu::POOLKIT_TARGET {

/// Spans over a run of cells, `step` cells from one term to the next.
struct SlidingSpans {
  const Span* spans;
  int64_t count;
  Range cells;
  int64_t step;

  int64_t longest() const;
  /// Whether sharing takes fewer loads than summing each alone.
  bool repay_sharing() const;
};

/// Each cell and each result is a line of `length` floats, at its pitch. `scratch` has room for the
/// cells without gaps, and may be the cells themselves if they have none.
void slide_sums(const SlidingSpans& all, int64_t length, const float* cells, int64_t cell_pitch,
                float* sums, int64_t sum_pitch, float* scratch);

}  // namespace poolkit::cpu::POOLKIT_TARGET
