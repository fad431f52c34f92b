// ROIAlign of a lone channel, with one bin of a row to a lane. Lanes step through their bins'
// samples together, so each still sums in the defined order.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>

#include "core/arena.h"
#include "cpu/roi/packed_rows.h"
#include "cpu/roi_align/bin_value.h"
#include "cpu/roi_align/sample_table.h"
#include "cpu/simd/transpose.h"

POOLKIT_SIMD_BEGIN

/// The i-th on-map sample of each of kLanes neighbouring bins. The cell to the right of `low` is
/// the other corner, also at the edge of the map; a lane that has run out points at zeros.
struct LaneSamples {
  float low_weight[kLanes];
  float high_weight[kLanes];
  uint32_t low[kLanes];
  /// The cells that the last row sample found in its bottom row, which is often the next one's top.
  float left[kLanes], right[kLanes];
};

/// The x table of a box, regrouped: group g has steps [starts[g], starts[g + 1]).
struct LaneTable {
  LaneSamples* steps;
  int32_t* starts;
  int64_t bins;

  /// A group takes as many steps as its fullest bin has samples.
  static int64_t most_steps(const AxisLimits& limits, Sampling sampling) {
    const int64_t fixed = ceil_div(limits.bins, kLanes) * sampling.ratio;
    return sampling.ratio > 0 ? std::min(fixed, limits.samples) : limits.samples;
  }

  void fill(const SampleTable& xs, int64_t map_width) const {
    const auto zeros = static_cast<uint32_t>(map_width - 1 + PackedRows::kZerosAfterLast);
    starts[0] = 0;
    for (int64_t group = 0; group * kLanes < bins; ++group) {
      LaneSamples* const first = steps + starts[group];
      int32_t count = 0;
      for (int64_t lane = 0; lane < std::min(kLanes, bins - group * kLanes); ++lane) {
        int32_t step = 0;
        for (const Sample<float>& x : xs[group * kLanes + lane]) {
          LaneSamples& lanes = first[step];
          if (step++ == count) {
            lanes = {};
            std::fill_n(lanes.low, kLanes, zeros);
            ++count;
          }
          lanes.low_weight[lane] = x.low_weight;
          lanes.high_weight[lane] = x.high_weight;
          lanes.low[lane] = x.low;
        }
      }
      starts[group + 1] = starts[group] + count;
    }
  }
};

/// Writes the bins of `bin_rows` to `tile`, and up to a vector of junk after them.
template <RoiAlignMode kMode>
HWY_NOINLINE void align_bin_lanes(const PerBin<RowSample> ys, const LaneTable xs,
                                  const BinValue<kMode> value, Range bin_rows, float* tile) {
  const Floats d;
  // Plain loads and a partial transpose: hardware gathers are slower on most CPUs.
  const auto gather = [d](const float* row, LaneSamples& x) HWY_ATTR {
    const auto cells = load_columns(
        d, [&](int64_t lane) HWY_ATTR { return hn::LoadU(Quad(), row + x.low[lane]); });
    hn::Store(cells[0], d, x.left);
    hn::Store(cells[1], d, x.right);
    return cells;
  };
  const float* last_bottom = nullptr;
  for (int64_t bin_y = bin_rows.begin; bin_y < bin_rows.end; ++bin_y, tile += xs.bins) {
    const float* const bottom_above = last_bottom;
    for (int64_t group = 0; group * kLanes < xs.bins; ++group) {
      const std::span steps(xs.steps + xs.starts[group], xs.steps + xs.starts[group + 1]);
      FloatVec sum = value.start(tile + group * kLanes);
      last_bottom = bottom_above;
      for (const RowSample y : ys[bin_y]) {
        const FloatVec top_weight = hn::Set(d, y.top_weight);
        const FloatVec bottom_weight = hn::Set(d, y.bottom_weight);
        if (y.top != std::exchange(last_bottom, y.bottom)) {
          for (LaneSamples& x : steps) gather(y.top, x);
        }
        for (LaneSamples& x : steps) {
          const FloatVec top_left = hn::Load(d, x.left);
          const FloatVec top_right = hn::Load(d, x.right);
          const auto bottom = gather(y.bottom, x);
          const Corners weights = corner_weights(
              top_weight, bottom_weight, hn::Load(d, x.low_weight), hn::Load(d, x.high_weight));
          sum = value.add_sample(sum, weights, {top_left, top_right, bottom[0], bottom[1]});
        }
      }
      hn::StoreU(value.finish(sum, std::ssize(ys[bin_y]) * std::ssize(steps)), d,
                 tile + group * kLanes);
    }
  }
}

POOLKIT_SIMD_END
