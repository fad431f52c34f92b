// The entry point of the CUDA kernels. No toolkit header is needed here.
#pragma once

#include "geometry/choosers.h"

namespace poolkit::cuda {

/// Each operator's folder specialises this, and never declines: what the tuned variant of a kernel
/// cannot serve goes to its general one. host_only.cc has the operators without a folder.
template <class Problem>
KernelChoice<Problem> choose(const Problem& problem);

/// Null in a build without CUDA, which links absent.cc in place of choosers.cc.
const Choosers* choosers();

}  // namespace poolkit::cuda
