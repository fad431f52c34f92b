// ROIAlign of upright boxes, rotated boxes and volumes. They differ only in for_each_sample().
#include <array>
#include <cmath>
#include <limits>

#include "core/element.h"
#include "geometry/maximum.h"
#include "geometry/roi_problem.h"
#include "reference/gradient_plane.h"
#include "reference/points.h"
#include "reference/reference.h"

namespace poolkit::reference {
namespace {

template <class Real>
struct Corner {
  Point cell;
  Real weight;
};

template <class Real>
std::array<Corner<Real>, 4> corners_of(const Sample<Real>& y, const Sample<Real>& x) {
  return {{{{0, y.low, x.low}, y.low_weight * x.low_weight},
           {{0, y.low, x.high}, y.low_weight * x.high_weight},
           {{0, y.high, x.low}, y.high_weight * x.low_weight},
           {{0, y.high, x.high}, y.high_weight * x.high_weight}}};
}

template <class Real>
std::array<Corner<Real>, 8> corners_of(const Sample<Real>& z, const Sample<Real>& y,
                                       const Sample<Real>& x) {
  std::array<Corner<Real>, 8> corners;
  auto next = corners.begin();
  for (const Corner<Real>& line : corners_of(z, y)) {
    *next++ = {{line.cell.h, line.cell.w, x.low}, line.weight * x.low_weight};
    *next++ = {{line.cell.h, line.cell.w, x.high}, line.weight * x.high_weight};
  }
  return corners;
}

template <class Real, class Visit>
void for_each_on_map(const SampleAxis<Real>& axis, int64_t bin, const Visit& visit) {
  const Range run = axis.on_map(bin);
  for (int64_t i = run.begin; i < run.end; ++i) visit(axis.sample(bin, i));
}

// Each of these visits the corners of a bin's samples that lie on the map, in row-major order.

template <class Real, class Visit>
void for_each_sample(const BoxSamples<Real>& samples, Point bin, const Visit& visit) {
  for_each_on_map(samples.y, bin.h, [&](const Sample<Real>& y) {
    for_each_on_map(samples.x, bin.w, [&](const Sample<Real>& x) { visit(corners_of(y, x)); });
  });
}

template <class Real, class Visit>
void for_each_sample(const VolumeSamples<Real>& samples, Point bin, const Visit& visit) {
  if (samples.y.on_map(bin.h).empty() || samples.x.on_map(bin.w).empty()) return;
  for_each_on_map(samples.z, bin.d, [&](const Sample<Real>& z) {
    for_each_on_map(samples.y, bin.h, [&](const Sample<Real>& y) {
      for_each_on_map(samples.x, bin.w, [&](const Sample<Real>& x) { visit(corners_of(z, y, x)); });
    });
  });
}

template <class Real, class Visit>
void for_each_sample(const RotatedSamples<Real>& samples, Point bin, const Visit& visit) {
  if (samples.u.samples_in(samples.u_reach(), bin.w).empty()) return;
  const Range rows = samples.v.samples_in(samples.v_reach(), bin.h);
  for (int64_t i = rows.begin; i < rows.end; ++i) {
    const Real v = samples.v.position(bin.h, i);
    const Range run = samples.on_map(v, bin.w);
    for (int64_t j = run.begin; j < run.end; ++j) {
      const Real u = samples.u.position(bin.w, j);
      visit(corners_of(samples.rows.sample_at(samples.y(v, u)),
                       samples.columns.sample_at(samples.x(v, u))));
    }
  }
}

// `read(cell)` gives a cell of the box's plane.
template <class Corners, class Read>
auto interpolate(const Corners& corners, const Read& read) {
  auto value = corners[0].weight * read(corners[0].cell);
  for (size_t i = 1; i < corners.size(); ++i) value += corners[i].weight * read(corners[i].cell);
  return value;
}

constexpr auto average_bin = [](const auto& samples, Point bin, const auto& read) {
  decltype(samples.divisor()) sum = 0;
  for_each_sample(samples, bin, [&](const auto& corners) { sum += interpolate(corners, read); });
  return sum / samples.divisor();
};

template <class Real>
Real larger(Real best, Real value) {
  return replaces(value, best) ? value : best;
}

template <class Real, class Read>
Real largest_in_bin(RoiAlignMode mode, const BoxSamples<Real>& samples, Point bin,
                    const Read& read) {
  Real best = -std::numeric_limits<Real>::infinity();
  int64_t on_map = 0;
  for_each_sample(samples, bin, [&](const std::array<Corner<Real>, 4>& corners) {
    const auto term = [&](int i) { return corners[i].weight * read(corners[i].cell); };
    best = larger(best, mode == RoiAlignMode::kMax
                            ? interpolate(corners, read)
                            : larger(larger(term(0), term(1)), larger(term(2), term(3))));
    ++on_map;
  });
  // A sample off the map counts as zero, and so does a bin without samples.
  return on_map == 0 || on_map < samples.per_bin() ? larger(best, Real{0}) : best;
}

Point bins_of(const Regions& regions) { return {regions.bins_z, regions.bins_y, regions.bins_x}; }

template <class T>
void store_bin(void* out, DType dtype, int64_t offset, auto value) {
  if constexpr (std::is_same_v<T, uint8_t>) {
    if (dtype == DType::kFloat32) return store<float>(out, offset, value);
    store<T>(out, offset, static_cast<T>(std::nearbyint(value)));
  } else {
    store<T>(out, offset, value);
  }
}

template <class T, class Problem, class PoolBin>
void pool_boxes(const Problem& problem, const RoiAlignData& data, const PoolBin& pool_bin) {
  using Real = std::common_type_t<Wide<T>, float>;
  const Regions& regions = problem.regions;
  for (int64_t k = 0; k < regions.box_count; ++k) {
    const auto box = problem.template box<Real>(data.boxes, k);
    const typename Problem::template Samples<Real> samples(regions, box, problem.sampling);
    const Strides& strides = regions.maps[box.level].strides;
    for (int64_t c = 0; c < regions.channels; ++c) {
      const auto read = [&](Point cell) -> Real {
        return load<T>(data.maps[box.level], offset_of(strides, box.image, c, cell));
      };
      for_each_point(bins_of(regions), [&](Point bin) {
        store_bin<T>(data.out, regions.pooled_dtype, offset_of(regions.pooled, k, c, bin),
                     pool_bin(samples, bin, read));
      });
    }
  }
}

template <class T, class Problem>
void spread_boxes(const Problem& problem, const RoiAlignBackwardData& data, int level) {
  const Regions& regions = problem.regions;
  const FeatureMap& map = regions.maps[level];
  const Point extent{regions.depth, map.height, map.width};
  GradientPlane<T> plane(extent);
  for (int64_t n = 0; n < regions.batch; ++n) {
    for (int64_t c = 0; c < regions.channels; ++c) {
      for (int64_t k = 0; k < regions.box_count; ++k) {
        const auto box = problem.template box<Wide<T>>(data.boxes, k);
        if (box.level != level || box.image != n) continue;
        const typename Problem::template Samples<Wide<T>> samples(regions, box, problem.sampling);
        for_each_point(bins_of(regions), [&](Point bin) {
          const auto gradient = load<T>(data.grad_output, offset_of(regions.pooled, k, c, bin));
          for_each_sample(samples, bin, [&](const auto& corners) {
            for (const auto& at : corners) {
              plane.add(extent.index_of(at.cell), gradient * at.weight / samples.divisor());
            }
          });
        });
      }
      plane.flush(data.grad_maps[level], map.strides, n, c);
    }
  }
}

template <class Problem, class PoolBin>
void forward(const Problem& problem, const RoiAlignData& data, const PoolBin& pool_bin) {
  if (problem.regions.dtype == DType::kUInt8) return pool_boxes<uint8_t>(problem, data, pool_bin);
  with_floating_type(problem.regions.dtype,
                     [&]<class T>(T) { pool_boxes<T>(problem, data, pool_bin); });
}

template <class Problem>
void backward(const Problem& problem, const RoiAlignBackwardData& data) {
  for (int level = 0; level < problem.regions.level_count; ++level) {
    with_floating_type(problem.regions.dtype,
                       [&]<class T>(T) { spread_boxes<T>(problem, data, level); });
  }
}

}  // namespace

template <>
void run(const RoiAlignProblem& problem, const RoiAlignData& data) {
  if (problem.mode == RoiAlignMode::kAverage) return forward(problem, data, average_bin);
  forward(problem, data, [&](const auto& samples, Point bin, const auto& read) {
    return largest_in_bin(problem.mode, samples, bin, read);
  });
}

template <>
void run(const RoiAlignRotatedProblem& problem, const RoiAlignData& data) {
  forward(problem, data, average_bin);
}

template <>
void run(const RoiAlign3dProblem& problem, const RoiAlignData& data) {
  forward(problem, data, average_bin);
}

template <>
void run(const RoiAlignBackwardProblem& problem, const RoiAlignBackwardData& data) {
  backward(problem, data);
}

template <>
void run(const RoiAlignRotatedBackwardProblem& problem, const RoiAlignBackwardData& data) {
  backward(problem, data);
}

template <>
void run(const RoiAlign3dBackwardProblem& problem, const RoiAlignBackwardData& data) {
  backward(problem, data);
}

}  // namespace poolkit::reference
