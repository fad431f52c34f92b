// What the kernels of averages look up for each place along an axis.
#pragma once

#include "cuda/device/variant.h"
#include "cuda/device/view.h"
#include "cuda/window/span_table.h"
#include "geometry/avg_pool_problem.h"

namespace poolkit::cuda {

/// The span of a result, and this axis's part in the divisor of the window of that number.
///
/// A gradient has its reciprocal instead. It multiplies each term, where the CPU divides, because a
/// division costs ten instructions. So it agrees with the CPU within rounding.
template <class Offset, class Real>
struct alignas(16) AverageEntry {
  Run<Offset> run;
  Real factor;
};

template <class Offset, class Real>
struct AverageEntryOf {
  POOLKIT_DEVICE AverageEntry<Offset, Real> operator()(SpanAxisOf along, int64_t place) const {
    const SpanAxis& axis = problem.spans.*along;
    AverageEntry<Offset, Real> entry{};
    if (place < axis.results()) entry.run = Run<Offset>::of(axis.span(place));
    if (place < axis.windows().out) entry.factor = problem.factor<Real>(along, place);
    if (problem.is_gradient) entry.factor = 1 / entry.factor;
    return entry;
  }

  AvgPoolProblem problem;
};

template <class Offset, class Real>
class AverageTable : public SpanTable<AverageEntry<Offset, Real>> {
  using Base = SpanTable<AverageEntry<Offset, Real>>;

 public:
  AverageTable(const AvgPoolProblem& problem, Arena& arena)
      : Base({length(problem.spans.d), length(problem.spans.h), length(problem.spans.w)}, arena),
        by_each_axis_(problem.divisor == poolkit::Divisor::kEachAxis) {}

  void fill(const AvgPoolProblem& problem, void* stream) const {
    Base::fill(AverageEntryOf<Offset, Real>{problem}, stream);
  }

  /// The averages of the sums of a result.
  template <int kLanes>
  POOLKIT_DEVICE Pack<Real, kLanes> averages(Pack<Real, kLanes> sums,
                                             const Axes<Offset>& at) const {
    const Real d = read_global(&Base::d()[at.d].factor), h = read_global(&Base::h()[at.h].factor),
               w = read_global(&Base::w()[at.w].factor);
    POOLKIT_NO_UNROLL
    for (int axis = by_each_axis_ ? 0 : 2; axis < 3; ++axis) {
      sums = divided(sums, !by_each_axis_ ? d * h * w : axis == 0 ? d : axis == 1 ? h : w);
    }
    return sums;
  }

 private:
  static int64_t length(const SpanAxis& axis) {
    return std::max(axis.results(), axis.windows().out);
  }

  bool by_each_axis_;
};

template <class V>
using AverageTableFor = AverageTable<typename V::Offset, typename V::Real>;

}  // namespace poolkit::cuda
