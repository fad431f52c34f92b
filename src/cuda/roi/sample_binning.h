// How the three kinds of ROIAlign divide a box, for PlacePatches.
#pragma once

#include "cuda/roi/patches.h"
#include "geometry/roi_problem.h"

namespace poolkit::cuda {

/// `Kind` is UprightRegions, RotatedRegions or VolumeRegions.
template <class Kind, class Real>
struct SampleBinning : Kind {
  using Bins = typename Kind::template Samples<Real>;

  explicit SampleBinning(const Kind& kind) : Kind(kind) {}

  POOLKIT_DEVICE auto box(BoxData data, int64_t k) const {
    return Kind::template box<Real>(data, k);
  }

  template <class AnyBox>
  POOLKIT_DEVICE Bins bins(const AnyBox& box) const {
    return {this->regions, box, this->sampling};
  }

  POOLKIT_DEVICE static Area area(const Bins& bins, const BinSpans& own) {
    const Range rows = own.rows.range(), columns = own.columns.range();
    if constexpr (std::is_same_v<Kind, RotatedRegions>) {
      if (bins.v.grid() == 0 || bins.u.grid() == 0) return {};
      const Interval<Real> vs = bins.v.positions(rows, {0, bins.v.grid()});
      const Interval<Real> us = bins.u.positions(columns, {0, bins.u.grid()});
      return {{0, 1}, Span::of(bins.rows_under(vs, us)), Span::of(bins.columns_under(vs, us))};
    } else {
      Area area{{0, 1}, Span::of(bins.y.cells(rows)), Span::of(bins.x.cells(columns))};
      if constexpr (std::is_same_v<Kind, VolumeRegions>) {
        area.slices = Span::of(bins.z.cells({own.slice, own.slice + 1}));
      }
      return area;
    }
  }
};

}  // namespace poolkit::cuda
