// The pairwise average of whole planes, which it reads once and in the order of memory.
#pragma once

#include "core/arena.h"
#include "geometry/avg_pool_problem.h"
#include "poolkit/plan.h"

namespace poolkit::cpu::POOLKIT_TARGET {

class PlaneSums {
 public:
  static bool accepts(const AvgPoolProblem& problem);

  PlaneSums(const AvgPoolProblem& problem, int slots, Arena& arena);

  void run(const AvgPoolProblem::Data& data, const RunContext& context) const;

 private:
  const AvgPoolProblem& problem_;
  int slots_;
  PerSlot<float> scratch_;
};

}  // namespace poolkit::cpu::POOLKIT_TARGET
