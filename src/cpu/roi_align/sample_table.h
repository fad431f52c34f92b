// The on-map samples of one box along one axis, listed bin by bin. Two such tables stand for all
// the samples of a box.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "core/arena.h"
#include "cpu/roi/box_queue.h"
#include "cpu/simd/target.h"
#include "geometry/roi_samples.h"

POOLKIT_SIMD_BEGIN

template <class Samples>
BoxCells footprint_of(const Regions& regions, const Samples& samples) {
  return {samples.y.cells({0, regions.bins_y}), samples.x.cells({0, regions.bins_x})};
}

/// Room for one axis of any box of a problem.
struct AxisLimits {
  int64_t bins;
  int64_t cells = 0;
  int64_t samples = 0;

  AxisLimits(const Regions& regions, Sampling sampling, int64_t Regions::*bin_count,
             int64_t FeatureMap::*length)
      : bins(regions.*bin_count) {
    for (int level = 0; level < regions.level_count; ++level) {
      cells = std::max(cells, regions.maps[level].*length);
    }
    samples = sampling.most_samples(bins, cells);
  }

  AxisLimits at_most(int64_t count) const {
    AxisLimits less = *this;
    less.bins = std::min(bins, count);
    less.samples = std::min(samples, count);
    return less;
  }

  static AxisLimits of_y(const Regions& regions, Sampling sampling) {
    return {regions, sampling, &Regions::bins_y, &FeatureMap::height};
  }
  static AxisLimits of_x(const Regions& regions, Sampling sampling) {
    return {regions, sampling, &Regions::bins_x, &FeatureMap::width};
  }
};

/// Bin b has the items [starts[b], starts[b + 1]).
template <class Item>
struct PerBin {
  const Item* items;
  const int32_t* starts;
  int64_t bins;

  HWY_INLINE std::span<const Item> operator[](int64_t bin) const {
    return {items + starts[bin], items + starts[bin + 1]};
  }
  std::span<const Item> all() const { return {items, items + starts[bins]}; }
};

using SampleTable = PerBin<Sample<float>>;

/// A sample of the y table with its rows looked up, so that the inner loops need not.
struct RowSample {
  const float* top;
  const float* bottom;
  float top_weight;
  float bottom_weight;
};

/// Each slot's memory for one table.
class SampleTables {
 public:
  SampleTables(const AxisLimits& limits, int slots, Arena& arena)
      : bins_(limits.bins),
        samples_(arena.take_per_slot<Sample<float>>(slots, limits.samples)),
        starts_(arena.take_per_slot<int32_t>(slots, limits.bins + 1)) {}

  /// `axis` comes by value so that its fields stay in registers across the stores.
  SampleTable fill(int slot, const SampleAxis<float> axis) const {
    const int64_t grid = axis.grid();
    if (grid == 0 || !axis.is_on_map(axis.position(0, 0)) ||
        !axis.is_on_map(axis.position(bins_ - 1, grid - 1))) {
      return fill(slot, axis, {0, bins_}, {0, grid});
    }
    Sample<float>* const samples = samples_[slot];
    int32_t* const starts = starts_[slot];
    // With the bins innermost, the division in each position is done once for all of them.
    for (int64_t i = 0; i < grid; ++i) {
      for (int64_t bin = 0; bin < bins_; ++bin) samples[bin * grid + i] = axis.sample(bin, i);
    }
    for (int64_t bin = 0; bin <= bins_; ++bin) starts[bin] = static_cast<int32_t>(bin * grid);
    return {samples, starts, bins_};
  }

  /// The same for a part of each of some bins, which the table numbers from 0.
  SampleTable fill(int slot, const SampleAxis<float> axis, Range bins, Range part) const {
    Sample<float>* const samples = samples_[slot];
    int32_t* const starts = starts_[slot];
    int32_t count = starts[0] = 0;
    for (int64_t bin = bins.begin; bin < bins.end; ++bin) {
      const Range on_map = intersection(axis.on_map(bin), part);
      for (int64_t i = on_map.begin; i < on_map.end; ++i) samples[count++] = axis.sample(bin, i);
      starts[bin - bins.begin + 1] = count;
    }
    return {samples, starts, bins.size()};
  }

  Sample<float>* items(int slot) const { return samples_[slot]; }

 private:
  int64_t bins_;
  PerSlot<Sample<float>> samples_;
  PerSlot<int32_t> starts_;
};

POOLKIT_SIMD_END
