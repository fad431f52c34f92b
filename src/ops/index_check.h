// Checks a caller's indices before a kernel scatters through them.
#pragma once

#include <string_view>

#include "geometry/range.h"
#include "ops/checker.h"
#include "poolkit/executor.h"

namespace poolkit::ops {

/// Refuses an index outside `legal`, naming its position.
void check_indices(const Checker& check, std::string_view name, const ConstTensorView& indices,
                   Range legal, const Executor& executor);

}  // namespace poolkit::ops
