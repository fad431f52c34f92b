// How ROIAlign divides a box, for PlacePatches.
#pragma once

#include "cuda/device/platform.h"
#include "geometry/roi_problem.h"

namespace poolkit::cuda {

template <class RealType>
struct SampleBinning {
  using Real = RealType;
  using Bins = BoxSamples<Real>;

  template <class Problem>
  explicit SampleBinning(const Problem& problem) : sampling(problem.sampling) {}

  POOLKIT_DEVICE Bins operator()(const Regions& regions, const Box<Real>& box) const {
    return {regions, box, sampling};
  }

  Sampling sampling;
};

}  // namespace poolkit::cuda
