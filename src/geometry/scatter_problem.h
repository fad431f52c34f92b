// Moves between a pooled tensor and the cells that its indices name, anywhere in their planes.
#pragma once

#include "core/strides.h"
#include "geometry/window.h"

namespace poolkit {

struct IndexedPlanes {
  DType dtype, index_dtype;
  int64_t batch, channels;
  Point pooled_extent, whole_extent;
  Strides pooled, indices, whole;
};

/// From pooled to whole, among zeros. Elements are taken in scan order, and either replace their
/// cell, which is unpooling, or add to it in the wide type, which is the gradient of a maximum.
struct ScatterProblem : IndexedPlanes {
  bool adds;

  struct Data {
    const void* pooled;
    const void* indices;
    void* whole;
  };
};

/// The transpose of unpooling: of the elements that name a cell, the last takes it, the rest zero.
struct GatherProblem : IndexedPlanes {
  struct Data {
    const void* whole;
    const void* indices;
    void* pooled;
  };
};

}  // namespace poolkit
