// Loads and stores vectors of int32 indices as any of the index types.
#pragma once

#include <cstdint>

#include "cpu/simd/target.h"

POOLKIT_SIMD_BEGIN

/// Reads Lanes(di) indices, which must fit. The largest value of an unsigned type becomes -1.
template <class DI, class Index>
HWY_INLINE hn::Vec<DI> load_indices(DI di, const Index* from) {
  if constexpr (sizeof(Index) == 8) {
    const hn::Repartition<Index, DI> wide;
    return hn::ConcatEven(di, hn::BitCast(di, hn::LoadU(wide, from + hn::Lanes(wide))),
                          hn::BitCast(di, hn::LoadU(wide, from)));
  } else if constexpr (sizeof(Index) == 4) {
    return hn::LoadU(di, from);
  } else {
    const auto indices = hn::PromoteTo(di, hn::LoadU(hn::Rebind<Index, DI>(), from));
    const auto is_none = hn::Eq(indices, hn::Set(di, hwy::LimitsMax<Index>()));
    return hn::Or(indices, hn::VecFromMask(di, is_none));
  }
}

/// Writes Lanes(di) indices. It truncates, so -1 becomes the largest value of an unsigned type.
template <class DI, class Index>
HWY_INLINE void store_indices(DI di, hn::Vec<DI> indices, Index* to) {
  if constexpr (hn::MaxLanes(DI()) == 1) {
    *to = static_cast<Index>(hn::GetLane(indices));
  } else if constexpr (sizeof(Index) == 8) {
    const hn::Half<DI> half;
    const hn::Repartition<Index, DI> wide;
    hn::StoreU(hn::PromoteTo(wide, hn::LowerHalf(half, indices)), wide, to);
    hn::StoreU(hn::PromoteTo(wide, hn::UpperHalf(half, indices)), wide, to + hn::Lanes(wide));
  } else if constexpr (sizeof(Index) == 4) {
    hn::StoreU(indices, di, to);
  } else {
    const hn::Rebind<Index, DI> narrow;
    const auto low_bits = hn::And(indices, hn::Set(di, hwy::LimitsMax<Index>()));
    hn::StoreU(hn::DemoteTo(narrow, low_bits), narrow, to);
  }
}

POOLKIT_SIMD_END
