// Which cells each bin of ROIPooling covers.
#pragma once

#include <cmath>
#include <cstdint>

#include "core/portable.h"
#include "geometry/range.h"
#include "geometry/regions.h"

namespace poolkit {

/// The bins of one box along one axis.
template <class Real>
class BinAxis {
 public:
  BinAxis() = default;
  POOLKIT_HD BinAxis(Real from, Real to, int64_t bins, int64_t length)
      : start_(static_cast<int32_t>(std::round(from))), length_(static_cast<int32_t>(length)) {
    const int32_t size = static_cast<int32_t>(std::round(to)) - start_ + 1;
    bin_ = static_cast<Real>(size > 1 ? size : 1) / static_cast<Real>(bins);
  }

  /// The cells under a run of bins, clipped to the map. The edges are rounded in floating point, as
  /// specified: exact arithmetic would end the last of 7 bins over 57 cells one cell sooner.
  POOLKIT_HD Range cells(Range bins) const {
    const auto begin = static_cast<int64_t>(std::floor(static_cast<Real>(bins.begin) * bin_));
    const auto end = static_cast<int64_t>(std::ceil(static_cast<Real>(bins.end) * bin_));
    return intersection({start_ + begin, start_ + end}, {0, length_});
  }

  POOLKIT_HD Range cells(int64_t bin) const { return cells({bin, bin + 1}); }

 private:
  int32_t start_;
  int32_t length_;
  Real bin_;
};

/// The bins of one box.
template <class Real>
struct BoxBins {
  BoxBins() = default;
  POOLKIT_HD BoxBins(const Regions& regions, const Box<Real>& box)
      : y(box.y1, box.y2, regions.bins_y, regions.maps[box.level].height),
        x(box.x1, box.x2, regions.bins_x, regions.maps[box.level].width) {}

  BinAxis<Real> y, x;
};

}  // namespace poolkit
