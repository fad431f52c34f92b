// Run-time choice of a SIMD target. The build compiles the kernels once per target, each copy in a
// namespace of its own; a plan asks the current target once and keeps the kernel it gets.
#pragma once

#include <string_view>
#include <vector>

#include "geometry/choosers.h"

namespace poolkit::cpu {

struct Target {
  std::string_view name;
  bool (*is_runnable)();
  const Choosers* choosers;  ///< Null for "none", which declines everything.
};

std::vector<std::string_view> runnable_targets();
const Target& current_target();
void set_current_target(std::string_view name);

}  // namespace poolkit::cpu
