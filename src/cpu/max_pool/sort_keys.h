// Integers that sort as their halves do, with every NaN on top, so that an integer maximum serves.
#pragma once

#include <cstdint>
#include <limits>

#include "cpu/simd/hints.h"
#include "cpu/simd/target.h"
#include "poolkit/tensor.h"

POOLKIT_SIMD_BEGIN

/// Flipping the magnitude of negative numbers leaves only the negative NaNs out of place, below
/// -inf; the subtraction that takes -inf to the lowest integer wraps them round.
template <class D>
class SortKeys {
  using Lane = hn::TFromD<D>;
  using Vec = hn::Vec<D>;

 public:
  explicit SortKeys(DType dtype)
      : nan_count_(hn::Set(D(), dtype == DType::kFloat16 ? 0x3FF : 0x7F)) {}

  HWY_INLINE Vec key_of(Vec bits) const {
    return hn::Sub(flip_negatives(in_register(bits)), nan_count_);
  }
  HWY_INLINE Vec bits_of(Vec key) const { return flip_negatives(hn::Add(key, nan_count_)); }

 private:
  static HWY_INLINE Vec flip_negatives(Vec bits) {
    const Vec magnitude = hn::Set(D(), std::numeric_limits<Lane>::max());
    return hn::Xor(bits, hn::And(hn::BroadcastSignBit(bits), magnitude));
  }

  Vec nan_count_;
};

POOLKIT_SIMD_END
