// Stands in for the back end in a build without CUDA.
#include "cuda/choose.h"
#include "geometry/problems.h"

namespace poolkit::cuda {

bool is_built() { return false; }

POOLKIT_FOR_EACH_PROBLEM(POOLKIT_DECLINE)

}  // namespace poolkit::cuda
