// The gradient of ROIAlign on a volume.
#include "cpu/roi_align/two_pass.h"

POOLKIT_SIMD_BEGIN

template <>
KernelChoice<RoiAlign3dBackwardProblem> choose(const RoiAlign3dBackwardProblem& problem) {
  return two_pass(problem);
}

POOLKIT_SIMD_END
