// The problems that have no CUDA kernel. Their plans are refused for a GPU.
#include "cuda/choose.h"
#include "geometry/roi_problem.h"

#define POOLKIT_HOST_ONLY(Problem)                           \
  template <>                                                \
  KernelChoice<Problem> choose(const Problem& /*problem*/) { \
    return {};                                               \
  }

namespace poolkit::cuda {

POOLKIT_HOST_ONLY(RoiAlignRotatedProblem)
POOLKIT_HOST_ONLY(RoiAlignRotatedBackwardProblem)
POOLKIT_HOST_ONLY(RoiAlign3dProblem)
POOLKIT_HOST_ONLY(RoiAlign3dBackwardProblem)

}  // namespace poolkit::cuda
