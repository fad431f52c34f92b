// Averages in scan order, and their gradients: a thread takes one result of a pack of channels.
#pragma once

#include "cuda/avg_pool/table.h"
#include "cuda/window/sweep.h"

namespace poolkit::cuda {

template <class V, bool kIsGradient>
class SumInScanOrder {
  using Offset = typename V::Offset;
  using Real = typename V::Real;

 public:
  SumInScanOrder(const AvgPoolProblem& problem, const AvgPoolProblem::Data& data,
                 const AverageTableFor<V>& table)
      : table_(table),
        sweep_(out_extents(problem.spans), (kIsGradient ? problem.to : problem.from).c == 1),
        steps_(steps_of<Offset>(problem.spans, problem.from)),
        window_steps_(steps_of<Offset>(problem.spans, {})),
        from_(data.from, Layout::of(in_extents(problem.spans), problem.from)),
        to_(data.to, Layout::of(out_extents(problem.spans), problem.to)) {}

  Grid grid() const { return sweep_.grid(); }

  POOLKIT_DEVICE void operator()(int64_t block) const {
    sweep_.run(block, [&](const Axes<Offset>& result) {
      const typename V::Reals sums = sum(result);
      to_.store(result, to_elements<typename V::Element>(
                            kIsGradient ? sums : table_.averages(sums, result)));
    });
  }

 private:
  template <class Entry>
  POOLKIT_DEVICE static Real weight(const Entry* axis, Offset window) {
    return kIsGradient ? read_global(&axis[window].factor) : 1;
  }

  POOLKIT_DEVICE typename V::Reals sum(const Axes<Offset>& result) const {
    const auto d = read_global(&table_.d()[result.d].run),
               h = read_global(&table_.h()[result.h].run),
               w = read_global(&table_.w()[result.w].run);
    auto sums = V::Reals::all(0);
    from_.at({result.n, result.c, d.first, h.first, w.first}).with_loader([&](const auto& load) {
      POOLKIT_NO_UNROLL
      for (Offset i = 0; i < d.count; ++i) {
        const Real of_slice = weight(table_.d(), d.first + i * window_steps_.d);
        POOLKIT_NO_UNROLL
        for (Offset j = 0; j < h.count; ++j) {
          const Real of_row = of_slice * weight(table_.h(), h.first + j * window_steps_.h);
          POOLKIT_UNROLL_TWICE
          for (Offset k = 0; k < w.count; ++k) {
            const Real of_cell = of_row * weight(table_.w(), w.first + k * window_steps_.w);
            const typename V::Elements cell = load(steps_.dot({0, 0, i, j, k}));
            for (int lane = 0; lane < V::kLanes; ++lane)
              sums[lane] += of_cell * to_real(cell[lane]);
          }
        }
      }
    });
    return sums;
  }

  AverageTableFor<V> table_;
  Sweep<Offset, V::kLanes> sweep_;
  Axes<Offset> steps_, window_steps_;
  View<V> from_, to_;
};

}  // namespace poolkit::cuda
