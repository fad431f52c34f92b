#include "cpu/max_pool/separable/sweep.h"

#include <algorithm>
#include <utility>

#include "core/arithmetic.h"

namespace poolkit::cpu::POOLKIT_TARGET {
namespace {

// Joins loops that continue each other, so that runs are as long as they can be.
void merge_loops(Sweep& sweep, const SweepBounds& bounds) {
  Sweep::Loop& outer = sweep.outer;
  Sweep::Loop& inner = sweep.inner;
  const auto drop_outer = [&] {
    if (inner.count == 1) {
      inner = outer;
    } else if (outer.from_pitch == inner.count * inner.from_pitch &&
               outer.to_pitch == inner.count * inner.to_pitch) {
      inner.count *= outer.count;
    } else {
      return;
    }
    outer.count = 1;
  };
  drop_outer();
  if (inner.count > 1 && inner.to_pitch == sweep.length * bounds.to_size &&
      inner.from_pitch == sweep.length * sweep.lane_step * bounds.from_size) {
    sweep.length *= inner.count;
    inner.count = 1;
    drop_outer();
  }
}

// How many runs of each inner loop can be stretched to a whole vector. What spills from one lands
// in slack, or in later runs that have yet to be written.
int64_t stretchable_runs(const Sweep& sweep, const SweepBounds& bounds) {
  int64_t runs = sweep.inner.count;
  if (sweep.length + bounds.slack < bounds.vector) {
    if (sweep.inner.to_pitch != sweep.length * bounds.to_size) return 0;
    runs -= ceil_div(bounds.vector, sweep.length) - 1;
  }
  if (bounds.readable_bytes <= 0) return 0;
  const int64_t first_end = (sweep.outer.count - 1) * sweep.outer.from_pitch +
                            (sweep.along.count - 1) * sweep.along.pitch +
                            (sweep.across.count - 1) * sweep.across.pitch +
                            bounds.vector * sweep.lane_step * bounds.from_size;
  while (runs > 0 && first_end + (runs - 1) * sweep.inner.from_pitch > bounds.readable_bytes) {
    --runs;
  }
  return std::max<int64_t>(runs, 0);
}

}  // namespace

bool run_sweep(const SweepFunctions& functions, Sweep& sweep, const SweepBounds& bounds) {
  if (sweep.length == 0 || sweep.inner.count == 0 || sweep.outer.count == 0) return true;
  merge_loops(sweep, bounds);
  if (sweep.along.count < sweep.across.count) std::swap(sweep.along, sweep.across);
  if (sweep.across.count == 0) sweep.along.count = std::exchange(sweep.across.count, 1);
  if (sweep.lane_step > 2) return functions.pick(sweep);
  const auto by_vector = sweep.lane_step == 2 ? functions.by_even_lanes : functions.by_vector;
  if (sweep.length >= bounds.vector) return by_vector(sweep);

  const int64_t length = sweep.length;
  const int64_t runs = sweep.inner.count;
  const int64_t stretched = stretchable_runs(sweep, bounds);
  sweep.length = bounds.vector;
  sweep.inner.count = stretched;
  const bool exact = stretched == 0 || by_vector(sweep);
  if (stretched == runs) return exact;

  sweep.from += stretched * sweep.inner.from_pitch;
  sweep.to += stretched * sweep.inner.to_pitch;
  sweep.length = length;
  sweep.inner.count = runs - stretched;
  return functions.by_element(sweep) && exact;
}

}  // namespace poolkit::cpu::POOLKIT_TARGET
