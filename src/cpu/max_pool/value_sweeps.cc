// Sweeps that find maxima without their indices.
#include <cstddef>
#include <cstdint>
#include <limits>

#include "cpu/max_pool/sweep.h"
#include "cpu/max_pool/sweep_loops.h"

POOLKIT_SIMD_BEGIN
namespace {

// The hardware's float32 maximum, which treats NaN differently on each target. So the first sweep
// watches for one, in the sum of its taps: additions use other ports than maxima do. The sum of
// opposite infinities raises a false alarm, which costs only time.
template <class D, bool kWatches>
class FloatMaximum {
 public:
  using Tag = D;
  using From = float;
  using To = float;
  using Vec = hn::Vec<D>;

  explicit FloatMaximum(const Sweep& sweep) : alarms_(hn::Zero(D())), pitch_(sweep.tap_pitch) {}

  template <class Taps>
  HWY_INLINE Vec combine(const std::byte* from, Taps taps) {
    if (taps == 0) return hn::Set(D(), -std::numeric_limits<float>::infinity());
    Vec best = hn::LoadU(D(), elements<float>(from));
    Vec sum = best;
    for (int64_t tap = 1; tap < taps; ++tap) {
      const Vec value = hn::LoadU(D(), elements<float>(from + tap * pitch_));
      best = hn::Max(best, value);
      sum = hn::Add(sum, value);
    }
    if constexpr (kWatches) alarms_ = hn::Or(alarms_, hn::VecFromMask(D(), hn::IsNaN(sum)));
    return best;
  }

  HWY_INLINE Vec even_lanes(Vec lower, Vec upper) const {
    return hn::ConcatEven(D(), upper, lower);
  }
  HWY_INLINE void store(Vec best, std::byte* to) const {
    hn::StoreU(best, D(), elements<float>(to));
  }
  HWY_INLINE bool is_exact() const { return hn::AllFalse(D(), hn::MaskFromVec(alarms_)); }

 private:
  Vec alarms_;
  int64_t pitch_;
};

int32_t mantissa_mask(DType dtype) {
  return dtype == DType::kFloat32 ? 0x7FFFFF : dtype == DType::kFloat16 ? 0x3FF : 0x7F;
}

// Integer maxima of keys that sort as their floats do, with every NaN on top. Flipping the
// magnitude of negative numbers leaves only the negative NaNs out of place, below -inf; the
// subtraction that takes -inf to the lowest integer wraps them round. Both steps can be undone.
template <class D, bool kFromFloats, bool kToFloats>
class KeyMaximum {
 public:
  using Tag = D;
  using From = hn::TFromD<D>;
  using To = From;
  using Vec = hn::Vec<D>;

  explicit KeyMaximum(const Sweep& sweep)
      : nan_count_(hn::Set(D(), static_cast<From>(mantissa_mask(sweep.dtype)))),
        pitch_(sweep.tap_pitch) {}

  template <class Taps>
  HWY_INLINE Vec combine(const std::byte* from, Taps taps) const {
    if (taps == 0) return hn::Set(D(), std::numeric_limits<From>::min());
    Vec best = key_at(from);
    for (int64_t tap = 1; tap < taps; ++tap) best = hn::Max(best, key_at(from + tap * pitch_));
    return best;
  }

  HWY_INLINE Vec even_lanes(Vec lower, Vec upper) const {
    return hn::ConcatEven(D(), upper, lower);
  }
  HWY_INLINE void store(Vec key, std::byte* to) const {
    hn::StoreU(kToFloats ? flip_negatives(hn::Add(key, nan_count_)) : key, D(), elements<To>(to));
  }
  bool is_exact() const { return true; }

 private:
  static HWY_INLINE Vec flip_negatives(Vec bits) {
    const Vec magnitude = hn::Set(D(), std::numeric_limits<From>::max());
    return hn::Xor(bits, hn::And(hn::BroadcastSignBit(bits), magnitude));
  }

  HWY_INLINE Vec key_at(const std::byte* from) const {
    const Vec bits = hn::LoadU(D(), elements<From>(from));
    return kFromFloats ? hn::Sub(flip_negatives(bits), nan_count_) : bits;
  }

  Vec nan_count_;
  int64_t pitch_;
};

template <class D>
using WatchedFloats = FloatMaximum<D, true>;
template <class D>
using Floats32 = FloatMaximum<D, false>;
template <class D>
using FloatsToKeys = KeyMaximum<D, true, false>;
template <class D>
using Keys = KeyMaximum<D, false, false>;
template <class D>
using KeysToFloats = KeyMaximum<D, false, true>;

constexpr int64_t kMostUnrolled = 5;

constexpr Reduction kFloatReduction{kLanes, sizeof(float),
                                    kSweepFunctions<WatchedFloats, float, kMostUnrolled>,
                                    kSweepFunctions<Floats32, float, kMostUnrolled>,
                                    kSweepFunctions<Floats32, float, kMostUnrolled, true>};

template <class Key, int64_t kUnrolled>
constexpr Reduction kKeyReduction{hn::MaxLanes(hn::ScalableTag<Key>()), sizeof(Key),
                                  kSweepFunctions<FloatsToKeys, Key, kUnrolled>,
                                  kSweepFunctions<Keys, Key, kUnrolled>,
                                  kSweepFunctions<KeysToFloats, Key, kUnrolled, true>};

}  // namespace

const Reduction& quick_value_reduction(DType dtype) {
  return dtype == DType::kFloat32 ? kFloatReduction : exact_value_reduction(dtype);
}

const Reduction& exact_value_reduction(DType dtype) {
  // float32 comes here only for tiles with a NaN, which are too rare to unroll for.
  return dtype == DType::kFloat32 ? kKeyReduction<int32_t, -1>
                                  : kKeyReduction<int16_t, kMostUnrolled>;
}

POOLKIT_SIMD_END
