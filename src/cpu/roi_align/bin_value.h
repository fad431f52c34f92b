// The arithmetic of a ROIAlign bin, one bin or one channel to a lane. Each lane does exactly the
// operations of the reference, in its order.
#pragma once

#include <cstdint>

#include "cpu/simd/maximum_rule.h"
#include "cpu/simd/target.h"
#include "geometry/roi_samples.h"
#include "poolkit/roi_align.h"

POOLKIT_SIMD_BEGIN

/// The weights of a sample's four corners, or the cells under them.
struct Corners {
  FloatVec top_left, top_right, bottom_left, bottom_right;
};

HWY_INLINE Corners corner_weights(FloatVec top, FloatVec bottom, FloatVec left, FloatVec right) {
  return {hn::Mul(top, left), hn::Mul(top, right), hn::Mul(bottom, left), hn::Mul(bottom, right)};
}

/// Some of the samples of a bin. Between two parts, a tile holds the unfinished values.
struct BinPart {
  bool resumes, finishes;
  /// With fewer samples than this in the last part, the bin has some off the map.
  int64_t whole;
};

template <RoiAlignMode kMode>
class BinValue {
 public:
  BinValue(const BoxSamples<float>& samples, BinPart part)
      : part_(part),
        per_bin_(samples.per_bin()),
        divisor_(samples.divisor()),
        reciprocal_(1 / divisor_) {}
  explicit BinValue(const BoxSamples<float>& samples)
      : BinValue(samples, {false, true, samples.per_bin()}) {}

  HWY_INLINE FloatVec start(const float* unfinished) const {
    if (HWY_UNLIKELY(part_.resumes)) return hn::LoadU(Floats(), unfinished);
    return kIsAverage ? hn::Zero(Floats()) : hn::Neg(hn::Inf(Floats()));
  }

  HWY_INLINE static FloatVec add_sample(FloatVec so_far, const Corners& weight,
                                        const Corners& cell) {
    const FloatVec a = hn::Mul(weight.top_left, cell.top_left);
    const FloatVec b = hn::Mul(weight.top_right, cell.top_right);
    const FloatVec c = hn::Mul(weight.bottom_left, cell.bottom_left);
    const FloatVec d = hn::Mul(weight.bottom_right, cell.bottom_right);
    const FloatVec value = kMode == RoiAlignMode::kMaxCorner
                               ? larger(larger(a, b), larger(c, d))
                               : hn::Add(hn::Add(hn::Add(a, b), c), d);
    return kIsAverage ? hn::Add(so_far, value) : larger(so_far, value);
  }

  /// `added` counts the calls of add_sample(); the bin's other samples are zeros.
  HWY_INLINE FloatVec finish(FloatVec so_far, int64_t added) const {
    const Floats d;
    if (HWY_UNLIKELY(!part_.finishes)) return so_far;
    if constexpr (kIsAverage) {
      // The reciprocal of a power of two is exact.
      return (per_bin_ & (per_bin_ - 1)) == 0 ? hn::Mul(so_far, hn::Set(d, reciprocal_))
                                              : hn::Div(so_far, hn::Set(d, divisor_));
    } else {
      return added == 0 || added < part_.whole ? larger(so_far, hn::Zero(d)) : so_far;
    }
  }

 private:
  static constexpr bool kIsAverage = kMode == RoiAlignMode::kAverage;

  HWY_INLINE static FloatVec larger(FloatVec best, FloatVec value) {
    return hn::IfThenElse(replaces(value, best), value, best);
  }

  BinPart part_;
  int64_t per_bin_;
  float divisor_;
  float reciprocal_;
};

POOLKIT_SIMD_END
