#include "cpu/choose.h"
#include "cpu/simd/target.h"
#include "geometry/roi_problem.h"

POOLKIT_SIMD_BEGIN

template <>
KernelChoice<RoiAlignRotatedBackwardProblem> choose(
    const RoiAlignRotatedBackwardProblem& /*problem*/) {
  return {};
}

POOLKIT_SIMD_END
