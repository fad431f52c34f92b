// The commonest windows: 2x2 or 2x2x2, covering the input exactly once. A window's cells stay in
// registers from finding its maximum to writing their gradients, so memory is read and written in
// one even stream. It loses a NaN, so it serves under nan_fallback.h.
#pragma once

#include "core/arena.h"
#include "cpu/window/tile.h"
#include "geometry/max_pool_problem.h"
#include "poolkit/plan.h"

namespace poolkit::cpu::POOLKIT_TARGET {

/// For the values of a MaxPoolProblem, or for a MaxPoolGradProblem.
template <class Problem>
class Halving {
 public:
  static bool accepts(const Problem& problem);

  Halving(const Problem& problem, int slots, Arena& arena);

  void run(const typename Problem::Data& data, const RunContext& context) const;

 private:
  const Problem& problem_;
  int slots_;
};

}  // namespace poolkit::cpu::POOLKIT_TARGET
