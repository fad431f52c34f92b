// Integer helpers for sizes.
#pragma once

#include <cstdint>

#include "core/portable.h"

namespace poolkit {

/// For a >= 0 and b > 0.
POOLKIT_HD constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
POOLKIT_HD constexpr int64_t round_up(int64_t a, int64_t b) { return ceil_div(a, b) * b; }

/// Sums and products stick at this value instead of overflowing, so one comparison at the end of
/// a computation checks all of it. It is beyond any address space, and leaves headroom below 2^63.
inline constexpr int64_t kTooLarge = int64_t{1} << 60;

/// For a, b >= 0.
inline int64_t saturating_mul(int64_t a, int64_t b) {
  int64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) || product > kTooLarge ? kTooLarge : product;
}

/// For a and b in [0, kTooLarge].
inline int64_t saturating_add(int64_t a, int64_t b) {
  return a + b > kTooLarge ? kTooLarge : a + b;
}

}  // namespace poolkit
