// How ROIPooling divides a box, for PlacePatches.
#pragma once

#include "cuda/device/platform.h"
#include "geometry/roi_bins.h"

namespace poolkit::cuda {

template <class RealType>
struct CellBinning {
  using Real = RealType;
  using Bins = BoxBins<Real>;

  template <class Problem>
  explicit CellBinning(const Problem& /*problem*/) {}

  POOLKIT_DEVICE Bins operator()(const Regions& regions, const Box<Real>& box) const {
    return {regions, box};
  }
};

}  // namespace poolkit::cuda
