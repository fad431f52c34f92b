// Runs trials on the GPU.
#pragma once

#include <functional>
#include <string_view>

#include "support/random.h"
#include "support/trial.h"

namespace poolkit::test {

/// Where a copy lies in device memory.
struct Placement {
  int64_t shift = 0;         ///< Elements past an aligned address.
  int64_t first_stride = 0;  ///< If set, replaces the stride of axis 0, which must be the largest.
};

/// Strides of axis 0 that put the second image just within, and just beyond, 32-bit offsets.
inline constexpr int64_t kNearStride = (int64_t{1} << 31) - (1 << 17);
inline constexpr int64_t kFarStride = int64_t{1} << 31;

/// Two orders of summation differ by some roundings.
inline constexpr double kReordering = 0x1p-19;

/// Places an operand, given its name in the plan.
using Placer = std::function<Placement(std::string_view operand)>;

/// Mostly aligned.
Placer at_random(Random& random);
/// Gives the operands of one name a first stride.
Placer spreading(std::string_view name, int64_t stride);

/// Each of gpu::kWays, on fresh results and a misaligned workspace of the exact size. Operands are
/// copied, gaps included, into allocations that end where they do.
Hardware on_gpu(const Placer& place = nullptr);

}  // namespace poolkit::test
