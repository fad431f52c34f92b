#include "cuda/choose.h"
#include "cuda/roi/spread_upright.h"

namespace poolkit::cuda {

template <>
KernelChoice<RoiAlignBackwardProblem> choose(const RoiAlignBackwardProblem& problem) {
  return align_backward<SpreadUpright, UprightRegions>(problem);
}

}  // namespace poolkit::cuda
