// The loops of a sweep, around a combiner. For a Highway tag D, Combiner<D> has:
//
//   Tag, From, To                D and the element types
//   kReadsInput                  whether `from` is the caller's memory
//   Combiner(sweep)
//   combine(from, taps)          the result for a vector of elements; `taps` is a TapGrid
//   even_lanes(lower, upper)     one result from two
//   store(result, to)
//   is_exact()                   false if some result so far may lack a NaN
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "cpu/max_pool/separable/sweep.h"
#include "cpu/simd/hints.h"
#include "cpu/simd/target.h"

POOLKIT_SIMD_BEGIN

inline constexpr int64_t kAnyCount = -1;

/// The taps of a sweep. With counts known to the compiler, the loops over them unroll.
template <int64_t kAlong, int64_t kAcross = 1>
class TapGrid {
 public:
  static constexpr bool kIsShortLine = kAlong != kAnyCount && kAcross == 1;

  static bool fits(const Sweep& sweep) {
    return kAlong == kAnyCount || (sweep.along.count == kAlong && sweep.across.count == kAcross);
  }

  explicit TapGrid(const Sweep& sweep)
      : along_(sweep.along), across_(sweep.across), first_index_(sweep.first_index) {}

  HWY_INLINE bool empty() const { return along() == 0; }
  HWY_INLINE uint32_t first_index() const { return first_index_; }

  /// Calls visit(offset in bytes, index) for each tap but the first.
  template <class Visit>
  HWY_INLINE void for_each_later(const Visit& visit) const {
    for (int64_t j = 1; j < along(); ++j) visit(j * along_.pitch, index(0, j));
    for (int64_t i = 1; i < across(); ++i) {
      for (int64_t j = 0; j < along(); ++j)
        visit(i * across_.pitch + j * along_.pitch, index(i, j));
    }
  }

 private:
  HWY_INLINE int64_t along() const { return kAlong == kAnyCount ? along_.count : kAlong; }
  HWY_INLINE int64_t across() const { return kAlong == kAnyCount ? across_.count : kAcross; }
  HWY_INLINE uint32_t index(int64_t i, int64_t j) const {
    return first_index_ + static_cast<uint32_t>(i * across_.index_step + j * along_.index_step);
  }

  Sweep::Taps along_, across_;
  uint32_t first_index_;
};

using AnyTaps = TapGrid<kAnyCount>;

/// For combiners that track no index.
struct OneTap {
  static constexpr bool empty() { return false; }
  static void for_each_later(const auto& /*visit*/) {}
};

template <class T>
HWY_INLINE const T* elements(const std::byte* bytes) {
  return reinterpret_cast<const T*>(bytes);
}

template <class T>
HWY_INLINE T* elements(std::byte* bytes) {
  return reinterpret_cast<T*>(bytes);
}

/// Works on copies of the sweep's fields, which any store might otherwise have changed.
template <class Visit>
HWY_INLINE void for_each_run(const Sweep& sweep, const Visit& visit) {
  const auto [runs, from_pitch, to_pitch] = sweep.inner;
  for (int64_t i = 0; i < sweep.outer.count; ++i) {
    const std::byte* from = sweep.from + i * sweep.outer.from_pitch;
    std::byte* to = sweep.to + i * sweep.outer.to_pitch;
    for (int64_t left = runs; left > 0; --left, from += from_pitch, to += to_pitch) visit(from, to);
  }
}

template <class Combiner, class Taps>
HWY_NOINLINE bool sweep_elements(const Sweep& sweep) {
  constexpr int64_t kToSize = sizeof(typename Combiner::To);
  const int64_t from_pitch = sweep.lane_step * int64_t{sizeof(typename Combiner::From)};
  const int64_t length = sweep.length;
  const Taps taps(sweep);
  Combiner combiner(sweep);
  for_each_run(sweep, [&](const std::byte* from, std::byte* to) POOLKIT_INLINE_LAMBDA {
    for (int64_t i = 0; i < length; ++i) {
      combiner.store(combiner.combine(from + i * from_pitch, taps), to + i * kToSize);
    }
  });
  return combiner.is_exact();
}

/// The last vector of a run overlaps the one before it instead of passing the end.
template <class Combiner, class Taps, int64_t kLaneStep>
HWY_NOINLINE bool sweep_vectors(const Sweep& sweep) {
  constexpr int64_t kWidth = hn::MaxLanes(typename Combiner::Tag());
  constexpr int64_t kFromSize = sizeof(typename Combiner::From);
  constexpr int64_t kToSize = sizeof(typename Combiner::To);
  const int64_t last = sweep.length - kWidth;
  const Taps taps(sweep);
  Combiner combiner(sweep);
  const int64_t look_ahead = Combiner::kReadsInput ? sweep.look_ahead : 0;
  const auto vector = [&](const std::byte* from, std::byte* to, int64_t i) POOLKIT_INLINE_LAMBDA {
    from += i * kLaneStep * kFromSize;
    if (look_ahead != 0) {
      prefetch(from, look_ahead);
      taps.for_each_later([&](int64_t offset, uint32_t /*index*/)
                              POOLKIT_INLINE_LAMBDA { prefetch(from, look_ahead + offset); });
    }
    auto result = combiner.combine(from, taps);
    if constexpr (kLaneStep == 2) {
      result = combiner.even_lanes(result, combiner.combine(from + kWidth * kFromSize, taps));
    }
    combiner.store(result, to + i * kToSize);
  };
  for_each_run(sweep, [&](const std::byte* from, std::byte* to) POOLKIT_INLINE_LAMBDA {
    if constexpr (Taps::kIsShortLine) {
      for (int64_t i = 0; i < last; i += kWidth) vector(from, to, i);
      vector(from, to, last);
    } else {  // One copy of a long body.
      for (int64_t i = 0; i < last + kWidth; i += kWidth) vector(from, to, std::min(i, last));
    }
  });
  return combiner.is_exact();
}

/// The tap grids that get code of their own.
template <class... Grids>
struct Unrolled {
  template <class Combiner, int64_t kLaneStep>
  static bool sweep(const Sweep& sweep) {
    SweepFunctions::Function function = sweep_vectors<Combiner, AnyTaps, kLaneStep>;
    ((function = Grids::fits(sweep) ? sweep_vectors<Combiner, Grids, kLaneStep> : function), ...);
    return function(sweep);
  }
};

/// Sweeps whose lanes always lie side by side.
template <template <class> class Combiner, class Lane, class Grids>
inline constexpr SweepFunctions kAdjacentSweeps{
    Grids::template sweep<Combiner<hn::ScalableTag<Lane>>, 1>, nullptr,
    sweep_elements<Combiner<hn::CappedTag<Lane, 1>>, AnyTaps>, nullptr};

/// Sweeps with any lane step.
template <template <class> class Combiner, class Lane, class Grids, class HalvingGrids>
inline constexpr SweepFunctions kSteppingSweeps{
    Grids::template sweep<Combiner<hn::ScalableTag<Lane>>, 1>,
    HalvingGrids::template sweep<Combiner<hn::ScalableTag<Lane>>, 2>,
    sweep_elements<Combiner<hn::CappedTag<Lane, 1>>, AnyTaps>,
    sweep_elements<Combiner<hn::CappedTag<Lane, 1>>, TapGrid<1>>};

POOLKIT_SIMD_END
