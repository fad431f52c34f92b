// A tensor's extents and strides together, and what a plan can prove from them.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>

#include "core/arithmetic.h"
#include "core/portable.h"
#include "core/strides.h"

namespace poolkit::cuda {

/// A position, extents or strides.
template <class Int>
struct Axes {
  Int n = 0, c = 0, d = 0, h = 0, w = 0;

  template <class Other>
  Axes<Other> as() const {
    return {static_cast<Other>(n), static_cast<Other>(c), static_cast<Other>(d),
            static_cast<Other>(h), static_cast<Other>(w)};
  }

  POOLKIT_HD Int dot(const Axes& other) const {
    return n * other.n + c * other.c + d * other.d + h * other.h + w * other.w;
  }
};

using Extents = Axes<int64_t>;
using Axis = int64_t Extents::*;
inline constexpr std::array kAllAxes{&Extents::n, &Extents::c, &Extents::d, &Extents::h,
                                     &Extents::w};

/// The largest count or offset that a kernel may hold in 32 bits. The margin is for the threads
/// and lanes that start past the end of their work.
inline constexpr int64_t kMost32Bit = INT32_MAX - (1 << 16);

inline int64_t count_of(const Extents& extents) {
  int64_t count = 1;
  for (const Axis axis : kAllAxes) count = saturating_mul(count, extents.*axis);
  return count;
}

struct Layout {
  Extents extents;
  Axes<int64_t> strides;

  static Layout of(const Extents& extents, const Strides& strides) {
    return {extents, {strides.n, strides.c, strides.d, strides.h, strides.w}};
  }

  static Layout dense(const Extents& extents, bool channels_last) {
    const int64_t w = channels_last ? extents.c : 1;
    const int64_t h = saturating_mul(w, extents.w);
    const int64_t d = saturating_mul(h, extents.h);
    const int64_t plane = saturating_mul(d, extents.d);
    if (channels_last) return {extents, {plane, 1, d, h, w}};
    return {extents, {saturating_mul(plane, extents.c), plane, d, h, w}};
  }

  Strides as_strides() const { return {strides.n, strides.c, strides.d, strides.h, strides.w}; }

  bool is_channels_last() const { return strides.c == 1 && extents.c > 1; }

  /// A bound on the size of any offset, and of any partial sum of one.
  int64_t reach() const {
    int64_t sum = 0;
    for (const Axis axis : kAllAxes) {
      const int64_t last = std::max<int64_t>(extents.*axis - 1, 0);
      sum = saturating_add(sum, saturating_mul(last, std::abs(strides.*axis)));
    }
    return sum;
  }

  /// The count matters too, because a broadcast tensor has more elements than offsets.
  bool fits_32_bits() const { return reach() <= kMost32Bit && count_of(extents) <= kMost32Bit; }

  /// Whether each run of `lanes` elements along an axis is contiguous, and aligned if the first is.
  bool has_packs(int lanes, Axis along = &Extents::c) const {
    return std::ranges::all_of(kAllAxes, [&](Axis axis) {
      return axis == along ? strides.*axis == 1 : extents.*axis <= 1 || strides.*axis % lanes == 0;
    });
  }
};

}  // namespace poolkit::cuda
