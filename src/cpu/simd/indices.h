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
    const auto bits = hn::BitCast(hn::RebindToUnsigned<DI>(), indices);
    hn::StoreU(hn::TruncateTo(narrow, bits), narrow, to);
  }
}

/// Which of Lanes(d) one-byte indices are `index`.
template <class D>
HWY_INLINE hn::Mask<D> indices_equal([[maybe_unused]] D d, const uint8_t* indices, int64_t index) {
  const hn::Rebind<uint8_t, D> du;
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3  // Its masks are bits, whatever the size of a lane.
  const auto equal = hn::Eq(hn::Set(du, static_cast<uint8_t>(index)), hn::LoadU(du, indices));
  return {static_cast<decltype(hn::Mask<D>::raw)>(equal.raw)};
#else
  const hn::RebindToSigned<D> di;
  return hn::RebindMask(d, hn::Eq(hn::Set(di, static_cast<int32_t>(index)),
                                  hn::PromoteTo(di, hn::LoadU(du, indices))));
#endif
}

POOLKIT_SIMD_END
