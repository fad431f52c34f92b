// The gradient of a maximum over any windows or bins, as a gather: a thread takes one cell of a
// pack of channels, and adds up the windows that chose it in scan order. So the sums have the CPU's
// bits.
#pragma once

#include "core/kernel.h"

namespace poolkit::cuda {

/// For a MaxPoolBackwardProblem, or the ScatterProblem that is adaptive max pooling's gradient.
template <class Problem>
Kernel<Problem> chosen_sums(const Problem& problem);

}  // namespace poolkit::cuda
