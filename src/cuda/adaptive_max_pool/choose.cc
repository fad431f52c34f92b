// Its gradient is a ScatterProblem.
#include "cuda/choose.h"

#include "cuda/window/span_maxima.h"

namespace poolkit::cuda {

template <>
KernelChoice<AdaptiveMaxPoolProblem> choose(const AdaptiveMaxPoolProblem& problem) {
  return span_maxima(problem);
}

}  // namespace poolkit::cuda
