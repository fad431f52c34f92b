#include "cpu/choose.h"
#include "cpu/simd/target.h"
#include "geometry/roi_problem.h"

POOLKIT_SIMD_BEGIN

template <>
KernelChoice<RoiAlign3dBackwardProblem> choose(const RoiAlign3dBackwardProblem& /*problem*/) {
  return {};
}

POOLKIT_SIMD_END
