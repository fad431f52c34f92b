// geometry/maximum.h, lane by lane. Highway's Max treats NaN differently on each target, so it
// serves only data that is known to hold none.
#pragma once

#include "cpu/simd/target.h"

POOLKIT_SIMD_BEGIN

/// Where `value`, met later in scan order, takes the place of `best`.
template <class V>
HWY_INLINE auto replaces(V value, V best) {
  if constexpr (hwy::IsFloat<hn::TFromV<V>>()) {
    return hn::Or(hn::Gt(value, best), hn::IsNaN(value));
  } else {
    return hn::Gt(value, best);
  }
}

/// The same for values that are met in any order.
template <class V, class Mask>
HWY_INLINE Mask replaces(V value, V best, Mask is_earlier) {
  const Mask as_number = hn::Or(hn::Gt(value, best), hn::And(hn::Eq(value, best), is_earlier));
  return hn::Or(as_number, hn::AndNot(hn::And(hn::IsNaN(best), is_earlier), hn::IsNaN(value)));
}

POOLKIT_SIMD_END
