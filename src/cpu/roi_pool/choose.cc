#include "cpu/choosers.h"

namespace poolkit::cpu::POOLKIT_TARGET {
KernelChoice<RoiPoolProblem> choose(const RoiPoolProblem& /*problem*/) { return {}; }
KernelChoice<RoiPoolBackwardProblem> choose(const RoiPoolBackwardProblem& /*problem*/) {
  return {};
}
}  // namespace poolkit::cpu::POOLKIT_TARGET
