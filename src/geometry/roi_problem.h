// The ROI operators and their gradients as kernels receive them, validated. In a gradient problem
// `regions.maps` describes the gradients of the maps, and `regions.pooled` the incoming gradient.
#pragma once

#include "geometry/regions.h"
#include "geometry/roi_samples.h"
#include "poolkit/roi_align.h"

namespace poolkit {

struct RoiAlignProblem {
  Regions regions;
  Sampling sampling;
  RoiAlignMode mode;

  struct Data {
    const void* maps[kMaxPyramidLevels];
    BoxData boxes;
    void* out;
  };
};

struct RoiAlignBackwardProblem {
  Regions regions;
  Sampling sampling;

  struct Data {
    const void* grad_output;
    BoxData boxes;
    void* grad_maps[kMaxPyramidLevels];
  };
};

struct RoiPoolProblem {
  Regions regions;
  bool has_indices;
  DType index_dtype;
  Strides indices;

  struct Data {
    const void* x;
    BoxData boxes;
    void* out;
    void* indices;
  };
};

/// A gradient cell is the sum, from zero and in the wide type, of the bins that chose it, taken in
/// the order of the boxes and then of their bins.
struct RoiPoolBackwardProblem {
  Regions regions;
  DType index_dtype;
  Strides indices;

  struct Data {
    const void* grad_output;
    BoxData boxes;
    const void* indices;
    void* grad_input;
  };
};

}  // namespace poolkit
