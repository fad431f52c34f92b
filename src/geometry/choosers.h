// All that a back end exports: for each problem, the function that picks its kernel.
#pragma once

#include "core/kernel.h"
#include "geometry/problems.h"

namespace poolkit {

template <class Problem>
struct Chooser {
  KernelChoice<Problem> (*choose)(const Problem&);
};

template <class... Problems>
struct ChoosersOf : Chooser<Problems>... {
  template <class Problem>
  KernelChoice<Problem> choose(const Problem& problem) const {
    return Chooser<Problem>::choose(problem);
  }
};

using Choosers = EveryProblem<ChoosersOf>;

}  // namespace poolkit
