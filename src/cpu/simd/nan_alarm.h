// Notices NaN at no cost to a loop. The hardware's maximum loses a NaN, but raises the processor's
// invalid-operation flag, which stays up until it is cleared.
#pragma once

#include <functional>

#include "cpu/simd/target.h"
#include "poolkit/executor.h"

POOLKIT_SIMD_BEGIN

/// A maximum and a minimum that raise the alarm. On Arm only comparisons do.
template <class V>
HWY_INLINE V watched_max(V a, V b) {
  if constexpr (HWY_ARCH_X86 || !hwy::IsFloat<hn::TFromV<V>>()) return hn::Max(a, b);
  return hn::IfThenElse(hn::Gt(b, a), b, a);
}
template <class V>
HWY_INLINE V watched_min(V a, V b) {
  if constexpr (HWY_ARCH_X86 || !hwy::IsFloat<hn::TFromV<V>>()) return hn::Min(a, b);
  return hn::IfThenElse(hn::Gt(a, b), b, a);
}

/// False under emulators that keep no flags, such as Valgrind.
bool has_nan_alarm();

/// Whether `job` raises the alarm, on this thread or on those of the executor that it is given.
/// Other invalid operations raise it too. A flag that was already up does not count, and stays up.
bool raises_nan_alarm(const Executor& executor, const std::function<void(const Executor&)>& job);

POOLKIT_SIMD_END
