// geometry/maximum.h, lane by lane. Highway's Max treats NaN differently on each target, so it
// serves only data that is known to hold none.
#pragma once

#include "cpu/simd/target.h"

POOLKIT_SIMD_BEGIN

/// Where `value`, met later in scan order, takes the place of `best`.
template <class V>
HWY_INLINE auto replaces(V value, V best) {
  return hn::Or(hn::Gt(value, best), hn::IsNaN(value));
}

POOLKIT_SIMD_END
