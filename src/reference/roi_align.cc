#include <array>
#include <limits>

#include "core/element.h"
#include "geometry/maximum.h"
#include "geometry/roi_problem.h"
#include "reference/gradient_plane.h"
#include "reference/reference.h"

namespace poolkit::reference {
namespace {

template <class Real>
struct Corner {
  int64_t row, column;
  Real weight;
};

template <class Real>
using Corners = std::array<Corner<Real>, 4>;

// Visits the four corners of each sample of a bin that lies on the map, rows outermost.
template <class Real, class Visit>
void for_each_sample(const BoxSamples<Real>& samples, int64_t bin_y, int64_t bin_x,
                     const Visit& visit) {
  const Range rows = samples.y.on_map(bin_y);
  const Range columns = samples.x.on_map(bin_x);
  for (int64_t i = rows.begin; i < rows.end; ++i) {
    const Sample<Real> y = samples.y.sample(bin_y, i);
    for (int64_t j = columns.begin; j < columns.end; ++j) {
      const Sample<Real> x = samples.x.sample(bin_x, j);
      visit(Corners<Real>{{{y.low, x.low, y.low_weight * x.low_weight},
                           {y.low, x.high, y.low_weight * x.high_weight},
                           {y.high, x.low, y.high_weight * x.low_weight},
                           {y.high, x.high, y.high_weight * x.high_weight}}});
    }
  }
}

template <class Real>
Real larger(Real best, Real value) {
  return replaces(value, best) ? value : best;
}

// `read(row, column)` gives a cell of the box's plane.
template <class Real, class Read>
Real pool_bin(RoiAlignMode mode, const BoxSamples<Real>& samples, int64_t bin_y, int64_t bin_x,
              const Read& read) {
  Real result = mode == RoiAlignMode::kAverage ? 0 : -std::numeric_limits<Real>::infinity();
  int64_t on_map = 0;
  for_each_sample(samples, bin_y, bin_x, [&](const Corners<Real>& corners) {
    const auto term = [&](const Corner<Real>& at) { return at.weight * read(at.row, at.column); };
    const Real a = term(corners[0]);
    const Real b = term(corners[1]);
    const Real c = term(corners[2]);
    const Real d = term(corners[3]);
    const Real value =
        mode == RoiAlignMode::kMaxCorner ? larger(larger(a, b), larger(c, d)) : ((a + b) + c) + d;
    result = mode == RoiAlignMode::kAverage ? result + value : larger(result, value);
    ++on_map;
  });
  if (mode == RoiAlignMode::kAverage) return result / samples.divisor();
  // A sample off the map counts as zero, and so does a bin without samples.
  return on_map == 0 || on_map < samples.per_bin() ? larger(result, Real{0}) : result;
}

template <class T>
void roi_align(const RoiAlignProblem& problem, const RoiAlignProblem::Data& data) {
  using Real = Wide<T>;
  const Regions& regions = problem.regions;
  for (int64_t k = 0; k < regions.box_count; ++k) {
    const auto box = regions.box<Real>(data.boxes, k);
    const BoxSamples<Real> samples(regions, box, problem.sampling);
    const Strides& strides = regions.maps[box.level].strides;
    for (int64_t c = 0; c < regions.channels; ++c) {
      const auto read = [&](int64_t row, int64_t column) {
        return load<T>(data.maps[box.level],
                       strides.plane(box.image, c) + strides.cell(row, column));
      };
      for (int64_t bin_y = 0; bin_y < regions.bins_y; ++bin_y) {
        for (int64_t bin_x = 0; bin_x < regions.bins_x; ++bin_x) {
          store<T>(data.out, regions.pooled.plane(k, c) + regions.pooled.cell(bin_y, bin_x),
                   pool_bin(problem.mode, samples, bin_y, bin_x, read));
        }
      }
    }
  }
}

// Adds what one channel of box k gives to its plane.
template <class T>
void spread_box(const RoiAlignBackwardProblem& problem, const void* grad_output, int64_t k,
                int64_t channel, const Box<Wide<T>>& box, GradientPlane<T>& plane) {
  using Real = Wide<T>;
  const Regions& regions = problem.regions;
  const BoxSamples<Real> samples(regions, box, problem.sampling);
  const int64_t width = regions.maps[box.level].width;
  for (int64_t bin_y = 0; bin_y < regions.bins_y; ++bin_y) {
    for (int64_t bin_x = 0; bin_x < regions.bins_x; ++bin_x) {
      const Real gradient = load<T>(
          grad_output, regions.pooled.plane(k, channel) + regions.pooled.cell(bin_y, bin_x));
      for_each_sample(samples, bin_y, bin_x, [&](const Corners<Real>& corners) {
        for (const Corner<Real>& at : corners) {
          plane.add(at.row * width + at.column, gradient * at.weight / samples.divisor());
        }
      });
    }
  }
}

template <class T>
void roi_align_backward(const RoiAlignBackwardProblem& problem,
                        const RoiAlignBackwardProblem::Data& data, int level) {
  const Regions& regions = problem.regions;
  const FeatureMap& map = regions.maps[level];
  GradientPlane<T> plane({1, map.height, map.width});
  for (int64_t n = 0; n < regions.batch; ++n) {
    for (int64_t c = 0; c < regions.channels; ++c) {
      for (int64_t k = 0; k < regions.box_count; ++k) {
        const auto box = regions.box<Wide<T>>(data.boxes, k);
        if (box.level != level || box.image != n) continue;
        spread_box(problem, data.grad_output, k, c, box, plane);
      }
      plane.flush(data.grad_maps[level], map.strides, n, c);
    }
  }
}

}  // namespace

template <>
void run(const RoiAlignProblem& problem, const RoiAlignProblem::Data& data) {
  with_floating_type(problem.regions.dtype, [&]<class T>(T) { roi_align<T>(problem, data); });
}

template <>
void run(const RoiAlignBackwardProblem& problem, const RoiAlignBackwardProblem::Data& data) {
  with_floating_type(problem.regions.dtype, [&]<class T>(T) {
    for (int level = 0; level < problem.regions.level_count; ++level) {
      roi_align_backward<T>(problem, data, level);
    }
  });
}

}  // namespace poolkit::reference
