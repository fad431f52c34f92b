// Max pooling of planar tensors with narrow windows: a thread loads 16 bytes of each row, and takes
// all the windows that start there. Only the width of the window is fixed at compile time.
#pragma once

#include "cuda/device/variant.h"
#include "cuda/max_pool/axis_shape.h"
#include "cuda/max_pool/results.h"
#include "cuda/window/sweep.h"

namespace poolkit::cuda {

template <class T, class Shape, bool kIndexed>
class RowLanes {
  using In = Tuned<T>;
  using Out = Variant<T, In::kLanes / Shape::kStride, int32_t>;
  /// Under a thread's windows: its pack, and a cell or none on either side.
  static constexpr int kCells = (Out::kLanes - 1) * Shape::kStride + Shape::kKernel;

 public:
  RowLanes(const MaxPoolProblem& problem, const MaxPoolProblem::Data& data)
      : windows_(problem.windows),
        sweep_(out_extents(windows_), /*channels_last=*/false),
        x_(data.x, Layout::of(in_extents(windows_), problem.x)),
        results_(problem, data) {}

  Grid grid() const { return sweep_.grid(); }

  POOLKIT_DEVICE void operator()(int64_t block) const {
    sweep_.run(block, [&](const Axes<int32_t>& window) { results_.store(window, pool(window)); });
  }

 private:
  POOLKIT_DEVICE Maxima<Out, kIndexed> pool(const Axes<int32_t>& window) const {
    const Taps<int32_t> d(windows_.d, window.d), h(windows_.h, window.h);
    Maxima<Out, kIndexed> best(-1);
    if constexpr (kIndexed) {
      // With constants in it, the axis needs no division.
      const WindowAxis w{windows_.w.in, windows_.w.out, Shape::kKernel, Shape::kStride, 1,
                         Shape::kPad};
      for (int lane = 0; lane < Out::kLanes; ++lane) {
        best.marks[lane] = results_.first_mark(d, h, {w, window.w + lane});
      }
    }
    const int32_t column = window.w * Shape::kStride;
    const auto cursor = x_.at({window.n, window.c, 0, 0, column});
    const T padding = to_element<T>(kLowest<float>);
    const auto pool_rows = [&](const auto& load) {
      POOLKIT_NO_UNROLL
      for (int32_t i = d.begin; i < d.end; ++i) {
        POOLKIT_UNROLL_TWICE
        for (int32_t j = h.begin; j < h.end; ++j) {
          const int32_t row = x_.strides().dot({0, 0, d.cell(i), h.cell(j), 0});
          const typename In::Elements pack = load(row);
          float cells[kCells];
          for (int k = 0; k < kCells; ++k) {
            const int lane = k - Shape::kPad;
            const bool is_real = column + lane >= 0 && lane < cursor.lanes;
            cells[k] = to_real(lane >= 0 && lane < In::kLanes ? pack[lane]
                               : is_real ? read_global(cursor.first + (row + lane))
                                         : padding);
          }
          for (int lane = 0; lane < Out::kLanes; ++lane) {
            for (int k = 0; k < Shape::kKernel; ++k) {
              best.offer(lane, cells[lane * Shape::kStride + k], results_.mark(i, j, k));
            }
          }
        }
      }
    };
    cursor.with_padding_loader(pool_rows, padding);
    return best;
  }

  Windows windows_;
  Sweep<int32_t, 1, 1, Out::kLanes> sweep_;
  View<In, /*kAlongRows=*/true> x_;
  WindowResults<Out, kIndexed, /*kAlongRows=*/true> results_;
};

}  // namespace poolkit::cuda
