// The indices of geometry/window.h in a kernel's own integer type, and the proof that they fit it.
#pragma once

#include <cstdlib>

#include "cuda/device/pack.h"
#include "cuda/window/extents.h"
#include "cuda/window/taps.h"

namespace poolkit::cuda {

/// Every IndexKind is linear in the window and in the tap. The slopes are read off
/// Windows::index_of, so a kernel needs neither a case per kind nor its own copy of the rules.
template <class Offset>
struct IndexRule {
  IndexRule(const Windows& windows, IndexKind kind) {
    const int64_t zero = windows.index_of(kind, 0, {}, {});
    const auto slope = [&](int64_t plane, Point window, Point tap) {
      return static_cast<Offset>(windows.index_of(kind, plane, window, tap) - zero);
    };
    constexpr Point kD{1, 0, 0}, kH{0, 1, 0}, kW{0, 0, 1};
    origin = static_cast<Offset>(zero);
    per_window = {slope(windows.channels, {}, {}), slope(1, {}, {}), slope(0, kD, {}),
                  slope(0, kH, {}), slope(0, kW, {})};
    per_tap = {0, 0, slope(0, {}, kD), slope(0, {}, kH), slope(0, {}, kW)};
  }

  /// An index is the sum of these two. A mark is never negative.
  POOLKIT_DEVICE Offset base(const Axes<Offset>& window) const {
    return origin + per_window.dot(window);
  }
  POOLKIT_DEVICE Offset mark(Offset d, Offset h, Offset w) const {
    return per_tap.dot({0, 0, d, h, w});
  }

  Offset origin;
  Axes<Offset> per_window, per_tap;
};

/// Whether 32 bits hold every cell, padding included, and every index of a kind.
inline bool fits_32_bits(const Windows& windows, IndexKind kind) {
  // The last pack may have lanes past the last channel, or past the last window of a row.
  constexpr int64_t kSpareLanes = kPackBytes / 2;
  for (const WindowAxis& axis : {windows.d, windows.h, windows.w}) {
    const int64_t travel = saturating_mul(axis.out + kSpareLanes, axis.stride);
    if (travel + axis.span() + axis.pad + axis.in > kMost32Bit) return false;
  }
  if (kind == IndexKind::kNone) return true;
  const IndexRule<int64_t> rule(windows, kind);
  Layout bases{out_extents(windows), rule.per_window};
  bases.extents.c += kSpareLanes;
  bases.extents.w += kSpareLanes;
  const Layout marks{{1, 1, windows.d.kernel, windows.h.kernel, windows.w.kernel}, rule.per_tap};
  return std::abs(rule.origin) + bases.reach() + marks.reach() <= kMost32Bit;
}

}  // namespace poolkit::cuda
