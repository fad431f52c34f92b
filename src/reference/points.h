// Loops over the planes of a tensor and the points of a plane.
#pragma once

#include <cstdint>

#include "core/strides.h"
#include "geometry/window.h"

namespace poolkit::reference {

/// In scan order.
template <class Visit>
void for_each_point(Range d, Range h, Range w, const Visit& visit) {
  if (h.empty() || w.empty()) return;  // However long the other axes are.
  for (int64_t i = d.begin; i < d.end; ++i) {
    for (int64_t j = h.begin; j < h.end; ++j) {
      for (int64_t k = w.begin; k < w.end; ++k) visit(Point{i, j, k});
    }
  }
}

template <class Visit>
void for_each_point(Point extent, const Visit& visit) {
  for_each_point({0, extent.d}, {0, extent.h}, {0, extent.w}, visit);
}

/// Calls visit(image, channel).
template <class Visit>
void for_each_plane(int64_t batch, int64_t channels, const Visit& visit) {
  for (int64_t n = 0; n < batch; ++n) {
    for (int64_t c = 0; c < channels; ++c) visit(n, c);
  }
}

inline int64_t offset_of(const Strides& strides, int64_t image, int64_t channel, Point at) {
  return strides.plane(image, channel) + strides.cell(at.d, at.h, at.w);
}

}  // namespace poolkit::reference
