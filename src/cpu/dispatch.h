// Run-time choice of a SIMD target. The build compiles the kernels once per target, each copy in a
// namespace of its own; a plan asks the current target once and keeps the kernel it gets.
#pragma once

#include <string_view>
#include <tuple>
#include <vector>

#include "core/kernel.h"
#include "geometry/max_pool_problem.h"
#include "geometry/roi_problem.h"

namespace poolkit::cpu {

template <class Problem>
using Chooser = KernelChoice<Problem> (*)(const Problem&);

/// All that a target's copy of the kernels exports.
using Choosers =
    std::tuple<Chooser<RoiAlignProblem>, Chooser<RoiAlignBackwardProblem>, Chooser<RoiPoolProblem>,
               Chooser<RoiPoolBackwardProblem>, Chooser<MaxPoolProblem>,
               Chooser<MaxPoolBackwardProblem>, Chooser<MaxPoolGradProblem>>;

struct Target {
  std::string_view name;
  bool (*is_runnable)();
  const Choosers* choosers;  ///< Null for "none", which declines everything.
};

std::vector<std::string_view> runnable_targets();
const Target& current_target();
void set_current_target(std::string_view name);

template <class Problem>
KernelChoice<Problem> choose(const Problem& problem) {
  const Choosers* const choosers = current_target().choosers;
  return choosers != nullptr ? std::get<Chooser<Problem>>(*choosers)(problem) : std::nullopt;
}

}  // namespace poolkit::cpu
