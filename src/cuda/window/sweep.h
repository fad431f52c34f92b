// Gives each thread of a grid one position, so that neighbouring threads are neighbours in memory.
#pragma once

#include <type_traits>

#include "cuda/device/divisor.h"
#include "cuda/device/launch.h"
#include "cuda/device/layout.h"
#include "cuda/tuning.h"

namespace poolkit::cuda {

/// Positions are so many channels, rows and columns apart.
template <class Offset, int kChannels = 1, int kRows = 1, int kColumns = 1>
class Sweep {
 public:
  Sweep(Extents extents, bool channels_last) {
    extents = {extents.n, ceil_div(extents.c, kChannels), extents.d, ceil_div(extents.h, kRows),
               ceil_div(extents.w, kColumns)};
    count_ = static_cast<Offset>(count_of(extents));
    inner_c_ = Divisor<Offset>(channels_last ? extents.c : 1);
    w_ = Divisor<Offset>(extents.w);
    h_ = Divisor<Offset>(extents.h);
    d_ = Divisor<Offset>(extents.d);
    outer_c_ = Divisor<Offset>(channels_last ? 1 : extents.c);
  }

  POOLKIT_HD Offset count() const { return count_; }
  Grid grid() const { return {ceil_div(count_, tuning::kThreads)}; }

  POOLKIT_DEVICE Axes<Offset> position(Offset number) const {
    const Offset inner_c = inner_c_.peel(number);
    const Offset w = w_.peel(number), h = h_.peel(number), d = d_.peel(number);
    const Offset c = inner_c + outer_c_.peel(number);
    return {number, c * kChannels, d, h * kRows, w * kColumns};
  }

  /// The whole of a kernel: calls visit(position), or visit(position, thread), in each thread that
  /// has one.
  template <class Visit>
  POOLKIT_DEVICE void run(int64_t block, const Visit& visit) const {
    last_phase([&](int thread) {
      const Offset number = static_cast<Offset>(block) * tuning::kThreads + thread;
      if (number >= count_) return;
      if constexpr (std::is_invocable_v<Visit, Axes<Offset>>) {
        visit(position(number));
      } else {
        visit(position(number), thread);
      }
    });
  }

 private:
  Offset count_;
  Divisor<Offset> inner_c_, w_, h_, d_, outer_c_;  // One of the two for channels is 1.
};

}  // namespace poolkit::cuda
