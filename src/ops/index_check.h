// Checks a caller's indices before a backward pass scatters through them.
#pragma once

#include <cstdint>
#include <string_view>

#include "ops/checker.h"
#include "poolkit/executor.h"

namespace poolkit::ops {

/// Refuses an index outside [-1, count), naming its position.
void check_indices(const Checker& check, std::string_view name, const ConstTensorView& indices,
                   int64_t count, const Executor& executor);

}  // namespace poolkit::ops
