// How the lanes of a vector hold each type, so that watched_max() orders it.
#pragma once

#include <cstdint>
#include <type_traits>

#include "core/element.h"
#include "cpu/max_pool/sort_keys.h"
#include "cpu/simd/storage.h"
#include "geometry/maximum.h"

POOLKIT_SIMD_BEGIN

/// As they are, or halves as float32. A NaN is lost, and raises the alarm.
template <class T, class D = hn::ScalableTag<Wide<T>>>
class AsNumbers {
  using Vec = hn::Vec<D>;

 public:
  using Tag = D;
  using From = T;
  using To = Wide<T>;
  using Narrower = AsNumbers<T, hn::Half<D>>;

  explicit AsNumbers(DType /*dtype*/) {}

  static HWY_INLINE Vec load(const T* from) {
    if constexpr (std::is_class_v<T>) {
      return load_wide(D(), from);
    } else {
      return hn::LoadU(D(), from);
    }
  }
  static HWY_INLINE void store(Vec bits, T* to) {
    if constexpr (std::is_class_v<T>) {
      store_exactly(D(), bits, to);
    } else {
      hn::StoreU(bits, D(), to);
    }
  }
  static HWY_INLINE Vec key_of(Vec bits) { return bits; }
  static HWY_INLINE Vec bits_of(Vec key) { return key; }
};

/// Halves as 16-bit keys, twice as many to a vector. They carry NaN.
template <class D = hn::ScalableTag<int16_t>>
class AsKeys : public SortKeys<D>, public AsNumbers<int16_t, D> {
 public:
  using Narrower = AsKeys<hn::Half<D>>;
  using SortKeys<D>::key_of;
  using SortKeys<D>::bits_of;

  explicit AsKeys(DType dtype) : SortKeys<D>(dtype), AsNumbers<int16_t, D>(dtype) {}
};

/// Calls visit<Cells>() with the quickest way to find a type's maxima without their indices.
template <class Visit>
auto with_value_cells(DType dtype, const Visit& visit) {
  switch (dtype) {
    case DType::kFloat16:
    case DType::kBFloat16: return visit.template operator()<AsKeys<>>();
    case DType::kFloat32: return visit.template operator()<AsNumbers<float>>();
    case DType::kFloat64: return visit.template operator()<AsNumbers<double>>();
    case DType::kUInt8: return visit.template operator()<AsNumbers<uint8_t>>();
    case DType::kInt8: return visit.template operator()<AsNumbers<int8_t>>();
    default: unexpected_type();
  }
}

POOLKIT_SIMD_END
