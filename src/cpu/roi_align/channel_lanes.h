// ROIAlign with one channel to a lane: every corner of a sample is a few contiguous vectors.
#pragma once

#include <cstdint>

#include "cpu/roi/prefetch.h"
#include "cpu/roi_align/bin_value.h"
#include "cpu/roi_align/sample_table.h"
#include "cpu/simd/hints.h"

POOLKIT_SIMD_BEGIN

/// Writes the bins of `bin_rows` to `tile`, one cell of Shape after another.
template <class Shape, RoiAlignMode kMode>
HWY_NOINLINE void align_channel_lanes(const PerBin<RowSample> ys, const SampleTable xs,
                                      int64_t cell_pitch, const BinValue<kMode> value,
                                      Range bin_rows, BinPrefetch& result, float* tile) {
  const Floats d;
  BinPrefetch prefetch = result;
  for (int64_t bin_y = bin_rows.begin; bin_y < bin_rows.end; ++bin_y) {
    const auto y_samples = ys[bin_y];
    for (int64_t bin_x = 0; bin_x < xs.bins; ++bin_x, tile += Shape::kPitch) {
      const auto x_samples = xs[bin_x];
      prefetch.next_bin(Shape::kBytes);
      FloatVec sums[Shape::kVectors];
      for (int v = 0; v < Shape::kVectors; ++v) sums[v] = value.start(tile + v * kLanes);
      for (const RowSample& y : y_samples) {
        // Otherwise GCC multiplies the weights as scalars and then broadcasts each product.
        const FloatVec top_weight = in_register(hn::Set(d, y.top_weight));
        const FloatVec bottom_weight = in_register(hn::Set(d, y.bottom_weight));
        for (const Sample<float>& x : x_samples) {
          const Corners weights = corner_weights(
              top_weight, bottom_weight, hn::Set(d, x.low_weight), hn::Set(d, x.high_weight));
          const float* const top_left = y.top + x.low * cell_pitch;
          const float* const top_right = y.top + x.high * cell_pitch;
          const float* const bottom_left = y.bottom + x.low * cell_pitch;
          const float* const bottom_right = y.bottom + x.high * cell_pitch;
          for (int v = 0; v < Shape::kVectors; ++v) {
            const int64_t at = v * kLanes;
            sums[v] =
                value.add_sample(sums[v], weights,
                                 {hn::LoadU(d, top_left + at), hn::LoadU(d, top_right + at),
                                  hn::LoadU(d, bottom_left + at), hn::LoadU(d, bottom_right + at)});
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
