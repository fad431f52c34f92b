// The maxima of spans, with their plane indices. A team of threads can share a large span.
#pragma once

#include "core/kernel.h"
#include "geometry/adaptive_max_pool_problem.h"
#include "geometry/max_pool_problem.h"

namespace poolkit::cuda {

/// For an AdaptiveMaxPoolProblem, or a MaxPoolProblem that wants teams.
template <class Problem>
Kernel<Problem> span_maxima(const Problem& problem);

/// Whether the windows are large, and too few or too far apart for a thread each.
bool wants_teams(const MaxPoolProblem& problem);

}  // namespace poolkit::cuda
