#include "cpu/choosers.h"

namespace poolkit::cpu::POOLKIT_TARGET {
KernelChoice<MaxPoolProblem> choose(const MaxPoolProblem& /*problem*/) { return {}; }
KernelChoice<MaxPoolBackwardProblem> choose(const MaxPoolBackwardProblem& /*problem*/) {
  return {};
}
KernelChoice<MaxPoolGradProblem> choose(const MaxPoolGradProblem& /*problem*/) { return {}; }
}  // namespace poolkit::cpu::POOLKIT_TARGET
