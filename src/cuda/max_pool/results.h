// Where a forward kernel puts a pack of maxima. Either the values or the indices may be absent.
#pragma once

#include "cuda/device/index_view.h"
#include "cuda/device/maxima.h"
#include "cuda/max_pool/windows.h"
#include "geometry/max_pool_problem.h"

namespace poolkit::cuda {

template <class V, bool kIndexed, bool kAlongRows>
class WindowResults {
  using Offset = typename V::Offset;

 public:
  WindowResults(const MaxPoolProblem& problem, const MaxPoolProblem::Data& data)
      : rule_(problem.windows, problem.index_kind),
        out_(data.out, Layout::of(out_extents(problem.windows), problem.out)),
        indices_(problem.index_kind != IndexKind::kNone ? data.indices : nullptr,
                 Layout::of(out_extents(problem.windows), problem.indices), problem.index_dtype) {}

  POOLKIT_DEVICE Offset mark(Offset d, Offset h, Offset w) const {
    return kIndexed ? rule_.mark(d, h, w) : 0;
  }

  POOLKIT_DEVICE Offset first_mark(const Taps<Offset>& d, const Taps<Offset>& h,
                                   const Taps<Offset>& w) const {
    return d.empty() || h.empty() || w.empty() ? -1 : mark(d.begin, h.begin, w.begin);
  }

  POOLKIT_DEVICE void store(const Axes<Offset>& window, const Maxima<V, kIndexed>& best) const {
    if (out_.is_present()) out_.store(window, to_elements<typename V::Element>(best.values));
    if constexpr (kIndexed) {
      if (!indices_.is_present()) return;
      const Offset base = rule_.base(window);
      const Offset per_lane = kAlongRows ? rule_.per_window.w : rule_.per_window.c;
      typename V::Offsets indices;
      for (int lane = 0; lane < V::kLanes; ++lane) {
        indices[lane] = best.marks[lane] < 0 ? -1 : base + lane * per_lane + best.marks[lane];
      }
      indices_.store(window, indices);
    }
  }

 private:
  IndexRule<Offset> rule_;
  View<V, kAlongRows> out_;
  IndexView<V, kAlongRows> indices_;
};

}  // namespace poolkit::cuda
