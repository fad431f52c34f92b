// The single launches from which the max pooling operators are put together.
#pragma once

#include "cuda/choose.h"
#include "geometry/max_pool_problem.h"

namespace poolkit::cuda {

const char* pass_name(const MaxPoolProblem& problem);
/// `data.out` may be null, for the indices alone.
void launch_pass(const MaxPoolProblem& problem, const MaxPoolProblem::Data& data, void* stream);

/// MaxPool3DGrad ends with this kernel.
template <>
KernelChoice<MaxPoolBackwardProblem> choose(const MaxPoolBackwardProblem& problem);

}  // namespace poolkit::cuda
