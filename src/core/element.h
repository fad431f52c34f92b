// Element types, and scalar access to them at any alignment. Vector access is in cpu/simd/.
#pragma once

#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <type_traits>

#include "core/portable.h"
#include "poolkit/tensor.h"

namespace poolkit {

struct Float16 {
  uint16_t bits;
};
struct BFloat16 {
  uint16_t bits;
};

/// The type in which values of T are compared and summed.
template <class T>
using Wide = std::conditional_t<std::is_class_v<T>, float, T>;

template <class To, class From>
POOLKIT_HD To bits_as(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof(To));
  return to;
}

template <class T>
POOLKIT_HD T widen(T value) {
  return value;
}

POOLKIT_HD inline float widen(BFloat16 value) { return bits_as<float>(uint32_t{value.bits} << 16); }

POOLKIT_HD inline float widen(Float16 value) {
  const uint32_t sign = (value.bits & 0x8000U) << 16;
  const uint32_t magnitude = value.bits & 0x7FFFU;
  if (magnitude < 0x0400) {  // Subnormal: a count of 2^-24.
    return bits_as<float>(sign | bits_as<uint32_t>(static_cast<float>(magnitude) * 0x1p-24F));
  }
  const uint32_t rebias = magnitude < 0x7C00 ? 127 - 15 : 255 - 31;
  return bits_as<float>(sign | ((magnitude << 13) + (rebias << 23)));
}

/// Drops the low kShift bits, rounding to nearest even.
template <int kShift>
POOLKIT_HD uint32_t shift_right_rounding(uint32_t bits) {
  return (bits + ((1U << (kShift - 1)) - 1) + ((bits >> kShift) & 1)) >> kShift;
}

POOLKIT_HD inline uint32_t float16_magnitude(uint32_t magnitude) {
  if (magnitude > 0x7F800000) return 0x7E00;   // NaN
  if (magnitude >= 0x47800000) return 0x7C00;  // 2^16 and above
  if (magnitude >= 0x38800000) return shift_right_rounding<13>(magnitude - ((127U - 15) << 23));
  // Below 2^-14. One ulp of 0.5 is 2^-24, so the addition does the rounding.
  return bits_as<uint32_t>(bits_as<float>(magnitude) + 0.5F) - bits_as<uint32_t>(0.5F);
}

/// Rounds to nearest even.
template <class T>
POOLKIT_HD T narrow(Wide<T> value) {
  if constexpr (std::is_class_v<T>) {
    const auto bits = bits_as<uint32_t>(value);
    const uint32_t magnitude = bits & 0x7FFFFFFF;
    if constexpr (std::is_same_v<T, Float16>) {
      return {static_cast<uint16_t>((bits >> 16 & 0x8000) | float16_magnitude(magnitude))};
    } else {
      // Rounding could carry a NaN's payload into infinity or the sign.
      const bool nan = magnitude > 0x7F800000;
      return {static_cast<uint16_t>(nan ? bits >> 16 | 0x40 : shift_right_rounding<16>(bits))};
    }
  } else {
    return value;
  }
}

/// Element `offset` of an array of T, widened. On the host the array need not be aligned.
template <class T>
POOLKIT_HD Wide<T> load(const void* array, int64_t offset) {
#ifdef __CUDA_ARCH__
  return widen(static_cast<const T*>(array)[offset]);
#else
  T value;
  memcpy(&value, static_cast<const char*>(array) + offset * int64_t{sizeof(T)}, sizeof(T));
  return widen(value);
#endif
}

template <class T>
POOLKIT_HD void store(void* array, int64_t offset, Wide<T> value) {
  const T narrowed = narrow<T>(value);
#ifdef __CUDA_ARCH__
  static_cast<T*>(array)[offset] = narrowed;
#else
  memcpy(static_cast<char*>(array) + offset * int64_t{sizeof(T)}, &narrowed, sizeof(T));
#endif
}

/// A bug: a planner has let through a type that its kernels do not serve. A GPU cannot raise. Nor
/// is it an Error, whose type a shared library would no longer export if CPU kernels threw it.
[[noreturn]] POOLKIT_HD inline void unexpected_type() {
#ifdef __CUDA_ARCH__
  __builtin_unreachable();
#else
  throw std::logic_error("poolkit: a kernel was given a type that it does not serve");
#endif
}

/// An element of an array whose floating type is known only at run time.
template <class Real>
POOLKIT_HD Real load_real(DType dtype, const void* array, int64_t offset) {
  switch (dtype) {
    case DType::kFloat16: return load<Float16>(array, offset);
    case DType::kBFloat16: return load<BFloat16>(array, offset);
    case DType::kFloat64: return static_cast<Real>(load<double>(array, offset));
    case DType::kFloat32: return load<float>(array, offset);
    default: unexpected_type();
  }
}

/// An element of an index array. The largest value of an unsigned type reads as -1.
POOLKIT_HD inline int64_t load_index(DType dtype, const void* array, int64_t offset) {
  switch (dtype) {
    case DType::kUInt8: return ((load<uint8_t>(array, offset) + 1) & 0xFF) - 1;
    case DType::kUInt16: return ((load<uint16_t>(array, offset) + 1) & 0xFFFF) - 1;
    case DType::kInt32: return load<int32_t>(array, offset);
    case DType::kInt64: return load<int64_t>(array, offset);
    default: unexpected_type();
  }
}

POOLKIT_HD inline void store_index(DType dtype, void* array, int64_t offset, int64_t index) {
  switch (dtype) {
    case DType::kUInt8: return store<uint8_t>(array, offset, static_cast<uint8_t>(index));
    case DType::kUInt16: return store<uint16_t>(array, offset, static_cast<uint16_t>(index));
    case DType::kInt32: return store<int32_t>(array, offset, static_cast<int32_t>(index));
    case DType::kInt64: return store<int64_t>(array, offset, index);
    default: unexpected_type();
  }
}

/// Whether the type is one of the three that are computed in float32, and so have tuned kernels.
constexpr bool widens_to_float32(DType dtype) {
  return dtype == DType::kFloat32 || dtype == DType::kFloat16 || dtype == DType::kBFloat16;
}

/// Calls visit(T{}) with the C++ type of a dtype that widens to float32.
template <class Visit>
decltype(auto) with_float32_storage(DType dtype, Visit&& visit) {
  switch (dtype) {
    case DType::kFloat16: return visit(Float16{});
    case DType::kBFloat16: return visit(BFloat16{});
    case DType::kFloat32: return visit(float{});
    default: unexpected_type();
  }
}

/// The same for any floating dtype.
template <class Visit>
decltype(auto) with_floating_type(DType dtype, Visit&& visit) {
  return dtype == DType::kFloat64 ? visit(double{}) : with_float32_storage(dtype, visit);
}

/// The same for a dtype that may hold indices.
template <class Visit>
decltype(auto) with_index_type(DType dtype, Visit&& visit) {
  switch (dtype) {
    case DType::kUInt8: return visit(uint8_t{});
    case DType::kUInt16: return visit(uint16_t{});
    case DType::kInt32: return visit(int32_t{});
    case DType::kInt64: return visit(int64_t{});
    default: unexpected_type();
  }
}

constexpr bool is_floating(DType dtype) {
  return widens_to_float32(dtype) || dtype == DType::kFloat64;
}

template <class Visit>
decltype(auto) with_any_type(DType dtype, Visit&& visit) {
  if (dtype == DType::kInt8) return visit(int8_t{});
  return is_floating(dtype) ? with_floating_type(dtype, visit) : with_index_type(dtype, visit);
}

}  // namespace poolkit
