// The gradient of ROIAlign on a map or a pyramid.
#include "cpu/roi_align/two_pass.h"

POOLKIT_SIMD_BEGIN

template <>
KernelChoice<RoiAlignBackwardProblem> choose(const RoiAlignBackwardProblem& problem) {
  return two_pass(problem);
}

POOLKIT_SIMD_END
