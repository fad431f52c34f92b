#include "poolkit/adaptive_pool.h"

#include "geometry/adaptive_max_pool_problem.h"
#include "ops/span_planning.h"

namespace poolkit {
namespace ops {
namespace {

Spans plan_bins(const WindowNames& names, const TensorDesc& x, const Dims& output_size) {
  const Checker check(names.op);
  const int rank = output_size.size();
  check_planes(names, x, "output_size", output_size);
  const auto [batch, channels, extent] = planes_of(x, rank);
  const auto axis = [&](int64_t in, int from_end) {
    const int64_t out = from_end > rank ? kKeepAxis : output_size[rank - from_end];
    if (out == kKeepAxis) return SpanAxis::adaptive(in, in);
    check.value(out >= 0, "output_size", output_size, "have no negative entry");
    check.value(saturating_mul(in, out) < kTooLarge, "output_size", output_size,
                "have entries that stay below 2^60 when multiplied by their axis of ", names.x);
    return SpanAxis::adaptive(in, out);
  };
  return {batch, channels, axis(extent.d, 3), axis(extent.h, 2), axis(extent.w, 1)};
}

auto plan_averages(const WindowNames& names, const TensorDesc& whole,
                   const std::optional<TensorDesc>& pooled, const AdaptivePoolOptions& options,
                   bool is_gradient) {
  Checker(names.op).value(!options.return_indices, "return_indices", "true",
                          "be false for an average");
  const AvgPoolProblem problem{.spans = plan_bins(names, whole, options.output_size),
                               .is_gradient = is_gradient,
                               .divisor = Divisor::kEachAxis};
  return plan_average(names, problem, options.output_size.size(), whole, pooled,
                      options.implementation);
}

// Bins that are plain windows get the kernels of max pooling.
std::optional<MaxPoolOptions> as_windows(const Spans& spans, const AdaptivePoolOptions& options) {
  MaxPoolOptions windows{.kernel_size = options.output_size,
                         .indices = options.return_indices ? IndexKind::kPlane : IndexKind::kNone,
                         .implementation = options.implementation};
  int place = options.output_size.size();
  int64_t cells = 1;
  for (const SpanAxis& axis : {spans.w, spans.h, spans.d}) {
    if (axis.has_bins() || (cells *= axis.longest()) > kMaxWindowExtent) return {};
    if (--place >= 0) windows.kernel_size[place] = axis.longest();
  }
  return windows;
}

Plan plan_maxima(const TensorDesc& x, const AdaptivePoolOptions& options,
                 const std::optional<TensorDesc>& out, const std::optional<TensorDesc>& indices) {
  const WindowNames names{.op = "adaptive_max_pool"};
  const Checker check(names.op);
  const int rank = options.output_size.size();
  AdaptiveMaxPoolProblem problem{x.dtype, plan_bins(names, x, options.output_size),
                                 options.return_indices, DType::kInt64};
  check.value(options.return_indices || !indices, "return_indices", "false",
              "be true when indices are given");
  if (const auto windows = as_windows(problem.spans, options))
    return plan_max_pool(names, x, *windows, out, indices);

  check.ordered(names.x, x);
  const TensorDesc pooled =
      check.result(names.pooled, out, resized(x, problem.spans.results(), rank));
  problem.x = strides_of(x, rank);
  problem.out = problem.indices = strides_of(pooled, rank);
  Operands operands(check);
  operands.add_input(names.x, x);
  operands.add_result(names.pooled, pooled);
  if (options.return_indices) {
    const TensorDesc desc =
        check.index_result("indices", indices, resized(pooled, problem.spans.results(), rank),
                           problem.spans.cells().count());
    problem.index_dtype = desc.dtype;
    problem.indices = strides_of(desc, rank);
    operands.add_result("indices", desc);
  }
  merge_images(problem.spans.batch, problem.spans.channels,
               {&problem.x, &problem.out, &problem.indices});
  return Plan(
      make_plan(std::move(operands), problem, options.implementation,
                [](const AdaptiveMaxPoolProblem& planned) { return describe(planned.spans); }));
}

auto plan_maxima_backward(const TensorDesc& grad_output, const TensorDesc& indices,
                          const TensorDesc& grad_input, const AdaptivePoolOptions& options) {
  const WindowNames names = gradient_names("adaptive_max_pool_backward");
  const Checker check(names.op);
  const int rank = options.output_size.size();
  const Spans spans = plan_bins(names, grad_input, options.output_size);
  check.floating(names.x, grad_input);
  check.result(names.pooled, grad_output, resized(grad_input, spans.results(), rank));
  return plan_indexed_planes(names, ScatterProblem{{}, /*adds=*/true}, rank, grad_output, indices,
                             grad_input, options.implementation);
}

}  // namespace
}  // namespace ops

AdaptiveAvgPoolPlan::AdaptiveAvgPoolPlan(const TensorDesc& x, const AdaptivePoolOptions& options,
                                         const std::optional<TensorDesc>& out)
    : Plan(ops::plan_averages({.op = "adaptive_avg_pool"}, x, out, options,
                              /*is_gradient=*/false)) {}

Status AdaptiveAvgPoolPlan::init(const TensorDesc& x, const AdaptivePoolOptions& options,
                                 const std::optional<TensorDesc>& out) {
  return try_assign(*this, x, options, out);
}

void AdaptiveAvgPoolPlan::run(const void* x, void* out, const RunContext& context) const {
  impl().run({x, out}, context);
}

AdaptiveAvgPoolBackwardPlan::AdaptiveAvgPoolBackwardPlan(const TensorDesc& grad_output,
                                                         const TensorDesc& grad_input,
                                                         const AdaptivePoolOptions& options)
    : Plan(ops::plan_averages(ops::gradient_names("adaptive_avg_pool_backward"), grad_input,
                              grad_output, options, /*is_gradient=*/true)) {}

Status AdaptiveAvgPoolBackwardPlan::init(const TensorDesc& grad_output,
                                         const TensorDesc& grad_input,
                                         const AdaptivePoolOptions& options) {
  return try_assign(*this, grad_output, grad_input, options);
}

void AdaptiveAvgPoolBackwardPlan::run(const void* grad_output, void* grad_input,
                                      const RunContext& context) const {
  impl().run({grad_output, grad_input}, context);
}

AdaptiveMaxPoolPlan::AdaptiveMaxPoolPlan(const TensorDesc& x, const AdaptivePoolOptions& options,
                                         const std::optional<TensorDesc>& out,
                                         const std::optional<TensorDesc>& indices)
    : Plan(ops::plan_maxima(x, options, out, indices)) {}

Status AdaptiveMaxPoolPlan::init(const TensorDesc& x, const AdaptivePoolOptions& options,
                                 const std::optional<TensorDesc>& out,
                                 const std::optional<TensorDesc>& indices) {
  return try_assign(*this, x, options, out, indices);
}

std::optional<TensorDesc> AdaptiveMaxPoolPlan::indices() const {
  return impl().operands().second_result();
}

void AdaptiveMaxPoolPlan::run(const void* x, void* out, void* indices,
                              const RunContext& context) const {
  impl().run({x, out, indices}, context);
}

AdaptiveMaxPoolBackwardPlan::AdaptiveMaxPoolBackwardPlan(const TensorDesc& grad_output,
                                                         const TensorDesc& indices,
                                                         const TensorDesc& grad_input,
                                                         const AdaptivePoolOptions& options)
    : Plan(ops::plan_maxima_backward(grad_output, indices, grad_input, options)) {}

Status AdaptiveMaxPoolBackwardPlan::init(const TensorDesc& grad_output, const TensorDesc& indices,
                                         const TensorDesc& grad_input,
                                         const AdaptivePoolOptions& options) {
  return try_assign(*this, grad_output, indices, grad_input, options);
}

void AdaptiveMaxPoolBackwardPlan::run(const void* grad_output, const void* indices,
                                      void* grad_input, const RunContext& context) const {
  impl().run({grad_output, indices, grad_input}, context);
}

Tensor adaptive_avg_pool(const ConstTensorView& x, const AdaptivePoolOptions& options) {
  return ops::result_of(AdaptiveAvgPoolPlan(x.desc, options), x.data);
}

void adaptive_avg_pool(const ConstTensorView& x, const AdaptivePoolOptions& options,
                       const TensorView& out) {
  ops::run_once(AdaptiveAvgPoolPlan(x.desc, options, out.desc), x.data, out.data);
}

void adaptive_avg_pool_backward(const ConstTensorView& grad_output,
                                const AdaptivePoolOptions& options, const TensorView& grad_input) {
  ops::run_once(AdaptiveAvgPoolBackwardPlan(grad_output.desc, grad_input.desc, options),
                grad_output.data, grad_input.data);
}

Tensor adaptive_max_pool(const ConstTensorView& x, const AdaptivePoolOptions& options) {
  return ops::result_of(AdaptiveMaxPoolPlan(x.desc, options), x.data);
}

void adaptive_max_pool(const ConstTensorView& x, const AdaptivePoolOptions& options,
                       const TensorView& out, const std::optional<TensorView>& indices) {
  ops::run_once(AdaptiveMaxPoolPlan(x.desc, options, out.desc, ops::desc_of(indices)), x.data,
                out.data, ops::data_of(indices));
}

void adaptive_max_pool_backward(const ConstTensorView& grad_output, const ConstTensorView& indices,
                                const AdaptivePoolOptions& options, const TensorView& grad_input) {
  ops::run_once(
      AdaptiveMaxPoolBackwardPlan(grad_output.desc, indices.desc, grad_input.desc, options),
      grad_output.data, indices.data, grad_input.data);
}

}  // namespace poolkit
