// The loops of a sweep, around a combiner. For a Highway tag D, Combiner<D> has:
//
//   Tag, From, To                D and the element types
//   Combiner(sweep)
//   combine(from, taps)          the result for a vector of elements
//   even_lanes(lower, upper)     one result from two
//   store(result, to)
//   is_exact()                   false if some result so far may lack a NaN
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "cpu/max_pool/sweep.h"
#include "cpu/simd/target.h"

POOLKIT_SIMD_BEGIN

template <int64_t kCount>
using FixedTaps = std::integral_constant<int64_t, kCount>;

template <class T>
HWY_INLINE const T* elements(const std::byte* bytes) {
  return reinterpret_cast<const T*>(bytes);
}

template <class T>
HWY_INLINE T* elements(std::byte* bytes) {
  return reinterpret_cast<T*>(bytes);
}

/// The sweep comes by value, or every store would force the compiler to load its fields again.
template <class Visit>
HWY_INLINE void for_each_run(const Sweep sweep, const Visit& visit) {
  for (int64_t i = 0; i < sweep.outer.count; ++i) {
    const std::byte* from = sweep.from + i * sweep.outer.from_pitch;
    std::byte* to = sweep.to + i * sweep.outer.to_pitch;
    for (int64_t left = sweep.inner.count; left > 0; --left) {
      visit(from, to);
      from += sweep.inner.from_pitch;
      to += sweep.inner.to_pitch;
    }
  }
}

template <class Combiner>
bool sweep_elements(const Sweep& sweep) {
  constexpr int64_t kToSize = sizeof(typename Combiner::To);
  const int64_t from_pitch = sweep.lane_step * int64_t{sizeof(typename Combiner::From)};
  const int64_t length = sweep.length;
  const int64_t taps = sweep.taps;
  Combiner combiner(sweep);
  for_each_run(sweep, [&](const std::byte* from, std::byte* to) HWY_ATTR {
    for (int64_t i = 0; i < length; ++i) {
      combiner.store(combiner.combine(from + i * from_pitch, taps), to + i * kToSize);
    }
  });
  return combiner.is_exact();
}

/// The last vector of a run overlaps the one before it instead of passing the end.
template <class Combiner, int64_t kLaneStep, class Taps>
HWY_NOINLINE bool sweep_vectors(const Sweep& sweep, Taps taps) {
  constexpr int64_t kWidth = hn::MaxLanes(typename Combiner::Tag());
  constexpr int64_t kFromSize = sizeof(typename Combiner::From);
  constexpr int64_t kToSize = sizeof(typename Combiner::To);
  const int64_t last = sweep.length - kWidth;
  Combiner combiner(sweep);
  const auto vector = [&](const std::byte* from, std::byte* to, int64_t i)
      __attribute__((always_inline)) HWY_ATTR {
    from += i * kLaneStep * kFromSize;
    auto result = combiner.combine(from, taps);
    if constexpr (kLaneStep == 2) {
      result = combiner.even_lanes(result, combiner.combine(from + kWidth * kFromSize, taps));
    }
    combiner.store(result, to + i * kToSize);
  };
  if (last == 0) {
    for_each_run(sweep,
                 [&](const std::byte* from, std::byte* to) HWY_ATTR { vector(from, to, 0); });
  } else {
    for_each_run(sweep, [&](const std::byte* from, std::byte* to) HWY_ATTR {
      int64_t i = 0;
      do {
        vector(from, to, i);
      } while ((i += kWidth) < last);
      vector(from, to, last);
    });
  }
  return combiner.is_exact();
}

/// Unrolls the tap counts from kTaps down, and loops over any other.
template <class Combiner, int64_t kLaneStep, int64_t kTaps>
bool sweep_unrolled(const Sweep& sweep) {
  if constexpr (kTaps < 0) {
    return sweep_vectors<Combiner, kLaneStep>(sweep, sweep.taps);
  } else {
    return sweep.taps == kTaps ? sweep_vectors<Combiner, kLaneStep>(sweep, FixedTaps<kTaps>())
                               : sweep_unrolled<Combiner, kLaneStep, kTaps - 1>(sweep);
  }
}

template <class Combiner, int64_t kMostUnrolled, bool kIsLast>
bool sweep_by_vector(const Sweep& sweep) {
  if constexpr (kIsLast) {
    constexpr int64_t kMostHalved = std::min<int64_t>(kMostUnrolled, 3);
    if (sweep.lane_step == 2) return sweep_unrolled<Combiner, 2, kMostHalved>(sweep);
  }
  return sweep_unrolled<Combiner, 1, kMostUnrolled>(sweep);
}

/// `kMostUnrolled` is the largest tap count that gets code of its own.
template <template <class> class Combiner, class Lane, int64_t kMostUnrolled, bool kIsLast = false>
inline constexpr SweepFunctions kSweepFunctions{
    sweep_by_vector<Combiner<hn::ScalableTag<Lane>>, kMostUnrolled, kIsLast>,
    sweep_elements<Combiner<hn::CappedTag<Lane, 1>>>};

POOLKIT_SIMD_END
