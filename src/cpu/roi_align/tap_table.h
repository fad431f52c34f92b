// One axis of a box as the gradient needs it: for each cell, the bins that feed it and how much.
// All the samples that a bin has on a cell are merged into one tap.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "core/arena.h"
#include "cpu/roi_align/sample_table.h"

POOLKIT_SIMD_BEGIN

struct Tap {
  int32_t cell;
  int32_t bin;
  float weight;  ///< Already divided by the samples per bin on this axis.
};

/// Sorted by cell. A cell's taps are in the order of their bins.
using Taps = std::span<const Tap>;

/// Takes the first cell's taps off the front.
HWY_INLINE Taps take_cell(Taps& taps) {
  size_t count = 1;
  while (count < taps.size() && taps[count].cell == taps[0].cell) ++count;
  const Taps of_cell = taps.first(count);
  taps = taps.subspan(count);
  return of_cell;
}

/// Each slot's memory for one table.
class TapTables {
 public:
  TapTables(const AxisLimits& limits, int slots, Arena& arena)
      : samples_(limits, slots, arena),
        taps_(arena.take_per_slot<Tap>(slots, 2 * limits.samples)) {}

  SampleTable samples(int slot, const SampleAxis<float>& axis) const {
    return samples_.fill(slot, axis);
  }

  /// The taps of some of a table's bins.
  Taps fill(int slot, const SampleTable& table, Range bins, int64_t grid) const {
    Tap* const taps = taps_[slot];
    Tap* end = taps;
    // An insertion sort: only an inverted box does not arrive nearly in order.
    const auto add = [&](const Tap& tap) {
      Tap* place = end;
      while (place != taps && place[-1].cell > tap.cell) --place;
      if (place != taps && place[-1].cell == tap.cell && place[-1].bin == tap.bin) {
        place[-1].weight += tap.weight;
        return;
      }
      for (Tap* moved = end++; moved != place; --moved) *moved = moved[-1];
      *place = tap;
    };
    for (auto bin = static_cast<int32_t>(bins.begin); bin < bins.end; ++bin) {
      for (const Sample<float>& sample : table[bin]) {
        add({sample.low, bin, sample.low_weight});
        add({sample.high, bin, sample.high_weight});
      }
    }
    for (Tap* tap = taps; tap != end; ++tap) tap->weight /= static_cast<float>(grid);
    return {taps, end};
  }

 private:
  SampleTables samples_;
  PerSlot<Tap> taps_;
};

POOLKIT_SIMD_END
