// Run-time choice of a SIMD target. The build compiles the kernels once per target, each copy in a
// namespace of its own; a plan asks the current target once and keeps the kernel it gets.
#pragma once

#include <string_view>
#include <vector>

#include "core/kernel.h"

namespace poolkit::cpu {

enum class Simd { kAvx512, kAvx2, kSse4, kNeon, kNone };

struct Target {
  Simd simd;
  std::string_view name;
  bool (*is_runnable)();
};

std::vector<std::string_view> runnable_targets();
const Target& current_target();
void set_current_target(std::string_view name);

// Each is cpu/choose.h as its target compiles it, or else comes from absent.cc.
// clang-format off
namespace avx512 { template <class Problem> KernelChoice<Problem> choose(const Problem& problem); }
namespace avx2 { template <class Problem> KernelChoice<Problem> choose(const Problem& problem); }
namespace sse4 { template <class Problem> KernelChoice<Problem> choose(const Problem& problem); }
namespace neon { template <class Problem> KernelChoice<Problem> choose(const Problem& problem); }
// clang-format on

/// Names the kernels of this problem alone, so a program links no others.
template <class Problem>
KernelChoice<Problem> choose(const Problem& problem) {
  switch (current_target().simd) {
    case Simd::kAvx512: return avx512::choose(problem);
    case Simd::kAvx2: return avx2::choose(problem);
    case Simd::kSse4: return sse4::choose(problem);
    case Simd::kNeon: return neon::choose(problem);
    case Simd::kNone: break;
  }
  return {};
}

}  // namespace poolkit::cpu
