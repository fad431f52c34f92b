// Division by a number that the host knows before the launch. A GPU has no integer divider.
#pragma once

#include <bit>
#include <cstdint>

#include "cuda/device/platform.h"

namespace poolkit::cuda {

template <class Int>
class Divisor {
 public:
  Divisor() = default;
  /// Granlund and Montgomery's multiplier, less its top bit.
  explicit Divisor(int64_t value) : value_(static_cast<Int>(value)) {
    if constexpr (sizeof(Int) == 4) {
      const auto divisor = static_cast<uint64_t>(value);
      shift_ = static_cast<uint32_t>(std::bit_width(divisor - 1));
      multiplier_ =
          static_cast<uint32_t>((((uint64_t{1} << shift_) - divisor) << 32) / divisor + 1);
    }
  }

  POOLKIT_HD Int value() const { return value_; }

  /// Divides `number` in place and returns the remainder: its lowest digit in this base.
  POOLKIT_DEVICE Int peel(Int& number) const {
    expect(number >= 0, "a dividend is negative");
    const Int whole = number;
    if constexpr (sizeof(Int) == 4) {
      const auto bits = static_cast<uint32_t>(whole);
      const auto high = static_cast<uint32_t>(uint64_t{bits} * multiplier_ >> 32);
      number = static_cast<Int>((high + bits) >> shift_);
    } else if (value_ != 1) {
      number = whole / value_;
    }
    return whole - number * value_;
  }

 private:
  Int value_ = 1;
  uint32_t multiplier_ = 1;
  uint32_t shift_ = 0;
};

}  // namespace poolkit::cuda
