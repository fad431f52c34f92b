// The single launches from which the max pooling operators are put together.
#pragma once

#include "geometry/max_pool_problem.h"

namespace poolkit::cuda {

const char* pass_name(const MaxPoolProblem& problem);
/// `data.out` may be null, for the indices alone.
void launch_pass(const MaxPoolProblem& problem, const MaxPoolProblem::Data& data, void* stream);

const char* pass_name(const MaxPoolBackwardProblem& problem);
void launch_pass(const MaxPoolBackwardProblem& problem, const MaxPoolBackwardProblem::Data& data,
                 void* stream);

}  // namespace poolkit::cuda
