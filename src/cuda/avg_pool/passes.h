// Cuts a large average, or its gradient, into passes that each sum along one axis.
//
// A pairwise sum is a perfect tree over its terms followed by zeros. So a span may be cut into
// parts whose length is any power of two, and a further pass over the sums of the parts has the
// same bits.
#pragma once

#include <vector>

#include "cuda/window/span_shape.h"
#include "geometry/avg_pool_problem.h"

namespace poolkit::cuda {

/// The terms that a thread loads and adds at once.
inline constexpr int kLeaf = 8;

struct Pass {
  Axis axis;
  Layout from, to;  ///< In between passes, dense and of the wide type.
  /// In a further pass, the terms of each sum, which follow one another. Otherwise 0, and the spans
  /// are the problem's.
  int64_t regular_terms;
  int64_t step;  ///< Between the cells of a span.
  int64_t part_length, parts;
};

std::vector<Pass> plan_passes(const AvgPoolProblem& problem);

}  // namespace poolkit::cuda
