// Loads and stores that convert between a storage type and float32 vectors, so that one kernel
// serves float32, float16 and bfloat16. They give the bits of core/element.h, NaN payloads aside.
//
// Highway's own conversions are used only where hardware does them: its emulated float16 loses inf
// and NaN, and before 1.2 its bfloat16 truncates.
#pragma once

#include <cstdint>
#include <type_traits>

#include "core/element.h"
#include "cpu/simd/target.h"

POOLKIT_SIMD_BEGIN

inline constexpr bool kHasFloat16Hardware = HWY_TARGET != HWY_SSE4;

/// with_float32_storage(), for kernels that also take images of bytes.
template <class Visit>
void with_float32_or_bytes(DType dtype, const Visit& visit) {
  if (dtype == DType::kUInt8) return visit(uint8_t{});
  with_float32_storage(dtype, visit);
}

/// Each 32-bit lane holds the bits of a float16.
template <class D, class Bits>
HWY_INLINE hn::Vec<D> widen_float16_bits(D d, Bits bits) {
  const hn::RebindToSigned<D> di;
  const auto magnitude = hn::And(bits, hn::Set(di, 0x7FFF));
  const auto rebias = hn::IfThenElse(hn::Lt(magnitude, hn::Set(di, 0x7C00)),
                                     hn::Set(di, (127 - 15) << 23), hn::Set(di, (255 - 31) << 23));
  const auto normal = hn::Add(hn::ShiftLeft<13>(magnitude), rebias);
  const auto subnormal =
      hn::BitCast(di, hn::Mul(hn::ConvertTo(d, magnitude), hn::Set(d, 0x1p-24F)));
  const auto result = hn::IfThenElse(hn::Lt(magnitude, hn::Set(di, 0x0400)), subnormal, normal);
  return hn::BitCast(d, hn::Or(result, hn::ShiftLeft<16>(hn::Xor(bits, magnitude))));
}

/// Drops the low kShift bits of each lane, rounding to nearest even.
template <int kShift, class DI>
HWY_INLINE hn::Vec<DI> shift_lanes_rounding(DI di, hn::Vec<DI> bits) {
  const auto odd = hn::And(hn::ShiftRight<kShift>(bits), hn::Set(di, 1));
  return hn::ShiftRight<kShift>(hn::Add(hn::Add(bits, hn::Set(di, (1 << (kShift - 1)) - 1)), odd));
}

/// The bits of the nearest T in each 32-bit lane, sign-extended so that a saturating pack is exact.
template <class T, class D>
HWY_INLINE auto narrow_to_bits(D d, hn::Vec<D> v) {
  const hn::RebindToSigned<D> di;
  const auto bits = hn::BitCast(di, v);
  const auto is_nan = hn::RebindMask(di, hn::IsNaN(v));
  if constexpr (std::is_same_v<T, BFloat16>) {
    return hn::IfThenElse(is_nan, hn::Set(di, 0x7FC0), shift_lanes_rounding<16>(di, bits));
  } else {
    const auto magnitude = hn::Min(hn::And(bits, hn::Set(di, 0x7FFFFFFF)), hn::Set(di, 0x47800000));
    const auto normal = shift_lanes_rounding<13>(di, hn::Sub(magnitude, hn::Set(di, 112 << 23)));
    const auto half = hn::Set(d, 0.5F);
    const auto subnormal =
        hn::Sub(hn::BitCast(di, hn::Add(hn::BitCast(d, magnitude), half)), hn::BitCast(di, half));
    const auto finite =
        hn::IfThenElse(hn::Lt(magnitude, hn::Set(di, 0x38800000)), subnormal, normal);
    const auto sign = hn::ShiftLeft<15>(hn::BroadcastSignBit(bits));
    return hn::Or(sign, hn::IfThenElse(is_nan, hn::Set(di, 0x7E00), finite));
  }
}

/// Reads Lanes(d) elements, at any alignment.
template <class D, class T>
HWY_INLINE hn::Vec<D> load_wide(D d, const T* from) {
  if constexpr (std::is_same_v<T, float>) {
    return hn::LoadU(d, from);
  } else if constexpr (std::is_same_v<T, uint8_t>) {
    return hn::ConvertTo(
        d, hn::PromoteTo(hn::RebindToSigned<D>(), hn::LoadU(hn::Rebind<T, D>(), from)));
  } else {
    const auto halves = hn::LoadU(hn::Rebind<uint16_t, D>(), &from->bits);
    const hn::RebindToSigned<D> di;
    if constexpr (std::is_same_v<T, BFloat16>) {
      return hn::BitCast(d, hn::ShiftLeft<16>(hn::PromoteTo(di, halves)));
    } else if constexpr (kHasFloat16Hardware) {
      return hn::PromoteTo(d, hn::BitCast(hn::Rebind<hwy::float16_t, D>(), halves));
    } else {
      return widen_float16_bits(d, hn::PromoteTo(di, halves));
    }
  }
}

/// Writes Lanes(d) elements, rounded to nearest even, at any alignment.
template <class D, class T>
HWY_INLINE void store_narrow(D d, hn::Vec<D> v, T* to) {
  if constexpr (std::is_same_v<T, float>) {
    hn::StoreU(v, d, to);
  } else if constexpr (std::is_same_v<T, uint8_t>) {
    const hn::Rebind<T, D> bytes;
    hn::StoreU(hn::DemoteTo(bytes, hn::NearestInt(v)), bytes, to);
  } else {
    const hn::Rebind<uint16_t, D> du;
    if constexpr (std::is_same_v<T, Float16> && kHasFloat16Hardware) {
      hn::StoreU(hn::BitCast(du, hn::DemoteTo(hn::Rebind<hwy::float16_t, D>(), v)), du, &to->bits);
    } else {
      const auto packed = hn::DemoteTo(hn::Rebind<int16_t, D>(), narrow_to_bits<T>(d, v));
      hn::StoreU(hn::BitCast(du, packed), du, &to->bits);
    }
  }
}

/// The same for values that were read as T, which need no rounding.
template <class D, class T>
HWY_INLINE void store_exactly(D d, hn::Vec<D> v, T* to) {
  if constexpr (std::is_same_v<T, BFloat16>) {
    const auto bits = hn::ShiftRight<16>(hn::BitCast(hn::RebindToSigned<D>(), v));
    const hn::Rebind<uint16_t, D> du;
    hn::StoreU(hn::BitCast(du, hn::DemoteTo(hn::Rebind<int16_t, D>(), bits)), du, &to->bits);
  } else {
    store_narrow(d, v, to);
  }
}

POOLKIT_SIMD_END
