// The tensors of a ROI problem as layouts, and the variant that they allow.
#pragma once

#include "cuda/device/layout.h"
#include "cuda/device/variant.h"
#include "geometry/regions.h"

namespace poolkit::cuda {

inline Layout map_layout(const Regions& regions, int level) {
  const FeatureMap& map = regions.maps[level];
  return Layout::of({regions.batch, regions.channels, regions.depth, map.height, map.width},
                    map.strides);
}

/// Of the result, its gradient or its indices.
inline Layout pooled_layout(const Regions& regions, const Strides& strides) {
  return Layout::of(
      {regions.box_count, regions.channels, regions.bins_z, regions.bins_y, regions.bins_x},
      strides);
}

template <class Visit>
auto with_variant(const Regions& regions, const Strides& indices, const Visit& visit) {
  bool fits = pooled_layout(regions, regions.pooled).fits_32_bits() &&
              pooled_layout(regions, indices).fits_32_bits();
  for (int level = 0; level < regions.level_count; ++level) {
    fits = fits && map_layout(regions, level).fits_32_bits();
  }
  return with_variant(regions.dtype, regions.channels, fits, visit);
}

}  // namespace poolkit::cuda
