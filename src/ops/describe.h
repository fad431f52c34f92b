// A problem's attributes in words, for the verbose log.
#pragma once

#include <string>

#include "geometry/max_pool_problem.h"
#include "geometry/roi_problem.h"

namespace poolkit::ops {

std::string describe(const Windows& windows);
std::string describe(const Regions& regions);
std::string describe(const Sampling& sampling);

template <class Problem>
std::string describe(const Problem& problem) {
  if constexpr (requires { problem.windows; }) {
    return describe(problem.windows);
  } else if constexpr (requires { problem.sampling; }) {
    return describe(problem.regions) + ' ' + describe(problem.sampling);
  } else {
    return describe(problem.regions);
  }
}

}  // namespace poolkit::ops
