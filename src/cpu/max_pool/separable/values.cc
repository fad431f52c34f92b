// Sweeps that find maxima without their indices.
#include <cstddef>
#include <cstdint>
#include <limits>

#include "cpu/max_pool/separable/sweep.h"
#include "cpu/max_pool/separable/sweep_loops.h"
#include "cpu/max_pool/separable/van_herk.h"
#include "cpu/max_pool/sort_keys.h"
#include "cpu/simd/hints.h"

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
  static constexpr bool kReadsInput = kWatches;
  using Vec = hn::Vec<D>;

  explicit FloatMaximum(const auto& /*sweep*/) : alarms_(hn::Zero(D())) {}

  template <class Taps>
  HWY_INLINE Vec combine(const std::byte* from, const Taps& taps) {
    if (taps.empty()) return hn::Set(D(), -std::numeric_limits<float>::infinity());
    Vec best = value_at(from);
    Vec sum = best;
    taps.for_each_later([&](int64_t offset, uint32_t /*index*/) POOLKIT_INLINE_LAMBDA {
      const Vec value = value_at(from + offset);
      best = hn::Max(best, value);
      sum = hn::Add(sum, value);
    });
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
  static HWY_INLINE Vec value_at(const std::byte* tap) {
    const Vec value = hn::LoadU(D(), elements<float>(tap));
    return kWatches ? in_register(value) : value;
  }

  Vec alarms_;
};

// Integer maxima of sort keys.
template <class D, bool kFromFloats, bool kToFloats>
class KeyMaximum {
 public:
  using Tag = D;
  using From = hn::TFromD<D>;
  using To = From;
  static constexpr bool kReadsInput = kFromFloats;
  using Vec = hn::Vec<D>;

  explicit KeyMaximum(const auto& sweep) : keys_(sweep.dtype) {}

  template <class Taps>
  HWY_INLINE Vec combine(const std::byte* from, const Taps& taps) const {
    if (taps.empty()) return hn::Set(D(), std::numeric_limits<From>::min());
    Vec best = key_at(from);
    taps.for_each_later([&](int64_t offset, uint32_t /*index*/)
                            POOLKIT_INLINE_LAMBDA { best = hn::Max(best, key_at(from + offset)); });
    return best;
  }

  HWY_INLINE Vec even_lanes(Vec lower, Vec upper) const {
    return hn::ConcatEven(D(), upper, lower);
  }
  HWY_INLINE void store(Vec key, std::byte* to) const {
    hn::StoreU(kToFloats ? keys_.bits_of(key) : key, D(), elements<To>(to));
  }
  bool is_exact() const { return true; }

 private:
  HWY_INLINE Vec key_at(const std::byte* from) const {
    const Vec bits = hn::LoadU(D(), elements<From>(from));
    return kFromFloats ? keys_.key_of(bits) : bits;
  }

  SortKeys<D> keys_;
};

template <class D>
using WatchedFloats = FloatMaximum<D, true>;
template <class D>
using PlainFloats = FloatMaximum<D, false>;
template <class D>
using FloatsToKeys = KeyMaximum<D, true, false>;
template <class D>
using Keys = KeyMaximum<D, false, false>;
template <class D>
using KeysToFloats = KeyMaximum<D, false, true>;
template <class D>
using ThroughKeys = KeyMaximum<D, true, true>;

template <class... More>
using Lines = Unrolled<TapGrid<1>, TapGrid<2>, TapGrid<3>, TapGrid<4>, TapGrid<5>, More...>;
using ShortLines = Unrolled<TapGrid<2>, TapGrid<3>>;

template <template <class> class Combiner, class Lane>
constexpr SweepFunctions with_running(SweepFunctions functions) {
  functions.running = sweep_running<Combiner<hn::ScalableTag<Lane>>>;
  return functions;
}

constexpr auto kFloatInput = with_running<WatchedFloats, float>(
    kAdjacentSweeps<WatchedFloats, float, Lines<TapGrid<2, 2>, TapGrid<3, 2>, TapGrid<3, 3>>>);
constexpr auto kFloatScratch = with_running<PlainFloats, float>(
    kSteppingSweeps<PlainFloats, float, Lines<TapGrid<0>>, ShortLines>);
constexpr Reduction kFloats{.vector = kLanes,
                            .cell_size = sizeof(float),
                            .grid_side = 3,
                            .first = kFloatInput,
                            .middle = kFloatScratch,
                            .last = kFloatScratch,
                            .only = kFloatInput};

// For the rare tile with a NaN, so nothing is unrolled.
constexpr Reduction kFloatKeys{
    .vector = kFloats.vector,
    .cell_size = kFloats.cell_size,
    .grid_side = kFloats.grid_side,
    .first =
        with_running<FloatsToKeys, int32_t>(kAdjacentSweeps<FloatsToKeys, int32_t, Unrolled<>>),
    .middle = with_running<Keys, int32_t>(kSteppingSweeps<Keys, int32_t, Unrolled<>, Unrolled<>>),
    .last = kSteppingSweeps<KeysToFloats, int32_t, Unrolled<>, Unrolled<>>,
    .only = kAdjacentSweeps<ThroughKeys, int32_t, Unrolled<>>};

// Making a key costs more than keeping it, so grids whose taps might overlap take two sweeps.
constexpr Reduction kHalfKeys{
    .vector = 2 * kLanes,
    .cell_size = sizeof(int16_t),
    .grid_side = 2,
    .first = with_running<FloatsToKeys, int16_t>(
        kAdjacentSweeps<FloatsToKeys, int16_t, Lines<TapGrid<2, 2>>>),
    .middle = with_running<Keys, int16_t>(
        kSteppingSweeps<Keys, int16_t, Lines<TapGrid<0>>, Unrolled<TapGrid<2>>>),
    .last = with_running<KeysToFloats, int16_t>(
        kSteppingSweeps<KeysToFloats, int16_t, Lines<>, ShortLines>),
    .only = kAdjacentSweeps<ThroughKeys, int16_t, Unrolled<TapGrid<2>, TapGrid<3>, TapGrid<2, 2>>>};

}  // namespace

const Reduction& quick_value_reduction(DType dtype) {
  return dtype == DType::kFloat32 ? kFloats : kHalfKeys;
}

const Reduction& exact_value_reduction(DType dtype) {
  return dtype == DType::kFloat32 ? kFloatKeys : kHalfKeys;
}

POOLKIT_SIMD_END
