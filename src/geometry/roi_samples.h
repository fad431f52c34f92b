// Where ROIAlign samples a map, and with what weights.
//
// The order of every floating-point operation here is part of the definition: it is what makes the
// results equal torchvision's bit for bit. Compile it without contraction into FMA.
#pragma once

#include <cmath>
#include <cstdint>

#include "core/portable.h"
#include "geometry/range.h"
#include "geometry/regions.h"

namespace poolkit {

struct Sampling {
  int64_t ratio = 0;  ///< Samples per bin and axis; 0 adapts to the box.
  bool aligned = false;

  /// The most samples of one box that can lie on an axis of a map, whatever the box's size.
  /// Adaptive samples are one to a bin, or else more than half a cell apart; the constant covers
  /// the rounding of positions near kMaxCoordinate.
  POOLKIT_HD int64_t most_samples(int64_t bins, int64_t length) const {
    return ratio > 0 ? bins * ratio : bins + 2 * length + 128;
  }
};

/// A sample along one axis: the two cells around it and their weights.
template <class Real>
struct Sample {
  int32_t low;
  int32_t high;
  Real low_weight;
  Real high_weight;
};

/// The samples of one box along one axis.
template <class Real>
class SampleAxis {
 public:
  SampleAxis() = default;
  POOLKIT_HD SampleAxis(Real from, Real to, int64_t bins, int64_t length, Sampling sampling)
      : length_(static_cast<int32_t>(length)) {
    const Real shift = sampling.aligned ? Real{0.5} : Real{0};
    start_ = from - shift;
    Real size = (to - shift) - start_;
    if (!sampling.aligned && size < 1) size = 1;
    bin_ = size / static_cast<Real>(bins);
    const auto adaptive = static_cast<int32_t>(std::ceil(bin_));
    grid_ = sampling.ratio > 0 ? static_cast<int32_t>(sampling.ratio) : adaptive > 0 ? adaptive : 0;
  }

  /// Samples per bin, on the map or not.
  POOLKIT_HD int64_t grid() const { return grid_; }

  POOLKIT_HD Real position(int64_t bin, int64_t i) const {
    return start_ + static_cast<Real>(bin) * bin_ +
           (static_cast<Real>(i) + Real{0.5}) * bin_ / static_cast<Real>(grid_);
  }

  POOLKIT_HD bool is_on_map(Real at) const { return at >= -1 && at <= static_cast<Real>(length_); }

  /// The samples of a bin that lie on the map. Positions are monotonic, so these are one run, and
  /// finding it does not take longer for a huge box.
  POOLKIT_HD Range on_map(int64_t bin) const {
    if (grid_ == 0) return {};
    if (is_on_map(position(bin, 0)) && is_on_map(position(bin, grid_ - 1))) return {0, grid_};
    return {first_past(bin, /*far_edge=*/false), first_past(bin, /*far_edge=*/true)};
  }

  /// For a position that is on the map.
  POOLKIT_HD Sample<Real> sample_at(Real at) const {
    if (at < 0) at = 0;
    const auto low = static_cast<int32_t>(at);
    if (low >= length_ - 1) return {length_ - 1, length_ - 1, 1, 0};
    const Real fraction = at - static_cast<Real>(low);
    return {low, low + 1, 1 - fraction, fraction};
  }

  POOLKIT_HD Sample<Real> sample(int64_t bin, int64_t i) const {
    return sample_at(position(bin, i));
  }

  /// A run that holds every cell that the samples of these bins touch.
  POOLKIT_HD Range cells(Range bins) const {
    if (grid_ == 0 || bins.empty()) return {};
    const Real first = position(bins.begin, 0);
    const Real last = position(bins.end - 1, grid_ - 1);
    const Real least = is_inverted() ? last : first;
    const Real most = is_inverted() ? first : last;
    if (most < -1 || least > static_cast<Real>(length_)) return {};
    return {sample_at(least).low, sample_at(most).high + 1};
  }

 private:
  /// Only an aligned box with a fixed ratio has samples while it is inverted; they run backwards.
  POOLKIT_HD bool is_inverted() const { return bin_ < 0; }

  /// The first sample that has crossed onto the map, or off its far edge.
  POOLKIT_HD int64_t first_past(int64_t bin, bool far_edge) const {
    Range open{0, grid_};
    while (!open.empty()) {
      const int64_t middle = (open.begin + open.end) / 2;
      const Real at = position(bin, middle);
      const bool below = at < -1;
      const bool above = at > static_cast<Real>(length_);
      const bool past =
          far_edge ? (is_inverted() ? below : above) : !(is_inverted() ? above : below);
      open = past ? Range{open.begin, middle} : Range{middle + 1, open.end};
    }
    return open.begin;
  }

  Real start_;
  Real bin_;
  int32_t grid_;
  int32_t length_;
};

/// The samples of one box.
template <class Real>
struct BoxSamples {
  BoxSamples() = default;
  POOLKIT_HD BoxSamples(const Regions& regions, const Box<Real>& box, Sampling sampling)
      : y(box.y1, box.y2, regions.bins_y, regions.maps[box.level].height, sampling),
        x(box.x1, box.x2, regions.bins_x, regions.maps[box.level].width, sampling) {}

  /// Samples per bin, on the map or not.
  POOLKIT_HD int64_t per_bin() const { return y.grid() * x.grid(); }
  /// What a bin's sum is divided by.
  POOLKIT_HD Real divisor() const { return static_cast<Real>(per_bin() > 0 ? per_bin() : 1); }

  SampleAxis<Real> y, x;
};

}  // namespace poolkit
