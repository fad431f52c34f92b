// Sweeps that find maxima without their indices.
#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>

#include "cpu/max_pool/sweep.h"
#include "cpu/max_pool/sweep_loops.h"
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

  explicit FloatMaximum(const Sweep& /*sweep*/) : alarms_(hn::Zero(D())) {}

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
  static constexpr bool kReadsInput = kFromFloats;
  using Vec = hn::Vec<D>;

  explicit KeyMaximum(const Sweep& sweep)
      : nan_count_(hn::Set(D(), static_cast<From>(mantissa_mask(sweep.dtype)))) {}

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
    return kFromFloats ? hn::Sub(flip_negatives(in_register(bits)), nan_count_) : bits;
  }

  Vec nan_count_;
};

// Vectors run straight on from one row into the next, so none is partly wasted and no row needs
// padding. Each lane keeps its column, to drop a neighbour that belongs to another row.
template <class Combiner>
bool sweep_joined_rows(const Sweep& sweep) {
  using D = typename Combiner::Tag;
  using Column = hwy::MakeSigned<hn::TFromD<D>>;
  constexpr int64_t kWidth = hn::MaxLanes(D());
  constexpr int64_t kSize = sizeof(Column);
  const hn::RebindToSigned<D> di;
  const auto splat = [&](int64_t value)
                         HWY_ATTR { return hn::Set(di, static_cast<Column>(value)); };
  const auto columns_from = [&](int64_t first) HWY_ATTR {
    std::array<Column, kWidth> columns;
    int64_t column = first % sweep.length;
    for (Column& lane : columns) {
      lane = static_cast<Column>(column);
      if (++column == sweep.length) column = 0;
    }
    return hn::LoadU(di, columns.data());
  };
  const int64_t last = sweep.inner.count * sweep.length - kWidth;
  const auto first_columns = columns_from(0);
  const auto last_columns = columns_from(last);
  const auto step = splat(kWidth % sweep.length);
  const auto length = splat(sweep.length);
  const auto edge = splat(sweep.length - 1);
  const TapGrid<1> tap(sweep);
  Combiner combiner(sweep);

  for (int64_t plane = 0; plane < sweep.outer.count; ++plane) {
    const std::byte* const from = sweep.from + plane * sweep.outer.from_pitch;
    std::byte* const to = sweep.to + plane * sweep.outer.to_pitch;
    const auto vector = [&](int64_t i, hn::Vec<decltype(di)> columns) POOLKIT_INLINE_LAMBDA {
      const auto own = combiner.combine(from + i * kSize, tap);
      const auto neighbour = [&](int64_t side, auto is_absent) POOLKIT_INLINE_LAMBDA {
        const auto other = combiner.combine(from + (i + side) * kSize, tap);
        return hn::IfThenElse(hn::RebindMask(D(), is_absent), own, other);
      };
      const auto left = neighbour(-1, hn::Eq(columns, hn::Zero(di)));
      const auto right = neighbour(1, hn::Eq(columns, edge));
      combiner.store(hn::Max(own, hn::Max(left, right)), to + i * kSize);
    };
    auto columns = first_columns;
    for (int64_t i = 0; i < last; i += kWidth) {
      vector(i, columns);
      columns = hn::Add(columns, step);
      columns = hn::Sub(columns, hn::IfThenElseZero(hn::Gt(columns, edge), length));
    }
    vector(last, last_columns);
  }
  return true;
}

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

constexpr auto kFloatInput =
    kSteppingSweeps<WatchedFloats, float, Lines<TapGrid<2, 2>, TapGrid<3, 2>, TapGrid<3, 3>>,
                    Unrolled<TapGrid<2>, TapGrid<2, 2>>>;
constexpr auto kFloatScratch = kSteppingSweeps<PlainFloats, float, Lines<TapGrid<0>>, ShortLines>;
constexpr Reduction kFloats{.vector = kLanes,
                            .cell_size = sizeof(float),
                            .grid_side = 3,
                            .first = kFloatInput,
                            .middle = kFloatScratch,
                            .last = kFloatScratch,
                            .only = kFloatInput,
                            .joined_rows = sweep_joined_rows<PlainFloats<Floats>>};

// For the rare tile with a NaN, so nothing is unrolled.
constexpr Reduction kFloatKeys{
    .vector = kFloats.vector,
    .cell_size = kFloats.cell_size,
    .grid_side = kFloats.grid_side,
    .first = kAdjacentSweeps<FloatsToKeys, int32_t, Unrolled<>>,
    .middle = kSteppingSweeps<Keys, int32_t, Unrolled<>, Unrolled<>>,
    .last = kSteppingSweeps<KeysToFloats, int32_t, Unrolled<>, Unrolled<>>,
    .only = kSteppingSweeps<ThroughKeys, int32_t, Unrolled<>, Unrolled<>>};

// Making a key costs more than keeping it, so grids whose taps might overlap take two sweeps.
constexpr Reduction kHalfKeys{
    .vector = 2 * kLanes,
    .cell_size = sizeof(int16_t),
    .grid_side = 2,
    .first = kAdjacentSweeps<FloatsToKeys, int16_t, Lines<TapGrid<2, 2>>>,
    .middle = kSteppingSweeps<Keys, int16_t, Lines<TapGrid<0>>, Unrolled<TapGrid<2>>>,
    .last = kSteppingSweeps<KeysToFloats, int16_t, Lines<>, ShortLines>,
    .only = kAdjacentSweeps<ThroughKeys, int16_t, Unrolled<TapGrid<2>, TapGrid<3>, TapGrid<2, 2>>>,
    .joined_rows = sweep_joined_rows<KeysToFloats<hn::ScalableTag<int16_t>>>};

}  // namespace

const Reduction& quick_value_reduction(DType dtype) {
  return dtype == DType::kFloat32 ? kFloats : kHalfKeys;
}

const Reduction& exact_value_reduction(DType dtype) {
  return dtype == DType::kFloat32 ? kFloatKeys : kHalfKeys;
}

POOLKIT_SIMD_END
