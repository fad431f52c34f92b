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

/// Sums so many of the lines, element by element. Nothing beyond them or the sums is touched.
void sum_lines(const Summands& whole, int64_t terms, float* sums, float* scratch);

/// The sum of neighbouring floats. A vector may be read at any of them.
float sum_run(const float* first, int64_t terms);

POOLKIT_SIMD_END
