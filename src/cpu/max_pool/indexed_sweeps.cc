// Sweeps that find maxima with their indices.
#include <cstddef>
#include <cstdint>
#include <limits>

#include "core/element.h"
#include "cpu/max_pool/sweep.h"
#include "cpu/max_pool/sweep_loops.h"
#include "cpu/simd/storage.h"

POOLKIT_SIMD_BEGIN
namespace {

// Finds the maximum, and then the least index among the taps that equal it, or the greatest among
// those that are NaN. Indices grow in scan order, so this is the rule of geometry/maximum.h in a
// form that lets taps come in any order, and more than once.
template <class D, class T, bool kFromScratch>
class IndexedMaximum {
  using DU = hn::RebindToUnsigned<D>;
  using Values = hn::Vec<D>;
  using Indices = hn::Vec<DU>;

 public:
  using Tag = D;
  using From = T;
  using To = float;
  struct Result {
    Values value;
    Indices index;
  };

  explicit IndexedMaximum(const Sweep& sweep)
      : first_index_(hn::Set(DU(), sweep.first_index)),
        index_step_(hn::Set(DU(), sweep.index_step)),
        pitch_(sweep.tap_pitch),
        index_offset_(sweep.index_offset) {}

  template <class Taps>
  HWY_INLINE Result combine(const std::byte* from, Taps taps) const {
    if (taps == 0) {
      return {hn::Set(D(), -std::numeric_limits<float>::infinity()), hn::Set(DU(), kNoIndex)};
    }
    Values best = value_at(from);
    Values sum = best;
    for (int64_t tap = 1; tap < taps; ++tap) {
      const Values value = value_at(from + tap * pitch_);
      best = hn::Max(best, value);
      sum = hn::Add(sum, value);
    }
    Indices offset = first_index_;
    Indices least = index_if_equal(from, offset, best);
    for (int64_t tap = 1; tap < taps; ++tap) {
      offset = hn::Add(offset, index_step_);
      least = hn::Min(least, index_if_equal(from + tap * pitch_, offset, best));
    }
    if (HWY_LIKELY(hn::AllFalse(D(), hn::IsNaN(sum)))) return {best, least};
    return with_nans({best, least}, from, taps);
  }

  HWY_INLINE Result even_lanes(Result lower, Result upper) const {
    return {hn::ConcatEven(D(), upper.value, lower.value),
            hn::ConcatEven(DU(), upper.index, lower.index)};
  }
  HWY_INLINE void store(Result best, std::byte* to) const {
    hn::StoreU(best.value, D(), elements<float>(to));
    hn::StoreU(best.index, DU(), elements<uint32_t>(to + index_offset_));
  }
  bool is_exact() const { return true; }

 private:
  static HWY_INLINE Values value_at(const std::byte* tap) {
    return load_wide(D(), elements<T>(tap));
  }

  HWY_INLINE Indices index_at(const std::byte* tap, Indices offset) const {
    if constexpr (!kFromScratch) return offset;
    return hn::Add(offset, hn::LoadU(DU(), elements<uint32_t>(tap + index_offset_)));
  }

  // All ones in the other lanes.
  HWY_INLINE Indices index_if_equal(const std::byte* tap, Indices offset, Values best) const {
    const Values differs = hn::VecFromMask(D(), hn::Ne(value_at(tap), best));
    return hn::Or(index_at(tap, offset), hn::BitCast(DU(), differs));
  }

  // Corrects the lanes in which some tap is NaN.
  HWY_INLINE Result with_nans(Result result, const std::byte* from, int64_t taps) const {
    Indices offset = first_index_;
    Indices greatest = hn::Zero(DU());
    for (int64_t tap = 0; tap < taps; ++tap, from += pitch_) {
      const Values value = value_at(from);
      const auto is_nan = hn::RebindMask(DU(), hn::IsNaN(value));
      greatest = hn::Max(greatest, hn::IfThenElseZero(is_nan, index_at(from, offset)));
      result = {hn::IfThenElse(hn::IsNaN(value), value, result.value),
                hn::IfThenElse(is_nan, greatest, result.index)};
      offset = hn::Add(offset, index_step_);
    }
    return result;
  }

  Indices first_index_, index_step_;
  int64_t pitch_, index_offset_;
};

template <class T>
struct From {
  template <class D>
  using Input = IndexedMaximum<D, T, false>;
};
template <class D>
using FromScratch = IndexedMaximum<D, float, true>;

constexpr int64_t kMostUnrolled = 4;

template <class T>
constexpr Reduction kReduction{kLanes, sizeof(float),
                               kSweepFunctions<From<T>::template Input, float, kMostUnrolled>,
                               kSweepFunctions<FromScratch, float, kMostUnrolled>,
                               kSweepFunctions<FromScratch, float, kMostUnrolled, true>};

}  // namespace

const Reduction& indexed_reduction(DType dtype) {
  return *with_float32_storage(dtype, []<class T>(T) { return &kReduction<T>; });
}

POOLKIT_SIMD_END
