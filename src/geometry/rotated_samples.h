// Where ROIAlign samples a map under a rotated box.
//
// As in roi_samples.h the order of operations is part of the definition. It gives detectron2's
// bits.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>

#include "geometry/roi_samples.h"

namespace poolkit {

struct RotatedSampling : Sampling {
  bool radians = false;
  bool clockwise = false;

  /// In radians, counter-clockwise.
  template <class Real>
  POOLKIT_HD Real turn(Real angle) const {
    constexpr double kPi = 3.14159265358979323846;
    const Real size = radians ? angle : static_cast<Real>(static_cast<double>(angle) * kPi / 180);
    return clockwise ? -size : size;
  }
};

/// The samples of one box. In its own frame, which starts from its centre, v runs down its height
/// and u along its width.
template <class Real>
struct RotatedSamples {
  RotatedSamples() = default;
  POOLKIT_HD RotatedSamples(const Regions& regions, const RotatedBox<Real>& box,
                            RotatedSampling sampling)
      : v(centred(sampling.raised(box.height), regions.bins_y, sampling)),
        u(centred(sampling.raised(box.width), regions.bins_x, sampling)),
        rows{static_cast<int32_t>(regions.maps[box.level].height)},
        columns{static_cast<int32_t>(regions.maps[box.level].width)},
        cy(sampling.shifted(box.cy)),
        cx(sampling.shifted(box.cx)),
        cosine(static_cast<Real>(std::cos(static_cast<double>(sampling.turn(box.angle))))),
        sine(static_cast<Real>(std::sin(static_cast<double>(sampling.turn(box.angle))))) {}

  // On the map. Even as rounded, both are monotonic in each argument.
  POOLKIT_HD Real y(Real at_v, Real at_u) const { return (at_v * cosine - at_u * sine) + cy; }
  POOLKIT_HD Real x(Real at_v, Real at_u) const { return (at_v * sine + at_u * cosine) + cx; }

  /// What a bin's sum is divided by.
  POOLKIT_HD Real divisor() const {
    const int64_t count = v.grid() * u.grid();
    return static_cast<Real>(count > 0 ? count : 1);
  }

  // No sample outside these is on the map, so a huge box costs no more than the map under it.
  POOLKIT_HD Interval<Real> v_reach() const { return v_reach(rows.reach(), columns.reach()); }
  POOLKIT_HD Interval<Real> u_reach() const { return u_reach(rows.reach(), columns.reach()); }
  // The same for any rectangle of positions on the map.
  POOLKIT_HD Interval<Real> v_reach(Interval<Real> ys, Interval<Real> xs) const {
    return shadow(ys, xs, cosine, sine);
  }
  POOLKIT_HD Interval<Real> u_reach(Interval<Real> ys, Interval<Real> xs) const {
    return shadow(ys, xs, -sine, cosine);
  }

  /// The samples of a bin, in its row at `at_v`, that lie on the map.
  POOLKIT_HD Range on_map(Real at_v, int64_t bin_x) const {
    const Range between_rows = rows.reach().run_of(
        {0, u.grid()}, [&](int64_t j) { return y(at_v, u.position(bin_x, j)); });
    return columns.reach().run_of(between_rows,
                                  [&](int64_t j) { return x(at_v, u.position(bin_x, j)); });
  }

  /// Narrows some samples of a bin to those that, in some row among `vs`, may lie in a window.
  Range near_window(Interval<Real> vs, int64_t bin_x, Range samples, Interval<Real> ys,
                    Interval<Real> xs) const {
    constexpr Real kFar = std::numeric_limits<Real>::infinity();
    const auto keep = [&](auto coordinate, Interval<Real> ends, Interval<Real> window) {
      const auto in_row = [&](Real at_v) {
        return [&, at_v](int64_t j) { return (this->*coordinate)(at_v, u.position(bin_x, j)); };
      };
      samples = Interval<Real>{window.least, kFar}.run_of(samples, in_row(ends.most));
      samples = Interval<Real>{-kFar, window.most}.run_of(samples, in_row(ends.least));
    };
    keep(&RotatedSamples::y, rising(vs, cosine), ys);
    keep(&RotatedSamples::x, rising(vs, sine), xs);
    return samples;
  }

  // Runs that hold every cell that the samples in a rectangle of the box touch.
  POOLKIT_HD Range rows_under(Interval<Real> vs, Interval<Real> us) const {
    const Interval<Real> top = rising(vs, cosine);
    const Interval<Real> side = rising(us, -sine);
    return rows.cells_under({y(top.least, side.least), y(top.most, side.most)});
  }
  POOLKIT_HD Range columns_under(Interval<Real> vs, Interval<Real> us) const {
    const Interval<Real> top = rising(vs, sine);
    const Interval<Real> side = rising(us, cosine);
    return columns.cells_under({x(top.least, side.least), x(top.most, side.most)});
  }

  SampleLine<Real> v, u;
  MapAxis<Real> rows, columns;
  Real cy, cx;
  Real cosine, sine;

 private:
  POOLKIT_HD static SampleLine<Real> centred(Real size, int64_t bins, Sampling sampling) {
    return {-size / 2, size, bins, sampling.ratio};
  }

  /// The ends in the order in which their products with `factor` rise.
  POOLKIT_HD static Interval<Real> rising(Interval<Real> ends, Real factor) {
    return factor < 0 ? Interval<Real>{ends.most, ends.least} : ends;
  }

  /// A rectangle, projected on the line through the centre that has this direction.
  POOLKIT_HD Interval<Real> shadow(Interval<Real> ys, Interval<Real> xs, Real along_y,
                                   Real along_x) const {
    const Real half_height = (ys.most - ys.least) / 2;
    const Real half_width = (xs.most - xs.least) / 2;
    const Real middle =
        (ys.least + half_height - cy) * along_y + (xs.least + half_width - cx) * along_x;
    // Several times what rounding can move a position, here and in y() and x().
    const Real slack = (std::abs(cy) + std::abs(cx) + ys.most + xs.most) * Real{0x1p-18};
    const Real radius = half_height * std::abs(along_y) + half_width * std::abs(along_x) + slack;
    return {middle - radius, middle + radius};
  }
};

}  // namespace poolkit
