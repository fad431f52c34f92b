// The one list of problems. A problem is an operator's call as kernels receive it: a plain,
// validated struct, with a nested Data that holds nothing but the addresses of its tensors.
//
// Only the stand-ins for absent back ends use the list. A table of every problem's kernels would
// link them all into any program.
#pragma once

#include "core/kernel.h"
#include "geometry/adaptive_max_pool_problem.h"
#include "geometry/avg_pool_problem.h"
#include "geometry/max_pool_problem.h"
#include "geometry/roi_problem.h"
#include "geometry/scatter_problem.h"

#define POOLKIT_FOR_EACH_PROBLEM(APPLY) \
  APPLY(RoiAlignProblem)                \
  APPLY(RoiAlignBackwardProblem)        \
  APPLY(RoiAlignRotatedProblem)         \
  APPLY(RoiAlignRotatedBackwardProblem) \
  APPLY(RoiAlign3dProblem)              \
  APPLY(RoiAlign3dBackwardProblem)      \
  APPLY(RoiPoolProblem)                 \
  APPLY(RoiPoolBackwardProblem)         \
  APPLY(MaxPoolProblem)                 \
  APPLY(MaxPoolBackwardProblem)         \
  APPLY(MaxPoolGradProblem)             \
  APPLY(AvgPoolProblem)                 \
  APPLY(AdaptiveMaxPoolProblem)         \
  APPLY(ScatterProblem)                 \
  APPLY(GatherProblem)

/// Specialises a back end's `choose` to offer no kernel.
#define POOLKIT_DECLINE(Problem)                             \
  template <>                                                \
  KernelChoice<Problem> choose(const Problem& /*problem*/) { \
    return {};                                               \
  }
