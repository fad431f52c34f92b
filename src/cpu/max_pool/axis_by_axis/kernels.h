// The operators on top of pool.h.
#pragma once

#include "cpu/max_pool/axis_by_axis/pool.h"
#include "geometry/max_pool_problem.h"
#include "poolkit/plan.h"

namespace poolkit::cpu::POOLKIT_TARGET {

class AxisByAxis {
 public:
  static bool accepts(const MaxPoolProblem& problem) {
    return AxisByAxisPool::accepts(input_of(problem), problem.index_kind != IndexKind::kNone);
  }

  AxisByAxis(const MaxPoolProblem& problem, int slots, Arena& arena)
      : problem_(problem),
        pool_(input_of(problem), problem.index_kind != IndexKind::kNone, slots, arena) {}

  void run(const MaxPoolProblem::Data& data, const RunContext& context) const;

 private:
  const MaxPoolProblem& problem_;
  AxisByAxisPool pool_;
};

class AxisByAxisScatter {
 public:
  static bool accepts(const MaxPoolGradProblem& problem) {
    return AxisByAxisPool::accepts(input_of(problem), /*indexed=*/true);
  }

  AxisByAxisScatter(const MaxPoolGradProblem& problem, int slots, Arena& arena);

  void run(const MaxPoolGradProblem::Data& data, const RunContext& context) const;

 private:
  const MaxPoolGradProblem& problem_;
  AxisByAxisPool pool_;
  PerSlot<double> sums_;
};

}  // namespace poolkit::cpu::POOLKIT_TARGET
