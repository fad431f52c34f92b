// MaxPool3DGrad for the commonest windows, 2x2 or 2x2x2 that cover the input exactly once. A
// window's cells stay in registers from finding its maximum to writing their gradients, so memory
// is read and written in one even stream.
#pragma once

#include "core/arena.h"
#include "cpu/max_pool/tile.h"
#include "geometry/max_pool_problem.h"
#include "poolkit/plan.h"

namespace poolkit::cpu::POOLKIT_TARGET {

class HalvingGradient {
 public:
  static bool accepts(const MaxPoolGradProblem& problem);

  HalvingGradient(const MaxPoolGradProblem& problem, int slots, Arena& arena);

  /// Returns false if it may have met a NaN, which leaves the gradient wrong.
  bool run(const MaxPoolGradProblem::Data& data, const RunContext& context) const;

 private:
  const MaxPoolGradProblem& problem_;
  int slots_;
  Lanes lanes_;
};

}  // namespace poolkit::cpu::POOLKIT_TARGET
