// The two forms in which a kernel is compiled.
#pragma once

#include <algorithm>
#include <cstdint>

#include "core/element.h"
#include "cuda/device/pack.h"

namespace poolkit::cuda {

template <class T, int kLaneCount, class OffsetType>
struct Variant {
  using Element = T;
  using Real = Wide<T>;
  using Offset = OffsetType;
  static constexpr int kLanes = kLaneCount;
  static constexpr bool kIsGeneral = sizeof(Offset) == 8;
  static constexpr const char* kName = kIsGeneral ? "cuda/general" : "cuda/channel_lanes";

  using Elements = Pack<Element, kLanes>;
  using Reals = Pack<Real, kLanes>;
  using Offsets = Pack<Offset, kLanes>;
};

/// Sixteen bytes to a thread and 32-bit offsets, for the types that widen to float32.
template <class T>
using Tuned = Variant<T, kPackBytes / sizeof(T), int32_t>;

/// One element to a thread and 64-bit offsets, for any problem.
template <class T>
using General = Variant<T, 1, int64_t>;

/// The same type and offsets, with no more than so many lanes.
template <class V, int kMostLanes, class T = typename V::Element>
using Narrowed = Variant<T, std::min(V::kLanes, kMostLanes), typename V::Offset>;

/// Calls visit(Variant{}) for a floating type. Channels must fill more than half a pack to be worth
/// one.
template <class Visit>
decltype(auto) with_variant(DType dtype, int64_t channels, bool fits_32_bits, const Visit& visit) {
  const bool fills_packs = 2 * channels * size_of(dtype) > int64_t{kPackBytes};
  if (widens_to_float32(dtype) && fills_packs && fits_32_bits) {
    return with_float32_storage(dtype, [&]<class T>(T) { return visit(Tuned<T>{}); });
  }
  return with_floating_type(dtype, [&]<class T>(T) { return visit(General<T>{}); });
}

/// The same for any type.
template <class Visit>
auto with_any_variant(DType dtype, int64_t channels, bool fits_32_bits, const Visit& visit) {
  if (dtype == DType::kUInt8) return visit(General<uint8_t>{});
  if (dtype == DType::kInt8) return visit(General<int8_t>{});
  if (dtype == DType::kInt32) return visit(General<int32_t>{});
  if (dtype == DType::kInt64) return visit(General<int64_t>{});
  return with_variant(dtype, channels, fits_32_bits, visit);
}

}  // namespace poolkit::cuda
