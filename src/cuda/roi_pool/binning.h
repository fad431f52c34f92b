// How ROIPooling divides a box, for PlacePatches.
#pragma once

#include "cuda/roi/patches.h"
#include "geometry/roi_bins.h"

namespace poolkit::cuda {

template <class RealType>
struct CellBinning {
  using Real = RealType;
  using Bins = BoxBins<Real>;

  template <class Problem>
  explicit CellBinning(const Problem& problem) : regions(problem.regions) {}

  POOLKIT_DEVICE Box<Real> box(BoxData data, int64_t k) const { return regions.box<Real>(data, k); }
  POOLKIT_DEVICE Bins bins(const Box<Real>& box) const { return {regions, box}; }
  POOLKIT_DEVICE static Area area(const Bins& bins, const BinSpans& own) {
    return {{0, 1},
            Span::of(bins.y.cells(own.rows.range())),
            Span::of(bins.x.cells(own.columns.range()))};
  }

  Regions regions;
};

}  // namespace poolkit::cuda
