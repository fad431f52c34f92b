// Long windows of stride 1 at a cost that does not depend on their length, after van Herk.
//
// The windows of a block of `kernel` neighbours all hold one cell, the pivot. So each is the larger
// of a running maximum back from the pivot, and one on from it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "cpu/max_pool/separable/sweep_loops.h"

POOLKIT_SIMD_BEGIN

/// One block, for kVectors vectors of a run. The last is `last_offset` bytes after the first.
template <int kVectors, class Combiner>
HWY_NOINLINE bool run_block(const RunningSweep& sweep, const std::byte* from, std::byte* to,
                            int64_t first_window, int64_t last_offset) {
  using Vec = typename Combiner::Vec;
  const WindowAxis axis = sweep.axis;
  const int64_t from_pitch = sweep.from_pitch;
  const int64_t to_pitch = sweep.to_pitch;
  const auto offset = [&](int v) {
    return v + 1 < kVectors ? v * int64_t{sizeof(Vec)} : last_offset;
  };
  Combiner combiner(sweep);
  Vec best[kVectors];
  const auto take = [&](int64_t cell) POOLKIT_INLINE_LAMBDA {
    for (int v = 0; v < kVectors; ++v) {
      best[v] = Combiner::larger(best[v],
                                 combiner.combine(from + cell * from_pitch + offset(v), OneTap()));
    }
  };

  // If the pivot is padding, the last real cell serves.
  const int64_t first = first_window - axis.pad;
  const int64_t pivot = std::min(first + axis.kernel, axis.in) - 1;
  const int64_t begin = std::max<int64_t>(first, 0);
  Vec back[RunningSweep::kLongest][kVectors];
  const auto start = [&]() POOLKIT_INLINE_LAMBDA {
    for (int v = 0; v < kVectors; ++v) {
      best[v] = combiner.combine(from + pivot * from_pitch + offset(v), OneTap());
    }
  };
  start();
  for (int64_t cell = pivot; cell >= begin; --cell) {
    take(cell);
    for (int v = 0; v < kVectors; ++v) back[cell - begin][v] = best[v];
  }
  start();
  to += first_window * to_pitch;
  const int64_t end = first + std::min(axis.kernel, axis.out - first_window);
  for (int64_t cell = first; cell < end; ++cell, to += to_pitch) {
    if (cell + axis.kernel <= axis.in) take(cell + axis.kernel - 1);
    const Vec* const earlier = back[std::max(cell, begin) - begin];
    for (int v = 0; v < kVectors; ++v)
      combiner.store(Combiner::larger(best[v], earlier[v]), to + offset(v));
  }
  return combiner.is_exact();
}

/// The last vector of a run overlaps the one before it instead of passing the end.
template <class Combiner>
bool sweep_running(const RunningSweep& sweep) {
  constexpr int64_t kSize = sizeof(typename Combiner::Vec);
  bool exact = true;
  for (int64_t i = 0; i < sweep.runs.count; ++i) {
    for (int64_t window = 0; window < sweep.axis.out; window += sweep.axis.kernel) {
      for (int64_t at = 0; at < sweep.run_bytes; at += 4 * kSize) {
        const int64_t first = std::min(at, sweep.run_bytes - kSize);
        const int64_t last = std::min(3 * kSize, sweep.run_bytes - kSize - first);
        const auto run = last > 2 * kSize ? run_block<4, Combiner>
                         : last > kSize   ? run_block<3, Combiner>
                                          : run_block<2, Combiner>;
        exact &= run(sweep, sweep.from + i * sweep.runs.from_pitch + first,
                     sweep.to + i * sweep.runs.to_pitch + first, window, last);
      }
    }
  }
  return exact;
}

POOLKIT_SIMD_END
