#include "core/element.h"
#include "geometry/adaptive_max_pool_problem.h"
#include "geometry/maximum.h"
#include "reference/points.h"
#include "reference/reference.h"

namespace poolkit::reference {

template <>
void run(const AdaptiveMaxPoolProblem& problem, const AdaptiveMaxPoolProblem::Data& data) {
  const Spans& spans = problem.spans;
  const auto pool_bin = [&]<class T>(T, int64_t n, int64_t c, Point bin) {
    Wide<T> best{};
    int64_t index = -1;
    for_each_point(spans.d.hull({bin.d, bin.d + 1}), spans.h.hull({bin.h, bin.h + 1}),
                   spans.w.hull({bin.w, bin.w + 1}), [&](Point at) {
                     const Wide<T> value = load<T>(data.x, offset_of(problem.x, n, c, at));
                     if (index >= 0 && !replaces(value, best)) return;
                     best = value;
                     index = spans.cells().index_of(at);
                   });
    store<T>(data.out, offset_of(problem.out, n, c, bin), best);
    if (!problem.has_indices) return;
    store_index(problem.index_dtype, data.indices, offset_of(problem.indices, n, c, bin), index);
  };
  with_any_type(problem.dtype, [&](auto type) {
    for_each_plane(spans.batch, spans.channels, [&](int64_t n, int64_t c) {
      for_each_point(spans.results(), [&](Point bin) { pool_bin(type, n, c, bin); });
    });
  });
}

}  // namespace poolkit::reference
