// Notices NaN at no cost to a loop. The hardware's maximum loses a NaN, but raises the processor's
// invalid-operation flag, which stays up until it is cleared.
#pragma once

#include <limits>

#include "core/standard_arithmetic.h"
#include "cpu/simd/target.h"

POOLKIT_SIMD_BEGIN

/// A maximum and a minimum that raise the alarm, and then give `b`. On Arm only comparisons do.
template <class V>
HWY_INLINE V watched_max(V a, V b) {
  if constexpr (HWY_ARCH_X86 || !hwy::IsFloat<hn::TFromV<V>>()) return hn::Max(a, b);
  return hn::IfThenElse(hn::Gt(a, b), a, b);
}
template <class V>
HWY_INLINE V watched_min(V a, V b) {
  if constexpr (HWY_ARCH_X86 || !hwy::IsFloat<hn::TFromV<V>>()) return hn::Min(a, b);
  return hn::IfThenElse(hn::Gt(b, a), a, b);
}

/// Whether `job` raises the alarm, on this thread or in its parallel_for(). Other invalid
/// operations raise it too.
template <class Job>
bool raises_nan_alarm(const Job& job) {
  const StandardArithmetic fresh_flags;
  job();
  return StandardArithmetic::met_invalid();
}

/// False under emulators that keep no flags, such as Valgrind.
inline bool has_nan_alarm() {
  static const bool works = raises_nan_alarm([]() HWY_ATTR {
    static volatile float cell = std::numeric_limits<float>::quiet_NaN();
    cell = hn::GetLane(watched_max(hn::Zero(Floats()), hn::Set(Floats(), cell)));
  });
  return works;
}

POOLKIT_SIMD_END
