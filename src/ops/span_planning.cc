#include "ops/span_planning.h"

#include <algorithm>

namespace poolkit::ops {

void merge_images(int64_t& batch, int64_t& channels, std::initializer_list<Strides*> tensors) {
  const auto carries_on = [&](const Strides* strides) {
    return strides->n == channels * strides->c;
  };
  if (batch <= 1 || (channels > 1 && !std::ranges::all_of(tensors, carries_on))) return;
  for (Strides* strides : tensors) strides->c = channels == 1 ? strides->n : strides->c;
  channels *= std::exchange(batch, 1);
}

std::string describe(const Spans& spans) {
  const auto& [batch, channels, d, h, w] = spans;
  if (d.has_bins() || h.has_bins() || w.has_bins()) return "bins";
  return describe(Windows{batch, channels, d.windows(), h.windows(), w.windows()});
}

std::shared_ptr<const Plan::Impl> plan_average(const WindowNames& names, AvgPoolProblem problem,
                                               int rank, const TensorDesc& whole,
                                               const std::optional<TensorDesc>& pooled,
                                               Implementation implementation) {
  const Checker check(names.op);
  check.floating(names.x, whole);
  Spans& spans = problem.spans;
  std::pair from{names.x, whole};
  std::pair to{names.pooled,
               check.result(names.pooled, pooled, resized(whole, spans.results(), rank))};
  if (problem.is_gradient) {
    std::swap(from, to);
    for (SpanAxis* axis : {&spans.d, &spans.h, &spans.w}) *axis = axis->transposed();
  }
  problem.dtype = whole.dtype;
  problem.from = strides_of(from.second, rank);
  problem.to = strides_of(to.second, rank);
  merge_images(spans.batch, spans.channels, {&problem.from, &problem.to});
  Operands operands(check);
  operands.add_input(from.first, from.second);
  operands.add_result(to.first, to.second);
  return make_plan(std::move(operands), problem, implementation,
                   [](const AvgPoolProblem& planned) { return describe(planned.spans); });
}

}  // namespace poolkit::ops
