#include "cpu/choosers.h"

namespace poolkit::cpu::POOLKIT_TARGET {
KernelChoice<RoiAlignProblem> choose(const RoiAlignProblem& /*problem*/) { return {}; }
KernelChoice<RoiAlignBackwardProblem> choose(const RoiAlignBackwardProblem& /*problem*/) {
  return {};
}
}  // namespace poolkit::cpu::POOLKIT_TARGET
