// The CUDA back end as the planners see it. It never declines: what the tuned variant of a kernel
// cannot serve goes to its general one. No toolkit header is needed here.
#pragma once

#include "core/kernel.h"
#include "geometry/max_pool_problem.h"
#include "geometry/roi_problem.h"

namespace poolkit::cuda {

Kernel<RoiAlignProblem> choose(const RoiAlignProblem& problem);
Kernel<RoiAlignBackwardProblem> choose(const RoiAlignBackwardProblem& problem);
Kernel<RoiPoolProblem> choose(const RoiPoolProblem& problem);
Kernel<RoiPoolBackwardProblem> choose(const RoiPoolBackwardProblem& problem);
Kernel<MaxPoolProblem> choose(const MaxPoolProblem& problem);
Kernel<MaxPoolBackwardProblem> choose(const MaxPoolBackwardProblem& problem);
Kernel<MaxPoolGradProblem> choose(const MaxPoolGradProblem& problem);

}  // namespace poolkit::cuda
