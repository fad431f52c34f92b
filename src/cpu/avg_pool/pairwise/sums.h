// Pairwise sums, in the order of geometry/avg_pool_problem.h.
#pragma once

#include <bit>
#include <cstdint>

#include "cpu/simd/target.h"

POOLKIT_SIMD_BEGIN

constexpr int64_t first_half(int64_t terms) {
  return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(terms - 1)));
}

/// Sums the next kTerms that `next` gives.
template <int64_t kTerms, class Next>
HWY_INLINE auto tree(const Next& next) {
  if constexpr (kTerms == 1) {
    return next();
  } else {
    const auto earlier = tree<first_half(kTerms)>(next);
    return hn::Add(earlier, tree<kTerms - first_half(kTerms)>(next));
  }
}

/// The sums of neighbouring pairs, out of two vectors.
HWY_INLINE FloatVec pair_up(FloatVec lower, FloatVec upper) {
  return hn::Add(hn::ConcatEven(Floats(), upper, lower), hn::ConcatOdd(Floats(), upper, lower));
}

/// Each lane gets the sum of `width` neighbouring terms, where that is a power of two. Zeros after
/// the last term leave the order as it is. A vector may be read at any term.
FloatVec partial_sums(const float* first, int64_t terms, int64_t width);

/// The floats of scratch that sum_lines() needs for so many terms.
int64_t pairwise_scratch(int64_t terms);

/// Equally spaced lines of floats.
struct Summands {
  const float* first;
  int64_t pitch, length;
  /// Bytes to prefetch ahead of them, or 0.
  int64_t look_ahead = 0;
};

/// The same sum several times over, with the floats from one time to the next.
struct Repeats {
  int64_t count = 1, from_pitch = 0, to_pitch = 0;
};

/// Sums so many of the lines, element by element. Nothing beyond them or the sums is touched.
void sum_lines(const Summands& whole, int64_t terms, Repeats repeats, float* sums, float* scratch);

/// Sums of neighbouring floats. A vector may be read at any of them.
void sum_runs(const float* first, int64_t terms, Repeats repeats, float* sums);

POOLKIT_SIMD_END
