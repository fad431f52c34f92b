#include <optional>

#include "core/element.h"
#include "geometry/max_pool_problem.h"
#include "geometry/maximum.h"
#include "reference/gradient_plane.h"
#include "reference/points.h"
#include "reference/reference.h"

namespace poolkit::reference {
namespace {

template <class Visit>
void for_each_window(const Windows& windows, const Visit& visit) {
  for_each_point({0, windows.d.out}, {0, windows.h.out}, {0, windows.w.out}, visit);
}

template <class Value>
struct Maximum {
  Value value = kLowest<Value>;
  std::optional<Point> tap;  // Empty if the window has no real cell.
};

template <class T>
Maximum<Wide<T>> find_maximum(const Windows& windows, const void* x, const Strides& strides,
                              int64_t image, int64_t channel, Point window) {
  Maximum<Wide<T>> best;
  for_each_point(windows.d.taps(window.d), windows.h.taps(window.h), windows.w.taps(window.w),
                 [&](Point tap) {
                   const auto value =
                       load<T>(x, offset_of(strides, image, channel, windows.cell(window, tap)));
                   if (!best.tap || replaces(value, best.value)) best = {value, tap};
                 });
  return best;
}

template <class T>
void max_pool(const MaxPoolProblem& problem, const MaxPoolProblem::Data& data) {
  const Windows& windows = problem.windows;
  for (int64_t n = 0; n < windows.batch; ++n) {
    for (int64_t c = 0; c < windows.channels; ++c) {
      for_each_window(windows, [&](Point window) {
        const auto best = find_maximum<T>(windows, data.x, problem.x, n, c, window);
        store<T>(data.out, offset_of(problem.out, n, c, window), best.value);
        if (problem.index_kind == IndexKind::kNone) return;
        const int64_t plane = n * windows.channels + c;
        store_index(problem.index_dtype, data.indices, offset_of(problem.indices, n, c, window),
                    best.tap ? windows.index_of(problem.index_kind, plane, window, *best.tap) : -1);
      });
    }
  }
}

// Adds each window's gradient to the cell that chosen_cell(image, channel, window) names, if any.
template <class T, class Problem, class ChosenCell>
void scatter(const Problem& problem, const typename Problem::Data& data,
             const ChosenCell& chosen_cell) {
  const Windows& windows = problem.windows;
  GradientPlane<T> plane({windows.d.in, windows.h.in, windows.w.in});
  for (int64_t n = 0; n < windows.batch; ++n) {
    for (int64_t c = 0; c < windows.channels; ++c) {
      for_each_window(windows, [&](Point window) {
        const int64_t cell = chosen_cell(n, c, window);
        if (cell < 0) return;
        plane.add(cell, load<T>(data.grad_output, offset_of(problem.grad_output, n, c, window)));
      });
      plane.flush(data.grad_input, problem.grad_input, n, c);
    }
  }
}

}  // namespace

template <>
void run(const MaxPoolProblem& problem, const MaxPoolProblem::Data& data) {
  with_any_type(problem.dtype, [&]<class T>(T) { max_pool<T>(problem, data); });
}

template <>
void run(const MaxPoolBackwardProblem& problem, const MaxPoolBackwardProblem::Data& data) {
  with_floating_type(problem.dtype, [&]<class T>(T) {
    scatter<T>(problem, data, [&](int64_t n, int64_t c, Point window) {
      const int64_t index =
          load_index(problem.index_dtype, data.indices, offset_of(problem.indices, n, c, window));
      return problem.windows.named_cell(problem.index_kind, window, index);
    });
  });
}

template <>
void run(const MaxPoolGradProblem& problem, const MaxPoolGradProblem::Data& data) {
  const Windows& windows = problem.windows;
  with_floating_type(problem.dtype, [&]<class T>(T) {
    scatter<T>(problem, data, [&](int64_t n, int64_t c, Point window) {
      const auto tap = find_maximum<T>(windows, data.x, problem.x, n, c, window).tap;
      return tap ? windows.plane_index(windows.cell(window, *tap)) : -1;
    });
  });
}

}  // namespace poolkit::reference
