// Max pooling of any window and layout: a thread takes one window of a pack of channels.
#pragma once

#include "cuda/max_pool/results.h"
#include "cuda/window/sweep.h"

namespace poolkit::cuda {

template <class V, bool kIndexed>
class ChannelLanes {
  using Offset = typename V::Offset;

 public:
  ChannelLanes(const MaxPoolProblem& problem, const MaxPoolProblem::Data& data)
      : windows_(problem.windows),
        sweep_(out_extents(windows_), problem.x.c == 1),
        x_(data.x, Layout::of(in_extents(windows_), problem.x)),
        results_(problem, data) {}

  Grid grid() const { return sweep_.grid(); }

  POOLKIT_DEVICE void operator()(int64_t block) const {
    sweep_.run(block, [&](const Axes<Offset>& window) { results_.store(window, pool(window)); });
  }

 private:
  POOLKIT_DEVICE Maxima<V, kIndexed> pool(const Axes<Offset>& window) const {
    const Taps<Offset> d(windows_.d, window.d), h(windows_.h, window.h), w(windows_.w, window.w);
    Maxima<V, kIndexed> best(results_.first_mark(d, h, w));
    x_.at({window.n, window.c}).with_loader([&](const auto& load) {
      POOLKIT_NO_UNROLL
      for (Offset i = d.begin; i < d.end; ++i) {
        POOLKIT_NO_UNROLL
        for (Offset j = h.begin; j < h.end; ++j) {
          POOLKIT_UNROLL_TWICE
          for (Offset k = w.begin; k < w.end; ++k) {
            best.offer(load(x_.strides().dot({0, 0, d.cell(i), h.cell(j), w.cell(k)})),
                       results_.mark(i, j, k));
          }
        }
      }
    });
    return best;
  }

  Windows windows_;
  Sweep<Offset, V::kLanes> sweep_;
  View<V> x_;
  WindowResults<V, kIndexed, /*kAlongRows=*/false> results_;
};

}  // namespace poolkit::cuda
