// Stride 2 along a row, with few shuffles. A vector is *zipped* if its even lanes hold the first
// half of some elements and its odd lanes the second. Lane-wise work does not mind, and making one
// takes only a blend.
#pragma once

#include "cpu/simd/target.h"

POOLKIT_SIMD_BEGIN

/// Whether ConcatEven and ConcatOdd are one instruction, so that zipping saves nothing.
inline constexpr bool kHasDeinterleave = HWY_TARGET != HWY_AVX2;

/// Turns two vectors of a row into its even and its odd cells, zipped, and back again.
HWY_INLINE void exchange_pairs(FloatVec& a, FloatVec& b) {
  const FloatVec evens = hn::OddEven(hn::DupEven(b), a);
  b = hn::OddEven(b, hn::DupOdd(a));
  a = evens;
}

HWY_INLINE FloatVec zipped(FloatVec v) {
  const Ints di;
  const IntVec pairs = hn::ShiftRight<1>(hn::Iota(di, 0));
  const IntVec lanes = hn::OddEven(hn::Add(pairs, hn::Set(di, kLanes / 2)), pairs);
  return hn::TableLookupLanes(v, hn::IndicesFromVec(Floats(), lanes));
}

template <class D>
HWY_INLINE hn::Vec<D> unzipped(D d, hn::Vec<D> v) {
  if constexpr (sizeof(hn::TFromD<D>) != 4) {  // Highway 1.0 has no lookup for narrower lanes.
    return hn::ConcatLowerLower(d, hn::ConcatOdd(d, v, v), hn::ConcatEven(d, v, v));
  } else {
    const hn::RebindToSigned<D> di;
    const auto twice = hn::Add(hn::Iota(di, 0), hn::Iota(di, 0));
    const auto last = hn::Set(di, hn::MaxLanes(D()) - 1);
    const auto lanes = hn::Sub(twice, hn::IfThenElseZero(hn::Gt(twice, last), last));
    return hn::TableLookupLanes(v, hn::IndicesFromVec(d, lanes));
  }
}

POOLKIT_SIMD_END
