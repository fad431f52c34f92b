#include "cuda/window/span_maxima.h"

#include <bit>

#include "cuda/device/index_view.h"
#include "cuda/device/maxima.h"
#include "cuda/device/shared.h"
#include "cuda/device/variant.h"
#include "cuda/window/span_table.h"
#include "cuda/window/sweep.h"

namespace poolkit::cuda {
namespace {

using SpanProblem = AdaptiveMaxPoolProblem;

const SpanProblem& as_spans(const SpanProblem& problem) { return problem; }

SpanProblem as_spans(const MaxPoolProblem& problem) {
  const auto& [batch, channels, d, h, w] = problem.windows;
  return {problem.dtype,
          {batch, channels, SpanAxis(d), SpanAxis(h), SpanAxis(w)},
          problem.index_kind != IndexKind::kNone,
          problem.index_dtype,
          problem.x,
          problem.out,
          problem.indices};
}

/// How a block's threads are divided. A team's members are `spacing` threads apart, with the teams
/// of neighbouring channels between them. Both numbers are powers of two.
struct Teams {
  Teams(const SpanProblem& problem, int lanes) {
    const Spans& spans = problem.spans;
    if (problem.x.c == 1) {
      const auto packs = static_cast<uint64_t>(ceil_div(spans.channels, lanes));
      spacing =
          static_cast<int>(std::min<uint64_t>(std::bit_floor(packs), tuning::kLeastTilePacks));
    }
    const int64_t teams = ceil_div(count_of(out_extents(spans)), lanes);
    const int64_t most = std::min<int64_t>(most_cells(spans).count() / tuning::kLeastCellsPerThread,
                                           tuning::kThreads / spacing);
    const int coalescing = are_far_apart(spans, problem.x) ? kWarp : 1;
    while (2 * size <= most &&
           (size < coalescing || teams * size < tuning::kFullGrid * tuning::kThreads)) {
      size *= 2;
    }
  }

  int spacing = 1, size = 1;
};

template <class Offset>
struct RunOf {
  POOLKIT_DEVICE Run<Offset> operator()(SpanAxisOf axis, int64_t result) const {
    return Run<Offset>::of((spans.*axis).span(result));
  }

  Spans spans;
};

template <class V>
class TeamMaxima {
  using Offset = typename V::Offset;
  using Best = Maxima<V, /*kMarked=*/true>;

 public:
  TeamMaxima(const SpanProblem& problem, const SpanTable<Run<Offset>>& table, const void* x,
             void* out, void* indices)
      : table_(table),
        teams_(problem, V::kLanes),
        spacing_(teams_.spacing),
        size_(teams_.size),
        sweep_(out_extents(problem.spans), problem.x.c == 1),
        x_(x, Layout::of(in_extents(problem.spans), problem.x)),
        out_(out, Layout::of(out_extents(problem.spans), problem.out)),
        indices_(problem.has_indices ? indices : nullptr,
                 Layout::of(out_extents(problem.spans), problem.indices), problem.index_dtype),
        bests_(shared_.take<Best>(tuning::kThreads)) {
    const Point most = most_cells(problem.spans);
    const Layout plane = Layout::dense(extents_of(1, 1, problem.spans.cells()), false);
    terms_ = static_cast<Offset>(most.count());
    columns_ = Divisor<Offset>(most.w);
    rows_ = Divisor<Offset>(most.h);
    steps_ = steps_of<Offset>(problem.spans, problem.x);
    index_strides_ = plane.strides.as<Offset>();
    index_steps_ = steps_of<Offset>(problem.spans, plane.as_strides());
  }

  Grid grid() const {
    return {ceil_div(sweep_.count(), tuning::kThreads / teams_.size), shared_.size()};
  }

  POOLKIT_DEVICE void operator()(int64_t block) const {
    phase([&](int thread) {
      const auto [team, member] = seat_of(block, thread);
      if (team < sweep_.count()) bests_.set(thread, scan(sweep_.position(team), member));
    });
    for (int half = teams_.size / 2; half > 0; half /= 2) {
      phase([&](int thread) {
        const auto [team, member] = seat_of(block, thread);
        if (team >= sweep_.count() || member >= half) return;
        Best best = bests_.get(thread);
        best.merge(bests_.get(thread + half * teams_.spacing));
        bests_.set(thread, best);
      });
    }
    last_phase([&](int thread) {
      const auto [team, member] = seat_of(block, thread);
      if (team >= sweep_.count() || member != 0) return;
      const Axes<Offset> result = sweep_.position(team);
      const Best best = bests_.get(thread);
      out_.store(result, to_elements<typename V::Element>(best.values));
      if (indices_.is_present()) indices_.store(result, best.marks);
    });
  }

 private:
  struct Seat {
    Offset team;
    int member;
  };

  POOLKIT_DEVICE Seat seat_of(int64_t block, int thread) const {
    const int neighbour = spacing_.peel(thread), member = size_.peel(thread);
    int teams = tuning::kThreads;
    size_.peel(teams);
    return {static_cast<Offset>(block) * teams + thread * teams_.spacing + neighbour, member};
  }

  /// Members take the cells in turn, so that their reads coalesce.
  POOLKIT_DEVICE Best scan(const Axes<Offset>& result, int member) const {
    const auto d = read_global(table_.d() + result.d), h = read_global(table_.h() + result.h),
               w = read_global(table_.w() + result.w);
    if (d.count == 0 || h.count == 0 || w.count == 0) return Best(-1);
    const Offset first = index_strides_.dot({0, 0, d.first, h.first, w.first});
    Best best(first);
    x_.at({result.n, result.c, d.first, h.first, w.first}).with_loader([&](const auto& load) {
      POOLKIT_UNROLL_TWICE
      for (Offset term = member; term < terms_; term += teams_.size) {
        Axes<Offset> at{.d = term};
        at.w = columns_.peel(at.d);
        at.h = rows_.peel(at.d);
        if (at.d >= d.count || at.h >= h.count || at.w >= w.count) continue;
        best.offer(load(steps_.dot(at)), first + index_steps_.dot(at));
      }
    });
    return best;
  }

  SpanTable<Run<Offset>> table_;
  Teams teams_;
  Divisor<int> spacing_, size_;
  Sweep<Offset, V::kLanes> sweep_;
  View<V> x_, out_;
  IndexView<V> indices_;
  SharedArena shared_;
  Shared<Best> bests_;
  Offset terms_;
  Divisor<Offset> columns_, rows_;
  Axes<Offset> steps_, index_strides_, index_steps_;
};

template <class V, class Problem>
class SpanMaxima {
  using Offset = typename V::Offset;

 public:
  SpanMaxima(const Problem& problem, int /*slots*/, Arena& arena)
      : problem_(as_spans(problem)), table_(problem_.spans.results(), arena) {}

  void run(const typename Problem::Data& data, const RunContext& context) const {
    table_.fill(RunOf<Offset>{problem_.spans}, context.stream);
    launch(TeamMaxima<V>(problem_, table_, data.x, data.out, data.indices), context.stream);
  }

 private:
  SpanProblem problem_;
  SpanTable<Run<Offset>> table_;
};

template <class Visit>
auto with_variant_for(const SpanProblem& problem, const Visit& visit) {
  const Spans& spans = problem.spans;
  const bool fits = Layout::of(in_extents(spans), problem.x).fits_32_bits() &&
                    Layout::of(out_extents(spans), problem.out).fits_32_bits() &&
                    Layout::of(out_extents(spans), problem.indices).fits_32_bits();
  return with_any_variant(problem.dtype, spans.channels, fits, visit);
}

int team_size(const SpanProblem& problem) {
  return with_variant_for(problem, [&]<class V>(V) { return Teams(problem, V::kLanes).size; });
}

}  // namespace

template <class Problem>
Kernel<Problem> span_maxima(const Problem& problem) {
  const bool has_teams = team_size(as_spans(problem)) > 1;
  return with_variant_for(as_spans(problem), [&]<class V>(V) {
    return kernel_of<SpanMaxima<V, Problem>, Problem>(has_teams ? "cuda/teams" : V::kName);
  });
}

template Kernel<AdaptiveMaxPoolProblem> span_maxima(const AdaptiveMaxPoolProblem&);
template Kernel<MaxPoolProblem> span_maxima(const MaxPoolProblem&);

bool wants_teams(const MaxPoolProblem& problem) {
  const SpanProblem spans = as_spans(problem);
  return (problem.index_kind == IndexKind::kNone || problem.index_kind == IndexKind::kPlane) &&
         most_cells(spans.spans).count() >= kWarp && team_size(spans) > 1;
}

}  // namespace poolkit::cuda
