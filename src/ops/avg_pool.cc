#include "poolkit/avg_pool.h"

#include "ops/span_planning.h"

namespace poolkit {
namespace ops {
namespace {

// `whole` is x or its gradient, and `pooled` the result or its gradient.
auto plan(const WindowNames& names, const TensorDesc& whole,
          const std::optional<TensorDesc>& pooled, const AvgPoolOptions& options,
          bool is_gradient) {
  const auto [batch, channels, d, h, w] = plan_windows(names, whole, window_options(options));
  const auto& given = options.divisor_override;
  Checker(names.op).value(given != 0, "divisor_override", 0, "not be zero");
  const AvgPoolProblem problem{.spans = {batch, channels, SpanAxis(d), SpanAxis(h), SpanAxis(w)},
                               .is_gradient = is_gradient,
                               .divisor = given                       ? Divisor::kGiven
                                          : options.count_include_pad ? Divisor::kPaddedCells
                                                                      : Divisor::kRealCells,
                               .given_divisor = given.value_or(1)};
  return plan_average(names, problem, options.kernel_size.size(), whole, pooled,
                      options.implementation);
}

}  // namespace
}  // namespace ops

AvgPoolPlan::AvgPoolPlan(const TensorDesc& x, const AvgPoolOptions& options,
                         const std::optional<TensorDesc>& out)
    : Plan(ops::plan({.op = "avg_pool"}, x, out, options, /*is_gradient=*/false)) {}

Status AvgPoolPlan::init(const TensorDesc& x, const AvgPoolOptions& options,
                         const std::optional<TensorDesc>& out) {
  return try_assign(*this, x, options, out);
}

void AvgPoolPlan::run(const void* x, void* out, const RunContext& context) const {
  impl().run({x, out}, context);
}

AvgPoolBackwardPlan::AvgPoolBackwardPlan(const TensorDesc& grad_output,
                                         const TensorDesc& grad_input,
                                         const AvgPoolOptions& options)
    : Plan(ops::plan(ops::gradient_names("avg_pool_backward"), grad_input, grad_output, options,
                     /*is_gradient=*/true)) {}

Status AvgPoolBackwardPlan::init(const TensorDesc& grad_output, const TensorDesc& grad_input,
                                 const AvgPoolOptions& options) {
  return try_assign(*this, grad_output, grad_input, options);
}

void AvgPoolBackwardPlan::run(const void* grad_output, void* grad_input,
                              const RunContext& context) const {
  impl().run({grad_output, grad_input}, context);
}

Tensor avg_pool(const ConstTensorView& x, const AvgPoolOptions& options) {
  return ops::result_of(AvgPoolPlan(x.desc, options), x.data);
}

void avg_pool(const ConstTensorView& x, const AvgPoolOptions& options, const TensorView& out) {
  ops::run_once(AvgPoolPlan(x.desc, options, out.desc), x.data, out.data);
}

void avg_pool_backward(const ConstTensorView& grad_output, const AvgPoolOptions& options,
                       const TensorView& grad_input) {
  ops::run_once(AvgPoolBackwardPlan(grad_output.desc, grad_input.desc, options), grad_output.data,
                grad_input.data);
}

}  // namespace poolkit
