// Where ROIAlign samples a map or a volume, and with what weights.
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

  template <class Real>
  POOLKIT_HD Real shifted(Real coordinate) const {
    return coordinate - (aligned ? Real{0.5} : Real{0});
  }
  template <class Real>
  POOLKIT_HD Real raised(Real size) const {
    return !aligned && size < 1 ? 1 : size;
  }
};

/// Positions from `least` to `most`, both included.
template <class Real>
struct Interval {
  Real least, most;

  POOLKIT_HD static Interval between(Real a, Real b) {
    return a <= b ? Interval{a, b} : Interval{b, a};
  }
  POOLKIT_HD bool contains(Real at) const { return at >= least && at <= most; }

  /// The i of `all` whose position(i) lies here. Positions must be monotonic, so these are one run,
  /// and finding it does not take longer for a huge box.
  template <class Position>
  POOLKIT_HD Range run_of(Range all, const Position& position) const {
    if (all.empty()) return {};
    const Real first = position(all.begin);
    const Real last = position(all.end - 1);
    if (contains(first) && contains(last)) return all;
    const auto first_past = [&](bool far_edge) {
      Range open = all;
      while (!open.empty()) {
        const int64_t middle = (open.begin + open.end) / 2;
        const Real at = position(middle);
        const bool before = first <= last ? at < least : at > most;
        const bool past = !before && !(far_edge && contains(at));
        open = past ? Range{open.begin, middle} : Range{middle + 1, open.end};
      }
      return open.begin;
    };
    return {first_past(false), first_past(true)};
  }
};

/// The samples of a box along one of its sides. They run backwards if its size is negative.
template <class Real>
class SampleLine {
 public:
  SampleLine() = default;
  POOLKIT_HD SampleLine(Real start, Real size, int64_t bins, int64_t ratio)
      : start_(start), bin_(size / static_cast<Real>(bins)) {
    const auto adaptive = static_cast<int32_t>(std::ceil(bin_));
    grid_ = ratio > 0 ? static_cast<int32_t>(ratio) : adaptive > 0 ? adaptive : 0;
  }

  /// Samples per bin, on the map or not.
  POOLKIT_HD int64_t grid() const { return grid_; }
  POOLKIT_HD Real start() const { return start_; }
  POOLKIT_HD Real bin_size() const { return bin_; }

  /// Of sample i from the start of its bin.
  POOLKIT_HD Real offset(int64_t i) const {
    return (static_cast<Real>(i) + Real{0.5}) * bin_ / static_cast<Real>(grid_);
  }
  POOLKIT_HD Real position(int64_t bin, int64_t i) const {
    return start_ + static_cast<Real>(bin) * bin_ + offset(i);
  }

  /// Of some samples of each of some bins. Neither may be empty.
  POOLKIT_HD Interval<Real> positions(Range bins, Range samples) const {
    return Interval<Real>::between(position(bins.begin, samples.begin),
                                   position(bins.end - 1, samples.end - 1));
  }

  POOLKIT_HD Range samples_in(Interval<Real> interval, int64_t bin) const {
    return interval.run_of({0, grid_}, [&](int64_t i) { return position(bin, i); });
  }

 private:
  Real start_;
  Real bin_;
  int32_t grid_;
};

/// A sample along one axis: the two cells around it and their weights.
template <class Real>
struct Sample {
  int32_t low;
  int32_t high;
  Real low_weight;
  Real high_weight;
};

/// One axis of a map, as samples read it.
template <class Real>
struct MapAxis {
  int32_t length;

  /// A sample elsewhere counts as zero.
  POOLKIT_HD Interval<Real> reach() const { return {-1, static_cast<Real>(length)}; }
  POOLKIT_HD bool is_on_map(Real at) const { return reach().contains(at); }

  /// For a position that is on the map.
  POOLKIT_HD Sample<Real> sample_at(Real at) const {
    if (at < 0) at = 0;
    const auto low = static_cast<int32_t>(at);
    if (low >= length - 1) return {length - 1, length - 1, 1, 0};
    const Real fraction = at - static_cast<Real>(low);
    return {low, low + 1, 1 - fraction, fraction};
  }

  /// A run that holds every cell that samples at these positions touch.
  POOLKIT_HD Range cells_under(Interval<Real> positions) const {
    if (positions.most < -1 || positions.least > static_cast<Real>(length)) return {};
    return {sample_at(positions.least).low, sample_at(positions.most).high + 1};
  }
};

/// The samples of an upright box along one axis of its map.
template <class Real>
struct SampleAxis : SampleLine<Real>, MapAxis<Real> {
  SampleAxis() = default;
  POOLKIT_HD SampleAxis(Real from, Real to, int64_t bins, int64_t cells, Sampling sampling)
      : SampleLine<Real>(sampling.shifted(from),
                         sampling.raised(sampling.shifted(to) - sampling.shifted(from)), bins,
                         sampling.ratio),
        MapAxis<Real>{static_cast<int32_t>(cells)} {}

  /// The samples of a bin that lie on the map.
  POOLKIT_HD Range on_map(int64_t bin) const { return this->samples_in(this->reach(), bin); }

  POOLKIT_HD Sample<Real> sample(int64_t bin, int64_t i) const {
    return this->sample_at(this->position(bin, i));
  }

  /// A run that holds every cell that the samples of these bins touch.
  POOLKIT_HD Range cells(Range bins) const {
    if (this->grid() == 0 || bins.empty()) return {};
    return this->cells_under(this->positions(bins, {0, this->grid()}));
  }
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

/// The samples of a box in a volume.
template <class Real>
struct VolumeSamples {
  VolumeSamples() = default;
  POOLKIT_HD VolumeSamples(const Regions& regions, const VolumeBox<Real>& box, Sampling sampling)
      : z(box.z1, box.z2, regions.bins_z, regions.depth, sampling),
        y(box.y1, box.y2, regions.bins_y, regions.maps[0].height, sampling),
        x(box.x1, box.x2, regions.bins_x, regions.maps[0].width, sampling) {}

  /// The count can pass 2^63, so its last product is taken in double.
  POOLKIT_HD Real divisor() const {
    const double count = static_cast<double>(z.grid() * y.grid()) * static_cast<double>(x.grid());
    return static_cast<Real>(count > 0 ? count : 1);
  }

  SampleAxis<Real> z, y, x;
};

}  // namespace poolkit
