// One axis of a box as the gradient needs it: for each cell, the bins that feed it and how much.
// The samples that a bin has on a cell are merged into one tap.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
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
  static constexpr int64_t kBytesPerSample = sizeof(Sample<float>) + 4 * sizeof(Tap);

  TapTables(const AxisLimits& limits, int slots, Arena& arena)
      : samples_(limits, slots, arena),
        unsorted_(arena.take_per_slot<Tap>(slots, 2 * limits.samples)),
        sorted_(arena.take_per_slot<Tap>(slots, 2 * limits.samples)),
        places_(arena.take_per_slot<int32_t>(slots, limits.cells + 1)) {}

  SampleTable samples(int slot, const SampleAxis<float>& axis) const {
    return samples_.fill(slot, axis);
  }

  /// The taps of some bins of an axis, whose samples are in `table`.
  Taps fill(int slot, const SampleAxis<float>& axis, const SampleTable& table, Range bins) const {
    const Taps taps = merge_samples(table, bins, unsorted_[slot]);
    // A counting sort, since the bins of a small box all fall on the same few cells.
    const Range cells = axis.cells(bins);
    int32_t* const places = places_[slot];
    std::fill_n(places, cells.size() + 1, 0);
    for (const Tap& tap : taps) ++places[tap.cell - cells.begin + 1];
    std::partial_sum(places, places + cells.size(), places);
    Tap* const sorted = sorted_[slot];
    const auto grid = static_cast<float>(axis.grid());
    for (const Tap& tap : taps) {
      sorted[places[tap.cell - cells.begin]++] = {tap.cell, tap.bin, tap.weight / grid};
    }
    return {sorted, taps.size()};
  }

 private:
  // A cell that a bin has met already is one of its last two taps. The samples of an inverted box
  // run backwards and may not be, which only costs it a second tap.
  static Taps merge_samples(const SampleTable& table, Range bins, Tap* taps) {
    Tap* end = taps;
    for (auto bin = static_cast<int32_t>(bins.begin); bin < bins.end; ++bin) {
      const Tap* const first = end;
      const auto add = [&](int32_t cell, float weight) {
        if (end - first >= 1 && end[-1].cell == cell) {
          end[-1].weight += weight;
        } else if (end - first >= 2 && end[-2].cell == cell) {
          end[-2].weight += weight;
        } else {
          *end++ = {cell, bin, weight};
        }
      };
      for (const Sample<float>& sample : table[bin]) {
        add(sample.low, sample.low_weight);
        add(sample.high, sample.high_weight);
      }
    }
    return {taps, end};
  }

  SampleTables samples_;
  PerSlot<Tap> unsorted_, sorted_;
  PerSlot<int32_t> places_;
};

POOLKIT_SIMD_END
