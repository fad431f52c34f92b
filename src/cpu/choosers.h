// The entry points of one target's kernels. Each goes down a short list and returns the first
// kernel that accepts the problem, or none, which leaves it to the reference.
#pragma once

#include "core/kernel.h"
#include "geometry/max_pool_problem.h"
#include "geometry/roi_problem.h"

/// A kernel's name as plans report it.
#define POOLKIT_KERNEL_NAME(name) POOLKIT_TARGET_NAME "/" name

namespace poolkit::cpu::POOLKIT_TARGET {

KernelChoice<RoiAlignProblem> choose(const RoiAlignProblem& problem);
KernelChoice<RoiAlignBackwardProblem> choose(const RoiAlignBackwardProblem& problem);
KernelChoice<RoiPoolProblem> choose(const RoiPoolProblem& problem);
KernelChoice<RoiPoolBackwardProblem> choose(const RoiPoolBackwardProblem& problem);
KernelChoice<MaxPoolProblem> choose(const MaxPoolProblem& problem);
KernelChoice<MaxPoolBackwardProblem> choose(const MaxPoolBackwardProblem& problem);
KernelChoice<MaxPoolGradProblem> choose(const MaxPoolGradProblem& problem);

}  // namespace poolkit::cpu::POOLKIT_TARGET
