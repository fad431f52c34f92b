#include <bit>
#include <vector>

#include "core/element.h"
#include "geometry/avg_pool_problem.h"
#include "reference/points.h"
#include "reference/reference.h"

namespace poolkit::reference {
namespace {

template <class Real>
Real divided(const AvgPoolProblem& problem, Real value, Point window) {
  const auto d = problem.factor<Real>(&Spans::d, window.d);
  const auto h = problem.factor<Real>(&Spans::h, window.h);
  const auto w = problem.factor<Real>(&Spans::w, window.w);
  return problem.divisor == Divisor::kEachAxis ? value / d / h / w : value / (d * h * w);
}

template <class Real>
Real pairwise_sum(const Real* first, int64_t count, int64_t step) {
  if (count <= 1) return count == 0 ? 0 : *first;
  const auto half = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(count - 1)));
  return pairwise_sum(first, half, step) + pairwise_sum(first + half * step, count - half, step);
}

// `terms` is [outer, axis.cells(), inner], and the result [outer, axis.results(), inner].
template <class Real>
std::vector<Real> sum_along(const SpanAxis& axis, const std::vector<Real>& terms, int64_t outer,
                            int64_t inner) {
  std::vector<Real> sums;
  for_each_point({outer, axis.results(), inner}, [&](Point at) {
    const Span span = axis.span(at.h);
    const Real* const first = terms.data() + (at.d * axis.cells() + span.first) * inner + at.w;
    sums.push_back(pairwise_sum(first, span.count, axis.step() * inner));
  });
  return sums;
}

template <class Real>
std::vector<Real> pairwise_sums(const Spans& spans, std::vector<Real> terms) {
  terms = sum_along(spans.d, terms, 1, spans.h.cells() * spans.w.cells());
  terms = sum_along(spans.h, terms, spans.d.results(), spans.w.cells());
  return sum_along(spans.w, terms, spans.d.results() * spans.h.results(), 1);
}

template <class Real>
std::vector<Real> scan_order_sums(const Spans& spans, const std::vector<Real>& terms) {
  std::vector<Real> sums;
  for_each_point(spans.results(), [&](Point result) {
    const Span d = spans.d.span(result.d), h = spans.h.span(result.h), w = spans.w.span(result.w);
    Real sum = 0;
    for_each_point({d.count, h.count, w.count}, [&](Point i) {
      sum += terms[spans.cells().index_of({d.first + i.d * spans.d.step(),
                                           h.first + i.h * spans.h.step(),
                                           w.first + i.w * spans.w.step()})];
    });
    sums.push_back(sum);
  });
  return sums;
}

template <class T>
void avg_pool(const AvgPoolProblem& problem, const AvgPoolProblem::Data& data) {
  const Spans& spans = problem.spans;
  for_each_plane(spans.batch, spans.channels, [&](int64_t n, int64_t c) {
    std::vector<Wide<T>> terms;
    for_each_point(spans.cells(), [&](Point at) {
      const Wide<T> value = load<T>(data.from, offset_of(problem.from, n, c, at));
      terms.push_back(problem.is_gradient ? divided(problem, value, at) : value);
    });
    const auto sums =
        problem.is_pairwise() ? pairwise_sums(spans, terms) : scan_order_sums(spans, terms);
    for_each_point(spans.results(), [&](Point at) {
      const Wide<T> sum = 0 + sums[spans.results().index_of(at)];  // Never -0, in either order.
      store<T>(data.to, offset_of(problem.to, n, c, at),
               problem.is_gradient ? sum : divided(problem, sum, at));
    });
  });
}

}  // namespace

template <>
void run(const AvgPoolProblem& problem, const AvgPoolProblem::Data& data) {
  with_floating_type(problem.dtype, [&]<class T>(T) { avg_pool<T>(problem, data); });
}

}  // namespace poolkit::reference
