// The maxima of whole planar planes, which it reads in the order of memory.
#pragma once

#include "core/arena.h"
#include "geometry/max_pool_problem.h"
#include "poolkit/plan.h"

namespace poolkit::cpu::POOLKIT_TARGET {

class GlobalMaximum {
 public:
  static bool accepts(const MaxPoolProblem& problem);

  GlobalMaximum(const MaxPoolProblem& problem, int slots, Arena& arena);

  void run(const MaxPoolProblem::Data& data, const RunContext& context) const;

 private:
  const MaxPoolProblem& problem_;
  int slots_;
};

}  // namespace poolkit::cpu::POOLKIT_TARGET
