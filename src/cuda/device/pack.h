// The few elements that one thread works on together.
#pragma once

#include <cstddef>

#include "cuda/device/platform.h"

namespace poolkit::cuda {

/// The widest access that a thread can make.
inline constexpr size_t kPackBytes = 16;

template <class T, int kLanes>
struct alignas(sizeof(T) * kLanes < kPackBytes ? sizeof(T) * kLanes : kPackBytes) Pack {
  T lanes[kLanes];

  POOLKIT_DEVICE T& operator[](int lane) { return lanes[lane]; }
  POOLKIT_DEVICE T operator[](int lane) const { return lanes[lane]; }

  POOLKIT_DEVICE static Pack all(T value) {
    Pack pack;
    for (T& lane : pack.lanes) lane = value;
    return pack;
  }
};

template <class T, int kLanes>
POOLKIT_DEVICE Pack<T, kLanes> to_elements(const Pack<Wide<T>, kLanes>& values) {
  Pack<T, kLanes> elements;
  for (int lane = 0; lane < kLanes; ++lane) elements[lane] = to_element<T>(values[lane]);
  return elements;
}

/// Most divisors are powers of two, whose reciprocals give the same bits far sooner.
template <class Real, int kLanes>
POOLKIT_DEVICE Pack<Real, kLanes> divided(Pack<Real, kLanes> values, Real divisor) {
  if constexpr (sizeof(Real) == 4) {
    if (const auto bits = bits_as<uint32_t>(divisor); bits << 9 == 0) {
      for (Real& value : values.lanes) value *= bits_as<float>(0x7F000000 - bits);
      return values;
    }
  }
  for (Real& value : values.lanes) value /= divisor;
  return values;
}

}  // namespace poolkit::cuda
