// What this build contains and what it has chosen for this machine.
#pragma once

#include <string_view>
#include <vector>

#include "poolkit/export.h"

namespace poolkit {

POOLKIT_API std::string_view version();

/// The SIMD targets that are built in and that this CPU can run, best first: some of "avx512",
/// "avx2", "sse4" and "neon", and last "none", which stands for the scalar reference.
POOLKIT_API std::vector<std::string_view> simd_targets();

/// The target that new plans use: the best, unless POOLKIT_SIMD or set_simd_target() names another.
POOLKIT_API std::string_view simd_target();

/// Chooses one of simd_targets() for the whole process. Existing plans keep their kernels.
POOLKIT_API void set_simd_target(std::string_view name);

/// Whether the CUDA kernels are built in. It does not look for a GPU.
POOLKIT_API bool has_cuda();

}  // namespace poolkit
