// The definition of each operator, as plain loops on one thread. It accepts every type, stride and
// alignment, and so also serves whatever the tuned kernels decline. It is not meant to be fast, and
// it allocates its own accumulators instead of taking a workspace.
#pragma once

#include "geometry/max_pool_problem.h"
#include "geometry/roi_problem.h"

namespace poolkit::reference {

void run(const RoiAlignProblem& problem, const RoiAlignProblem::Data& data);
void run(const RoiAlignBackwardProblem& problem, const RoiAlignBackwardProblem::Data& data);
void run(const RoiPoolProblem& problem, const RoiPoolProblem::Data& data);
void run(const RoiPoolBackwardProblem& problem, const RoiPoolBackwardProblem::Data& data);
void run(const MaxPoolProblem& problem, const MaxPoolProblem::Data& data);
void run(const MaxPoolBackwardProblem& problem, const MaxPoolBackwardProblem::Data& data);
void run(const MaxPoolGradProblem& problem, const MaxPoolGradProblem::Data& data);

}  // namespace poolkit::reference
