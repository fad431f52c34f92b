#include "cuda/choose.h"
#include "cuda/roi/spread_upright.h"

namespace poolkit::cuda {

template <>
KernelChoice<RoiAlign3dBackwardProblem> choose(const RoiAlign3dBackwardProblem& problem) {
  return align_backward<SpreadUpright, VolumeRegions>(problem);
}

}  // namespace poolkit::cuda
