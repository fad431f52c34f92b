// ROIAlign on a volume.
#include "cpu/choose.h"
#include "cpu/roi_align/listed/box_by_box.h"

POOLKIT_SIMD_BEGIN

template <>
KernelChoice<RoiAlign3dProblem> choose(const RoiAlign3dProblem& problem) {
  if (problem.regions.dtype == DType::kFloat64) return {};
  return kernel_of<BoxByBox<RoiAlign3dProblem, 3>, RoiAlign3dProblem>(
      POOLKIT_KERNEL_NAME("box_by_box"));
}

POOLKIT_SIMD_END
