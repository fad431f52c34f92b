// Sweeps that find maxima with their indices.
#include <cstddef>
#include <cstdint>
#include <limits>

#include "core/element.h"
#include "cpu/max_pool/separable/sweep.h"
#include "cpu/max_pool/separable/sweep_loops.h"
#include "cpu/simd/hints.h"
#include "cpu/simd/maximum_rule.h"
#include "cpu/simd/storage.h"
#include "cpu/window/tile.h"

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
  static constexpr bool kReadsInput = !kFromScratch;
  struct Result {
    Values value;
    Indices index;
  };

  explicit IndexedMaximum(const Sweep& sweep) : sweep_(sweep), index_offset_(sweep.index_offset) {}

  template <class Taps>
  HWY_INLINE Result combine(const std::byte* from, const Taps& taps) const {
    if (taps.empty()) {
      return {hn::Set(D(), -std::numeric_limits<float>::infinity()), hn::Set(DU(), kNoIndex)};
    }
    Values best = value_at(from);
    Values sum = best;
    taps.for_each_later([&](int64_t offset, uint32_t /*index*/) POOLKIT_INLINE_LAMBDA {
      const Values value = value_at(from + offset);
      best = hn::Max(best, value);
      sum = hn::Add(sum, value);
    });
    if (HWY_UNLIKELY(!hn::AllFalse(D(), hn::IsNaN(sum))))
      return combine_with_nans(from, AnyTaps(sweep_));

    Indices least = index_if_equal(from, taps.first_index(), best);
    taps.for_each_later([&](int64_t offset, uint32_t index) POOLKIT_INLINE_LAMBDA {
      least = hn::Min(least, index_if_equal(from + offset, index, best));
    });
    return {best, least};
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
    return in_register(load_wide(D(), elements<T>(tap)));
  }

  HWY_INLINE Indices index_at(const std::byte* tap, uint32_t index) const {
    const Indices own = hn::Set(DU(), index);
    if constexpr (!kFromScratch) return own;
    return hn::Add(own, hn::LoadU(DU(), elements<uint32_t>(tap + index_offset_)));
  }

  // All ones in the other lanes.
  HWY_INLINE Indices index_if_equal(const std::byte* tap, uint32_t index, Values best) const {
    const Values differs = hn::VecFromMask(D(), hn::Ne(value_at(tap), best));
    return hn::Or(index_at(tap, index), hn::BitCast(DU(), differs));
  }

  // The whole rule, a tap at a time.
  template <class Taps>
  HWY_INLINE Result combine_with_nans(const std::byte* from, const Taps& taps) const {
    Result best{value_at(from), index_at(from, taps.first_index())};
    taps.for_each_later([&](int64_t offset, uint32_t own) POOLKIT_INLINE_LAMBDA {
      const Values value = value_at(from + offset);
      const Indices index = index_at(from + offset, own);
      const auto is_earlier = hn::RebindMask(D(), hn::Lt(index, best.index));
      const auto wins = replaces(value, best.value, is_earlier);
      best = {hn::IfThenElse(wins, value, best.value),
              hn::IfThenElse(hn::RebindMask(DU(), wins), index, best.index)};
    });
    return best;
  }

  const Sweep& sweep_;
  int64_t index_offset_;
};

template <class T>
struct From {
  template <class D>
  using Input = IndexedMaximum<D, T, false>;
};
template <class D>
using FromScratch = IndexedMaximum<D, float, true>;

template <class... More>
using Lines = Unrolled<TapGrid<2>, TapGrid<3>, TapGrid<4>, More...>;

template <class T>
constexpr auto kInput =
    kAdjacentSweeps<From<T>::template Input, float,
                    Lines<TapGrid<1>, TapGrid<2, 2>, TapGrid<3, 2>, TapGrid<3, 3>>>;
constexpr auto kScratch = kSteppingSweeps<FromScratch, float, Lines<TapGrid<0>, TapGrid<5>>,
                                          Unrolled<TapGrid<2>, TapGrid<3>>>;

template <class T>
constexpr Reduction kReduction{.vector = kLanes,
                               .cell_size = sizeof(float),
                               .grid_side = 3,
                               .first = kInput<T>,
                               .middle = kScratch,
                               .last = kScratch,
                               .only = kInput<T>};

}  // namespace

const Reduction& indexed_reduction(DType dtype) {
  return *with_float32_storage(dtype, []<class T>(T) { return &kReduction<T>; });
}

POOLKIT_SIMD_END
