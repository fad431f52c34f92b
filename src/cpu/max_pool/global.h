// The maxima of whole planes, planar or channels-last, which it reads in the order of memory.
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
  void run_planes(const MaxPoolProblem::Data& data, const RunContext& context) const;
  void run_pixels(const MaxPoolProblem::Data& data, const RunContext& context) const;

  const MaxPoolProblem& problem_;
  int slots_;
};

}  // namespace poolkit::cpu::POOLKIT_TARGET
