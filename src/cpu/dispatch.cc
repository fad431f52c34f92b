#include "cpu/dispatch.h"

#include <atomic>
#include <cstdlib>
#include <string>

#include "core/fail.h"

namespace poolkit::cpu {
namespace {

// Asking the compiler instead of Highway leaves Highway header-only, with nothing to link or ship.
#ifdef __x86_64__
bool has_sse4() {
  __builtin_cpu_init();  // A plan may be made by a static initialiser.
  return __builtin_cpu_supports("sse4.2") && __builtin_cpu_supports("popcnt");
}

// F16C is needed too. Older compilers cannot ask for it, and every CPU with these has it.
[[maybe_unused]] bool has_avx2() {
  return has_sse4() && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
         __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
}

[[maybe_unused]] bool has_avx512() {
  return has_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
         __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw");
}
#endif

bool always() { return true; }

// Best first.
constexpr Target kTargets[] = {
#ifdef POOLKIT_HAS_AVX512
    {Simd::kAvx512, "avx512", has_avx512},
#endif
#ifdef POOLKIT_HAS_AVX2
    {Simd::kAvx2, "avx2", has_avx2},
#endif
#ifdef POOLKIT_HAS_SSE4
    {Simd::kSse4, "sse4", has_sse4},
#endif
#ifdef POOLKIT_HAS_NEON
    {Simd::kNeon, "neon", always},
#endif
    {Simd::kNone, "none", always},
};

std::atomic<const Target*> current{nullptr};

const Target& find_target(std::string_view name, std::string_view source) {
  std::string known;
  for (const Target& target : kTargets) {
    if (!target.is_runnable()) continue;
    if (target.name == name) return target;
    known.append(known.empty() ? "" : ", ").append(target.name);
  }
  fail(ErrorCode::kInvalidValue, source, " is \"", name, "\", but here must be one of ", known);
}

}  // namespace

std::vector<std::string_view> runnable_targets() {
  std::vector<std::string_view> names;
  for (const Target& target : kTargets) {
    if (target.is_runnable()) names.push_back(target.name);
  }
  return names;
}

const Target& current_target() {
  const Target* target = current;
  if (target != nullptr) return *target;
  const char* const setting = std::getenv("POOLKIT_SIMD");
  const bool is_set = setting != nullptr && *setting != '\0';
  current.compare_exchange_strong(
      target, &find_target(is_set ? setting : runnable_targets().front(), "POOLKIT_SIMD"));
  return *current;
}

void set_current_target(std::string_view name) {
  current = &find_target(name, "set_simd_target: name");
}

}  // namespace poolkit::cpu
