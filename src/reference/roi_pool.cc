#include "core/element.h"
#include "geometry/maximum.h"
#include "geometry/roi_bins.h"
#include "geometry/roi_problem.h"
#include "reference/gradient_plane.h"
#include "reference/reference.h"

namespace poolkit::reference {
namespace {

// The defaults are the result for an empty bin.
template <class Real>
struct Maximum {
  Real value = 0;
  int64_t index = -1;
};

template <class T>
Maximum<Wide<T>> find_maximum(const void* x, const FeatureMap& map, int64_t plane, Range rows,
                              Range columns) {
  Maximum<Wide<T>> best;
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    for (int64_t column = columns.begin; column < columns.end; ++column) {
      const auto value = load<T>(x, plane + map.strides.cell(row, column));
      if (best.index < 0 || replaces(value, best.value)) best = {value, row * map.width + column};
    }
  }
  return best;
}

template <class T>
void roi_pool(const RoiPoolProblem& problem, const RoiPoolProblem::Data& data) {
  const Regions& regions = problem.regions;
  const FeatureMap& map = regions.maps[0];
  for (int64_t k = 0; k < regions.box_count; ++k) {
    const auto box = regions.box<Wide<T>>(data.boxes, k);
    const BoxBins bins(regions, box);
    for (int64_t c = 0; c < regions.channels; ++c) {
      for (int64_t y = 0; y < regions.bins_y; ++y) {
        for (int64_t x = 0; x < regions.bins_x; ++x) {
          const auto best = find_maximum<T>(data.x, map, map.strides.plane(box.image, c),
                                            bins.y.cells(y), bins.x.cells(x));
          store<T>(data.out, regions.pooled.plane(k, c) + regions.pooled.cell(y, x), best.value);
          if (!problem.has_indices) continue;
          store_index(problem.index_dtype, data.indices,
                      problem.indices.plane(k, c) + problem.indices.cell(y, x), best.index);
        }
      }
    }
  }
}

template <class T>
void roi_pool_backward(const RoiPoolBackwardProblem& problem,
                       const RoiPoolBackwardProblem::Data& data) {
  const Regions& regions = problem.regions;
  const FeatureMap& map = regions.maps[0];
  GradientPlane<T> plane({1, map.height, map.width});
  const auto scatter_box = [&](int64_t k, int64_t c) {
    for (int64_t y = 0; y < regions.bins_y; ++y) {
      for (int64_t x = 0; x < regions.bins_x; ++x) {
        const int64_t cell = load_index(problem.index_dtype, data.indices,
                                        problem.indices.plane(k, c) + problem.indices.cell(y, x));
        if (cell < 0) continue;
        plane.add(cell, load<T>(data.grad_output,
                                regions.pooled.plane(k, c) + regions.pooled.cell(y, x)));
      }
    }
  };
  for (int64_t n = 0; n < regions.batch; ++n) {
    for (int64_t c = 0; c < regions.channels; ++c) {
      for (int64_t k = 0; k < regions.box_count; ++k) {
        if (regions.box<Wide<T>>(data.boxes, k).image == n) scatter_box(k, c);
      }
      plane.flush(data.grad_input, map.strides, n, c);
    }
  }
}

}  // namespace

template <>
void run(const RoiPoolProblem& problem, const RoiPoolProblem::Data& data) {
  with_floating_type(problem.regions.dtype, [&]<class T>(T) { roi_pool<T>(problem, data); });
}

template <>
void run(const RoiPoolBackwardProblem& problem, const RoiPoolBackwardProblem::Data& data) {
  with_floating_type(problem.regions.dtype,
                     [&]<class T>(T) { roi_pool_backward<T>(problem, data); });
}

}  // namespace poolkit::reference
