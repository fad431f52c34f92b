// Hints to the compiler and the cache. They never change a result.
#pragma once

#include <cstdint>

#include "cpu/simd/target.h"

#define POOLKIT_INLINE_LAMBDA __attribute__((always_inline)) HWY_ATTR

POOLKIT_SIMD_BEGIN

inline constexpr int64_t kLineBytes = 64;
inline constexpr int64_t kVectorBytes = sizeof(FloatVec);
inline constexpr int kRegisters = HWY_ARCH_X86 && kLanes < 16 ? 16 : 32;

/// Pins a loaded vector to a register. Otherwise GCC folds the load into each instruction that uses
/// it, and a loop that is bound by loads does them twice.
template <class Vec>
HWY_INLINE Vec in_register(Vec vector) {
#if HWY_ARCH_X86 && HWY_COMPILER_GCC_ACTUAL
  asm("" : "+v"(vector.raw));
#endif
  return vector;
}

/// The same for an address. Otherwise GCC keeps one for each vector after it, and spills them.
template <class T>
HWY_INLINE T* in_register(T* address) {
  asm("" : "+r"(address));
  return address;
}

/// sum + term with the same bits, from the multipliers where those are units of their own. `one`
/// must come from in_register(), or the compiler turns this back into an addition.
HWY_INLINE FloatVec add_by_multiplier(FloatVec sum, FloatVec term, FloatVec one) {
  return HWY_NATIVE_FMA ? hn::MulAdd(term, one, sum) : hn::Add(sum, term);
}

/// An address that a loop steps by a register, with no scaled copy of that beside it.
template <class T>
HWY_INLINE T* bytes_after(T* address, int64_t bytes) {
  return in_register(reinterpret_cast<T*>(reinterpret_cast<uintptr_t>(address) + bytes));
}

/// The line `bytes` after `base`, which need not be part of anything.
HWY_INLINE void prefetch(const void* base, int64_t bytes) {
  hwy::Prefetch(reinterpret_cast<const char*>(reinterpret_cast<uintptr_t>(base) + bytes));
}

/// Goes with each store of a stream, since Skylake fetches nothing ahead of stores of whole aligned
/// lines. Where a loop is bound by its loads, as a sweep or a planar slide is, it costs too much.
HWY_INLINE void prefetch_output(const void* to) { prefetch(to, 1024); }

POOLKIT_SIMD_END
