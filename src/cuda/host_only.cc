// The problems that have no CUDA kernel. Their plans are refused for a GPU.
#include "cuda/choose.h"
#include "geometry/adaptive_max_pool_problem.h"
#include "geometry/avg_pool_problem.h"
#include "geometry/roi_problem.h"
#include "geometry/scatter_problem.h"

#define POOLKIT_HOST_ONLY(Problem)                           \
  template <>                                                \
  KernelChoice<Problem> choose(const Problem& /*problem*/) { \
    return {};                                               \
  }

namespace poolkit::cuda {

POOLKIT_HOST_ONLY(AvgPoolProblem)
POOLKIT_HOST_ONLY(AdaptiveMaxPoolProblem)
POOLKIT_HOST_ONLY(ScatterProblem)
POOLKIT_HOST_ONLY(GatherProblem)
POOLKIT_HOST_ONLY(RoiAlignRotatedProblem)
POOLKIT_HOST_ONLY(RoiAlignRotatedBackwardProblem)
POOLKIT_HOST_ONLY(RoiAlign3dProblem)
POOLKIT_HOST_ONLY(RoiAlign3dBackwardProblem)

}  // namespace poolkit::cuda
