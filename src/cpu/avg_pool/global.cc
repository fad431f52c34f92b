#include "cpu/avg_pool/global.h"

#include <algorithm>

#include "cpu/avg_pool/divisors.h"
#include "cpu/simd/hints.h"
#include "cpu/simd/storage.h"
#include "cpu/simd/transpose.h"

POOLKIT_SIMD_BEGIN
namespace {

struct Planes {
  Point extent;
  Strides whole, pooled;

  explicit Planes(const AvgPoolProblem& problem)
      : extent(problem.is_gradient ? problem.spans.results() : problem.spans.cells()),
        whole(problem.is_gradient ? problem.to : problem.from),
        pooled(problem.is_gradient ? problem.from : problem.to) {}
};

// One plane to a lane, four cells at a time. The last four overlap those before them.
template <class T>
HWY_INLINE FloatVec sum_planes(const T* first, int64_t pitch, int64_t cells) {
  FloatVec sum = hn::Zero(Floats());
  const auto four_at = [&](int64_t cell) POOLKIT_INLINE_LAMBDA {
    const RowAddresses planes(Floats(), first + cell, pitch);
    return load_columns(Floats(),
                        [&](int64_t lane) HWY_ATTR { return load_wide(Quad(), planes[lane]); });
  };
  for (int64_t cell = 0; cell + 4 <= cells; cell += 4) {
    // The planes after these, at the pace at which these are read.
    for (int64_t byte = 0; byte < 4 * kLanes * int64_t{sizeof(T)}; byte += kLineBytes) {
      prefetch(first, (pitch + cell) * kLanes * int64_t{sizeof(T)} + byte);
    }
    for (const FloatVec term : four_at(cell)) sum = hn::Add(sum, term);
  }
  if (cells % 4 == 0) return sum;
  const auto last = four_at(cells - 4);
  for (int i = 1; i < 4; ++i) sum = i + cells % 4 >= 4 ? hn::Add(sum, last[i]) : sum;
  return sum;
}

template <class T>
HWY_INLINE void fill_plane(T* first, int64_t cells, float value) {
  const FloatVec values = hn::Set(Floats(), 0 + value);
  for (int64_t i = 0; i < cells - kLanes; i += kLanes) store_narrow(Floats(), values, first + i);
  store_narrow(Floats(), values, first + cells - kLanes);
}

// The last vector of planes overlaps the one before it.
template <class T>
void pool_planes(const AvgPoolProblem& problem, const T* from, T* to, Range channels) {
  const Floats d;
  const Planes planes(problem);
  const int64_t cells = planes.extent.count();
  const RowDivisor divisor{problem.divisor == Divisor::kEachAxis,
                           problem.factor<float>(&Spans::d, 0),
                           problem.factor<float>(&Spans::h, 0)};
  const auto width = problem.factor<float>(&Spans::w, 0);
  if (problem.is_gradient) {
    for (int64_t c = channels.begin; c < channels.end; ++c) {
      const OneLane one;
      const auto share =
          divisor.divide(one, load_wide(one, from + c * planes.pooled.c), hn::Set(one, width));
      fill_plane(to + c * planes.whole.c, cells, hn::GetLane(share));
    }
    return;
  }
  for (int64_t next = channels.begin; next < channels.end; next += kLanes) {
    const int64_t c = std::min(next, channels.end - kLanes);
    const FloatVec sums = sum_planes(from + c * planes.whole.c, planes.whole.c, cells);
    store_narrow(d, divisor.divide(d, sums, hn::Set(d, width)), to + c);
  }
}

}  // namespace

bool GlobalAverage::accepts(const AvgPoolProblem& problem) {
  const int64_t channels = problem.spans.channels;
  const auto [extent, whole, pooled] = Planes(problem);
  const bool fills_vectors = problem.is_gradient
                                 ? extent.count() >= kLanes
                                 : extent.count() >= 4 && channels >= kLanes && pooled.c == 1;
  return problem.is_global() && !problem.is_pairwise() && fills_vectors && whole.w == 1 &&
         whole.is_one_run(extent.d, extent.h, extent.w);
}

GlobalAverage::GlobalAverage(const AvgPoolProblem& problem, int slots, Arena& /*arena*/)
    : problem_(problem), slots_(useful_slots(sizes_of(problem.spans), slots)) {}

void GlobalAverage::run(const AvgPoolProblem::Data& data, const RunContext& context) const {
  const auto& [batch, channels, d, h, w] = problem_.spans;
  const int64_t parts =
      std::min(ceil_div(8 * slots_, batch), channels / (problem_.is_gradient ? 1 : kLanes));
  parallel_for(context.executor, slots_, batch * parts, [&](int64_t task, int /*slot*/) {
    with_float32_storage(problem_.dtype, [&]<class T>(T) {
      pool_planes(problem_, static_cast<const T*>(data.from) + task / parts * problem_.from.n,
                  static_cast<T*>(data.to) + task / parts * problem_.to.n,
                  nth_share(task % parts, parts, problem_.spans.channels));
    });
  });
}

POOLKIT_SIMD_END
