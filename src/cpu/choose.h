// The entry point of one target's kernels.
#pragma once

#include "core/kernel.h"

/// A kernel's name as plans report it.
#define POOLKIT_KERNEL_NAME(name) POOLKIT_TARGET_NAME "/" name

namespace poolkit::cpu::POOLKIT_TARGET {

/// Each operator's folder specialises this. Declining leaves the problem to the reference.
template <class Problem>
KernelChoice<Problem> choose(const Problem& problem);

}  // namespace poolkit::cpu::POOLKIT_TARGET
