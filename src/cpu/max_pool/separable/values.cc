// Sweeps that find maxima without their indices.
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "cpu/max_pool/cells.h"
#include "cpu/max_pool/separable/sweep.h"
#include "cpu/max_pool/separable/sweep_loops.h"
#include "cpu/max_pool/separable/van_herk.h"
#include "cpu/simd/hints.h"
#include "cpu/simd/nan_alarm.h"
#include "geometry/maximum.h"

POOLKIT_SIMD_BEGIN
namespace {

enum class Nans {
  kAbsent,
  // The hardware's maximum loses them, but the sum of the taps does not, and additions use other
  // ports. The sum of opposite infinities raises a false alarm, which costs only time.
  kWatched,
  kCarried,
};

// Halves are int16 lanes, and scratch holds their sort keys.
template <class D, Nans kNans, bool kFromInput, bool kToOutput = false>
class Maximum {
 public:
  using Tag = D;
  using From = hn::TFromD<D>;
  using To = From;
  static constexpr bool kReadsInput = kFromInput;
  using Vec = hn::Vec<D>;

  explicit Maximum(const auto& sweep) : cells_(sweep.dtype), alarms_(hn::Zero(D())) {}

  static HWY_INLINE Vec larger(Vec best, Vec value) {
    if constexpr (kNans == Nans::kCarried) {
      return hn::IfThenElse(hn::IsNaN(value), value, watched_max(value, best));
    }
    return hn::Max(best, value);
  }

  template <class Taps>
  HWY_INLINE Vec combine(const std::byte* from, const Taps& taps) {
    if (taps.empty()) return hn::Set(D(), kLowest<From>);
    Vec best = value_at(from);
    Vec sum = best;
    taps.for_each_later([&](int64_t offset, uint32_t /*index*/) POOLKIT_INLINE_LAMBDA {
      const Vec value = value_at(from + offset);
      best = larger(best, value);
      sum = hn::Add(sum, value);
    });
    if constexpr (kNans == Nans::kWatched) {
      alarms_ = hn::Or(alarms_, hn::VecFromMask(D(), hn::IsNaN(sum)));
    }
    return best;
  }

  HWY_INLINE Vec even_lanes(Vec lower, Vec upper) const {
    return hn::ConcatEven(D(), upper, lower);
  }
  HWY_INLINE void store(Vec best, std::byte* to) const {
    hn::StoreU(kToOutput ? cells_.bits_of(best) : best, D(), elements<To>(to));
  }
  HWY_INLINE bool is_exact() const {
    return kNans != Nans::kWatched || hn::AllFalse(D(), hn::MaskFromVec(alarms_));
  }

 private:
  HWY_INLINE Vec value_at(const std::byte* tap) const {
    const Vec bits = hn::LoadU(D(), elements<From>(tap));
    if constexpr (kNans != Nans::kAbsent) return in_register(bits);
    return kFromInput ? cells_.key_of(bits) : bits;
  }

  std::conditional_t<std::is_same_v<From, int16_t>, AsKeys<D>, AsNumbers<From, D>> cells_;
  Vec alarms_;
};

template <class D>
using Watched = Maximum<D, Nans::kWatched, true>;
template <class D>
using Carried = Maximum<D, Nans::kCarried, true>;
template <class D>
using InputToScratch = Maximum<D, Nans::kAbsent, true>;
template <class D>
using WithinScratch = Maximum<D, Nans::kAbsent, false>;
template <class D>
using ScratchToOutput = Maximum<D, Nans::kAbsent, false, true>;
template <class D>
using InputToOutput = Maximum<D, Nans::kAbsent, true, true>;

template <class... More>
using Lines = Unrolled<TapGrid<1>, TapGrid<2>, TapGrid<3>, TapGrid<4>, TapGrid<5>, More...>;
using ShortLines = Unrolled<TapGrid<2>, TapGrid<3>>;

template <template <class> class Combiner, class Lane>
constexpr SweepFunctions with_running(SweepFunctions functions) {
  functions.running = sweep_running<Combiner<hn::ScalableTag<Lane>>>;
  return functions;
}

template <class Real, class InputGrids, class ScratchGrids>
constexpr Reduction watched_reduction(int64_t grid_side) {
  constexpr auto kInput = with_running<Watched, Real>(kAdjacentSweeps<Watched, Real, InputGrids>);
  constexpr auto kScratch = with_running<WithinScratch, Real>(
      kSteppingSweeps<WithinScratch, Real, ScratchGrids, ShortLines>);
  return {hn::MaxLanes(hn::ScalableTag<Real>()),
          sizeof(Real),
          grid_side,
          kInput,
          kScratch,
          kScratch,
          kInput};
}

// For lanes that are the same in the tensors and in scratch, so that one set of sweeps serves.
template <template <class> class Combiner, class Lane, class Grids, class HalvingGrids>
constexpr Reduction uniform_reduction() {
  constexpr auto kSweeps =
      with_running<Combiner, Lane>(kSteppingSweeps<Combiner, Lane, Grids, HalvingGrids>);
  return {
      hn::MaxLanes(hn::ScalableTag<Lane>()), sizeof(Lane), 1, kSweeps, kSweeps, kSweeps, kSweeps};
}

constexpr Reduction kFloats =
    watched_reduction<float, Lines<TapGrid<2, 2>, TapGrid<3, 2>, TapGrid<3, 3>>, Lines<TapGrid<0>>>(
        3);
constexpr Reduction kDoubles = watched_reduction<double, ShortLines, Lines<TapGrid<0>>>(1);

template <class Byte>
constexpr Reduction kBytes =
    uniform_reduction<InputToScratch, Byte, Lines<TapGrid<0>>, ShortLines>();

// For the rare tile with a NaN, so nothing is unrolled.
template <class Real>
constexpr Reduction kWithNans = uniform_reduction<Carried, Real, Unrolled<>, Unrolled<>>();

// Making a key costs more than keeping it, so grids whose taps might overlap take two sweeps.
constexpr Reduction kHalfKeys{
    .vector = 2 * kLanes,
    .cell_size = sizeof(int16_t),
    .grid_side = 2,
    .first = with_running<InputToScratch, int16_t>(
        kAdjacentSweeps<InputToScratch, int16_t, Lines<TapGrid<2, 2>>>),
    .middle = with_running<WithinScratch, int16_t>(
        kSteppingSweeps<WithinScratch, int16_t, Lines<TapGrid<0>>, Unrolled<TapGrid<2>>>),
    .last = with_running<ScratchToOutput, int16_t>(
        kSteppingSweeps<ScratchToOutput, int16_t, Lines<>, ShortLines>),
    .only =
        kAdjacentSweeps<InputToOutput, int16_t, Unrolled<TapGrid<2>, TapGrid<3>, TapGrid<2, 2>>>};

}  // namespace

const Reduction& quick_value_reduction(DType dtype) {
  switch (dtype) {
    case DType::kFloat32: return kFloats;
    case DType::kFloat64: return kDoubles;
    case DType::kUInt8: return kBytes<uint8_t>;
    case DType::kInt8: return kBytes<int8_t>;
    default: return kHalfKeys;
  }
}

const Reduction& exact_value_reduction(DType dtype) {
  return dtype == DType::kFloat32 ? kWithNans<float> : kWithNans<double>;
}

POOLKIT_SIMD_END
