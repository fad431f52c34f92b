// Global pooling of planes that lie whole in memory, where the other kernels would transpose them
// through scratch: the average of a small plane, and the gradient of any.
#pragma once

#include "core/arena.h"
#include "geometry/avg_pool_problem.h"
#include "poolkit/plan.h"

namespace poolkit::cpu::POOLKIT_TARGET {

class GlobalAverage {
 public:
  static bool accepts(const AvgPoolProblem& problem);

  GlobalAverage(const AvgPoolProblem& problem, int slots, Arena& arena);

  void run(const AvgPoolProblem::Data& data, const RunContext& context) const;

 private:
  const AvgPoolProblem& problem_;
  int slots_;
};

}  // namespace poolkit::cpu::POOLKIT_TARGET
