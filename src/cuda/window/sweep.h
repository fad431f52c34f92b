// Gives each thread of a grid one position, so that neighbouring threads are neighbours in memory.
#pragma once

#include "cuda/device/divisor.h"
#include "cuda/device/launch.h"
#include "cuda/device/layout.h"
#include "cuda/tuning.h"

namespace poolkit::cuda {

template <class Offset>
class Sweep {
 public:
  Sweep(const Extents& extents, bool channels_last)
      : count_(static_cast<Offset>(count_of(extents))),
        inner_c_(channels_last ? extents.c : 1),
        w_(extents.w),
        h_(extents.h),
        d_(extents.d),
        outer_c_(channels_last ? 1 : extents.c) {}

  Grid grid() const { return {ceil_div(count_, tuning::kThreads)}; }

  /// The whole of a kernel: calls visit(position) in each thread that has one.
  template <class Visit>
  POOLKIT_DEVICE void run(int64_t block, const Visit& visit) const {
    last_phase([&](int thread) {
      Offset rest = static_cast<Offset>(block) * tuning::kThreads + thread;
      if (rest >= count_) return;
      Axes<Offset> position;
      position.c = inner_c_.peel(rest);
      position.w = w_.peel(rest);
      position.h = h_.peel(rest);
      position.d = d_.peel(rest);
      position.c += outer_c_.peel(rest);
      position.n = rest;
      visit(position);
    });
  }

 private:
  Offset count_;
  Divisor<Offset> inner_c_, w_, h_, d_, outer_c_;  // One of the two for channels is 1.
};

}  // namespace poolkit::cuda
