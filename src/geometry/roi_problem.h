// The ROI operators and their gradients as kernels receive them, validated. In a gradient problem
// `regions.maps` describes the gradients of the maps, and `regions.pooled` the incoming gradient.
#pragma once

#include "geometry/regions.h"
#include "geometry/roi_samples.h"
#include "geometry/rotated_samples.h"
#include "poolkit/roi_align.h"

namespace poolkit {

struct RoiAlignData {
  const void* maps[kMaxPyramidLevels];
  BoxData boxes;
  void* out;
};

struct RoiAlignBackwardData {
  const void* grad_output;
  BoxData boxes;
  void* grad_maps[kMaxPyramidLevels];
};

// The three kinds of ROIAlign. In each, Samples<Real>(regions, box<Real>(data, k), sampling) are
// the samples of row k.

struct UprightRegions {
  Regions regions;
  Sampling sampling;

  template <class Real>
  using Samples = BoxSamples<Real>;
  template <class Real>
  POOLKIT_HD Box<Real> box(BoxData data, int64_t k) const {
    return regions.box<Real>(data, k);
  }
};

struct RotatedRegions {
  Regions regions;
  RotatedSampling sampling;

  template <class Real>
  using Samples = RotatedSamples<Real>;
  template <class Real>
  POOLKIT_HD RotatedBox<Real> box(BoxData data, int64_t k) const {
    return regions.rotated_box<Real>(data, k, sampling.aligned);
  }
};

struct VolumeRegions {
  Regions regions;
  Sampling sampling;

  template <class Real>
  using Samples = VolumeSamples<Real>;
  template <class Real>
  POOLKIT_HD VolumeBox<Real> box(BoxData data, int64_t k) const {
    return regions.volume_box<Real>(data, k);
  }
};

struct RoiAlignProblem : UprightRegions {
  using Data = RoiAlignData;
  RoiAlignMode mode;
};
struct RoiAlignRotatedProblem : RotatedRegions {
  using Data = RoiAlignData;
};
struct RoiAlign3dProblem : VolumeRegions {
  using Data = RoiAlignData;
};

struct RoiAlignBackwardProblem : UprightRegions {
  using Data = RoiAlignBackwardData;
};
struct RoiAlignRotatedBackwardProblem : RotatedRegions {
  using Data = RoiAlignBackwardData;
};
struct RoiAlign3dBackwardProblem : VolumeRegions {
  using Data = RoiAlignBackwardData;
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
