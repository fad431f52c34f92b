#include "cuda/avg_pool/passes.h"

#include <bit>
#include <utility>

namespace poolkit::cuda {
namespace {

bool changes_nothing(const SpanAxis& axis) {
  const WindowAxis& windows = axis.windows();
  return windows.in == windows.out && windows.kernel == 1 && windows.stride == 1 &&
         windows.pad == 0;
}

int64_t part_length(const Layout& from, Axis axis, int64_t results, int64_t terms) {
  // Where spans lie end to end along the rows, only short parts keep neighbouring threads together.
  const int64_t cells = from.extents.*axis;
  const bool are_end_to_end = from.strides.*axis == 1 && terms * results <= 2 * cells;
  if (are_end_to_end && terms > tuning::kShortestPart) return kLeaf;

  const int64_t sums = saturating_mul(count_of(from.extents) / cells, results);
  auto length = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(terms)));
  while (length > tuning::kLongestPart ||
         (length > tuning::kShortestPart &&
          saturating_mul(sums, ceil_div(terms, length)) < tuning::kFullGrid * tuning::kThreads)) {
    length /= 2;
  }
  return length;
}

}  // namespace

std::vector<Pass> plan_passes(const AvgPoolProblem& problem) {
  const Spans& spans = problem.spans;
  Layout from = Layout::of(in_extents(spans), problem.from);
  const Layout to = Layout::of(out_extents(spans), problem.to);
  const bool channels_last = (problem.is_gradient ? to : from).is_channels_last();
  std::vector<Pass> passes;
  for (const auto& [axis, own] : {std::pair{&Extents::d, spans.d}, std::pair{&Extents::h, spans.h},
                                  std::pair{&Extents::w, spans.w}}) {
    if (changes_nothing(own)) continue;
    int64_t terms = most_cells(own), regular_terms = 0;
    do {
      const int64_t length = part_length(from, axis, own.results(), terms);
      const int64_t parts = ceil_div(terms, length);
      Extents sums = from.extents;
      sums.*axis = saturating_mul(own.results(), parts);
      passes.push_back({axis, from, Layout::dense(sums, channels_last), regular_terms,
                        regular_terms == 0 && terms > 1 ? own.step() : 1, length, parts});
      from = passes.back().to;
      terms = regular_terms = parts;
    } while (terms > 1);
  }
  passes.back().to = to;
  return passes;
}

}  // namespace poolkit::cuda
