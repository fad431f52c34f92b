// Boxes, and the feature maps they are pooled from: which map a box belongs to, where it lies on
// that map, and whether it is usable. Bins are in roi_samples.h and roi_bins.h.
#pragma once

#include <cstdint>

#include "core/element.h"
#include "core/portable.h"
#include "core/strides.h"
#include "poolkit/limits.h"

namespace poolkit {

/// One level of a pyramid, or the gradient of one.
struct FeatureMap {
  int64_t height = 0;
  int64_t width = 0;
  Strides strides;
  double scale_y = 1;
  double scale_x = 1;
  /// The FPN rule as a threshold: boxes of this area or more go here or to a later level. Unlike a
  /// logarithm, a comparison rounds alike on every device.
  double least_area = 0;
};

/// The addresses of the boxes and of the caller's levels, if any.
struct BoxData {
  const void* boxes;
  const void* levels;
};

enum class BoxFault { kNone, kBatchIndex, kLevel, kCoordinate };

/// A box in the coordinates of its map. With a fault, the other fields mean nothing.
template <class Real>
struct Box {
  BoxFault fault = BoxFault::kNone;
  int level = 0;
  int64_t image = 0;
  Real x1 = 0, y1 = 0, x2 = 0, y2 = 0;
};

/// What all ROI problems share. A single feature map is a pyramid of one level.
struct Regions {
  DType dtype = DType::kFloat32;
  int64_t batch = 0;
  int64_t channels = 0;
  int level_count = 1;
  FeatureMap maps[kMaxPyramidLevels];

  int64_t box_count = 0;
  DType box_dtype = DType::kFloat32;
  int64_t box_stride = 0;
  int64_t coordinate_stride = 0;

  bool has_levels = false;
  DType level_dtype = DType::kInt64;
  int64_t level_stride = 0;

  int64_t bins_y = 0;
  int64_t bins_x = 0;
  /// Of the [K, C, bins_y, bins_x] result, or of its gradient; `n` steps over boxes.
  Strides pooled;

  POOLKIT_HD int64_t bins() const { return bins_y * bins_x; }

  template <class Real>
  POOLKIT_HD Real box_entry(BoxData data, int64_t k, int column) const {
    return load_real<Real>(box_dtype, data.boxes, k * box_stride + column * coordinate_stride);
  }

  POOLKIT_HD int64_t given_level(BoxData data, int64_t k) const {
    return load_index(level_dtype, data.levels, k * level_stride);
  }

  POOLKIT_HD int level_for_area(double area) const {
    int level = 0;
    while (level + 1 < level_count && area >= maps[level + 1].least_area) ++level;
    return level;
  }

  template <class Real>
  POOLKIT_HD Box<Real> box(BoxData data, int64_t k) const {
    // Every test is written so that NaN fails it.
    const auto image = box_entry<double>(data, k, 0);
    if (!(batch > 0 && image > -1 && image < static_cast<double>(batch))) {
      return {BoxFault::kBatchIndex};
    }
    const Real x1 = box_entry<Real>(data, k, 1);
    const Real y1 = box_entry<Real>(data, k, 2);
    const Real x2 = box_entry<Real>(data, k, 3);
    const Real y2 = box_entry<Real>(data, k, 4);
    const int64_t level = has_levels ? given_level(data, k) : level_for_area((x2 - x1) * (y2 - y1));
    if (level < 0 || level >= level_count) return {BoxFault::kLevel};

    const auto scale_x = static_cast<Real>(maps[level].scale_x);
    const auto scale_y = static_cast<Real>(maps[level].scale_y);
    const Box<Real> scaled{BoxFault::kNone,
                           static_cast<int>(level),
                           static_cast<int64_t>(image),
                           x1 * scale_x,
                           y1 * scale_y,
                           x2 * scale_x,
                           y2 * scale_y};
    const bool usable =
        in_range(scaled.x1) && in_range(scaled.y1) && in_range(scaled.x2) && in_range(scaled.y2);
    return usable ? scaled : Box<Real>{BoxFault::kCoordinate};
  }

 private:
  template <class Real>
  POOLKIT_HD static bool in_range(Real coordinate) {
    return coordinate >= Real{-kMaxCoordinate} && coordinate <= Real{kMaxCoordinate};
  }
};

}  // namespace poolkit
