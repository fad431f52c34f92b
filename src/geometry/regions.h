// Boxes, and the feature maps they are pooled from: which map a box belongs to, where it lies on
// that map, and whether it is usable. Bins are in roi_samples.h and roi_bins.h.
#pragma once

#include <cmath>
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

enum class BoxFault { kNone, kBatchIndex, kLevel, kCoordinate, kSize };

/// A box in the coordinates of its map. With a fault, the other fields mean nothing.
template <class Real>
struct Box {
  BoxFault fault = BoxFault::kNone;
  int level = 0;
  int64_t image = 0;
  Real x1 = 0, y1 = 0, x2 = 0, y2 = 0;
};

template <class Real>
struct RotatedBox {
  BoxFault fault = BoxFault::kNone;
  int level = 0;
  int64_t image = 0;
  Real cx = 0, cy = 0, width = 0, height = 0;
  Real angle = 0;  ///< As the caller gave it.
};

template <class Real>
struct VolumeBox : Box<Real> {
  Real z1 = 0, z2 = 0;
};

/// What all ROI problems share. A single feature map is a pyramid of one level.
struct Regions {
  DType dtype = DType::kFloat32;
  int64_t batch = 0;
  int64_t channels = 0;
  int level_count = 1;
  FeatureMap maps[kMaxPyramidLevels];
  /// A volume is one map with a third axis.
  int64_t depth = 1;
  double scale_z = 1;

  int64_t box_count = 0;
  int box_columns = 5;
  DType box_dtype = DType::kFloat32;
  int64_t box_stride = 0;
  int64_t coordinate_stride = 0;

  bool has_levels = false;
  DType level_dtype = DType::kInt64;
  int64_t level_stride = 0;

  int64_t bins_z = 1;
  int64_t bins_y = 0;
  int64_t bins_x = 0;
  /// Of the [K, C, bins...] result, or of its gradient; `n` steps over boxes.
  Strides pooled;
  /// `dtype`, unless that is uint8.
  DType pooled_dtype = DType::kFloat32;

  /// In one slice of a box.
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

  /// From a row [batch index, x1, y1, x2, y2], or one with more columns between the corners.
  template <class Real>
  POOLKIT_HD Box<Real> box(BoxData data, int64_t k, int second_corner = 3) const {
    const Real x1 = box_entry<Real>(data, k, 1);
    const Real y1 = box_entry<Real>(data, k, 2);
    const Real x2 = box_entry<Real>(data, k, second_corner);
    const Real y2 = box_entry<Real>(data, k, second_corner + 1);
    return on_its_map(data, k, (x2 - x1) * (y2 - y1), x1, y1, x2, y2);
  }

  /// From a row [batch index, cx, cy, w, h, angle].
  template <class Real>
  POOLKIT_HD RotatedBox<Real> rotated_box(BoxData data, int64_t k, bool aligned) const {
    const Real width = box_entry<Real>(data, k, 3);
    const Real height = box_entry<Real>(data, k, 4);
    const Real angle = box_entry<Real>(data, k, 5);
    const Box<Real> pairs = on_its_map(data, k, width * height, box_entry<Real>(data, k, 1),
                                       box_entry<Real>(data, k, 2), width, height);
    if (pairs.fault != BoxFault::kNone) return {pairs.fault};
    // An angle is multiplied by pi in double.
    if (!(std::abs(static_cast<double>(angle)) <= 1e300)) return {BoxFault::kCoordinate};
    if (aligned && (width < 0 || height < 0)) return {BoxFault::kSize};
    return {pairs.fault, pairs.level, pairs.image, pairs.x1, pairs.y1, pairs.x2, pairs.y2, angle};
  }

  /// From a row [batch index, x1, y1, z1, x2, y2, z2].
  template <class Real>
  POOLKIT_HD VolumeBox<Real> volume_box(BoxData data, int64_t k) const {
    VolumeBox<Real> found{box<Real>(data, k, /*second_corner=*/4),
                          box_entry<Real>(data, k, 3) * static_cast<Real>(scale_z),
                          box_entry<Real>(data, k, 6) * static_cast<Real>(scale_z)};
    if (found.fault == BoxFault::kNone && !(in_range(found.z1) && in_range(found.z2))) {
      found.fault = BoxFault::kCoordinate;
    }
    return found;
  }

 private:
  /// Finds the map of row k, and scales two pairs of x and y to it.
  template <class Real>
  POOLKIT_HD Box<Real> on_its_map(BoxData data, int64_t k, Real area, Real x1, Real y1, Real x2,
                                  Real y2) const {
    // Every test is written so that NaN fails it.
    const auto image = box_entry<double>(data, k, 0);
    if (!(batch > 0 && image > -1 && image < static_cast<double>(batch))) {
      return {BoxFault::kBatchIndex};
    }
    const int64_t level = has_levels ? given_level(data, k) : level_for_area(area);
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

  template <class Real>
  POOLKIT_HD static bool in_range(Real coordinate) {
    return coordinate >= Real{-kMaxCoordinate} && coordinate <= Real{kMaxCoordinate};
  }
};

}  // namespace poolkit
