// The entry point of the CUDA kernels. No toolkit header is needed here.
#pragma once

#include "core/kernel.h"

namespace poolkit::cuda {

/// Each operator's folder specialises this, and never declines: what the tuned variant of a kernel
/// cannot serve goes to its general one.
template <class Problem>
KernelChoice<Problem> choose(const Problem& problem);

/// False in a build without CUDA, which links absent.cc in place of the rest of this folder.
bool is_built();

}  // namespace poolkit::cuda
