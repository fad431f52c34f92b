// ROIAlign with one channel to a lane: every corner of a sample is a few contiguous vectors.
#pragma once

#include <cstdint>

#include "cpu/roi/forward_sweep.h"
#include "cpu/roi_align/bin_value.h"
#include "cpu/roi_align/sample_table.h"

POOLKIT_SIMD_BEGIN

/// Writes the bins of `bin_rows` to `tile`, one cell of Shape after another.
template <class Shape, RoiAlignMode kMode>
HWY_NOINLINE void align_channel_lanes(const PackedRows& rows, const SampleTable ys,
                                      const SampleTable xs, const BinValue<kMode> value,
                                      Range bin_rows, ResultPrefetch& result, float* tile) {
  const Floats d;
  ResultPrefetch prefetch = result;
  for (int64_t bin_y = bin_rows.begin; bin_y < bin_rows.end; ++bin_y) {
    const auto y_samples = ys[bin_y];
    for (int64_t bin_x = 0; bin_x < xs.bins(); ++bin_x, tile += Shape::kPitch) {
      const auto x_samples = xs[bin_x];
      prefetch.next_bin(Shape());
      FloatVec sums[Shape::kVectors];
      for (FloatVec& sum : sums) sum = value.start();
      for (const Sample<float>& y : y_samples) {
        const float* const top = rows[y.low];
        const float* const bottom = rows[y.high];
        const FloatVec top_weight = hn::Set(d, y.low_weight);
        const FloatVec bottom_weight = hn::Set(d, y.high_weight);
        for (const Sample<float>& x : x_samples) {
          const Corners weights = corner_weights(
              top_weight, bottom_weight, hn::Set(d, x.low_weight), hn::Set(d, x.high_weight));
          for (int v = 0; v < Shape::kVectors; ++v) {
            const int64_t left = x.low * Shape::kPitch + v * kLanes;
            const int64_t right = x.high * Shape::kPitch + v * kLanes;
            sums[v] = value.add_sample(sums[v], weights,
                                       {hn::Load(d, top + left), hn::Load(d, top + right),
                                        hn::Load(d, bottom + left), hn::Load(d, bottom + right)});
          }
        }
      }
      const int64_t added = std::ssize(y_samples) * std::ssize(x_samples);
      for (int v = 0; v < Shape::kVectors; ++v) {
        hn::Store(value.finish(sums[v], added), d, tile + v * kLanes);
      }
    }
  }
  result = prefetch;
}

POOLKIT_SIMD_END
