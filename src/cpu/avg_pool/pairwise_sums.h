// Pairwise sums, in the order of geometry/avg_pool_problem.h.
#pragma once

#include <cstdint>

#include "cpu/simd/target.h"

POOLKIT_SIMD_BEGIN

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

/// The same where the lines overlap, in about log2(terms) passes. It uses them up.
void slide_sums(float* first, int64_t pitch, int64_t length, int64_t terms, float* sums);

/// Sums of neighbouring floats. A vector may be read at any of them.
void sum_runs(const float* first, int64_t terms, Repeats repeats, float* sums);

POOLKIT_SIMD_END
