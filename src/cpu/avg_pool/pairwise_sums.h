// Pairwise sums, in the order of geometry/avg_pool_problem.h.
#pragma once

#include <cstdint>

#include "cpu/simd/target.h"

POOLKIT_SIMD_BEGIN

/// The floats of scratch that sum_lines() needs for so many terms.
int64_t pairwise_scratch(int64_t terms);

/// sums[i] = first[i] + first[i + pitch] + ... for i < length. Nothing beyond those is touched.
void sum_lines(const float* first, int64_t pitch, int64_t terms, int64_t length, float* sums,
               float* scratch);

/// The sum of neighbouring floats. A vector may be read at any of them.
float sum_run(const float* first, int64_t terms);

POOLKIT_SIMD_END
