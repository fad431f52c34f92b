#include "poolkit/max_pool.h"

#include "geometry/max_pool_problem.h"
#include "ops/plan_impl.h"
#include "ops/window_planning.h"

namespace poolkit {
namespace ops {
namespace {

// `pooled` is dense.
TensorDesc plan_indices(const Checker& check, const std::optional<TensorDesc>& given,
                        TensorDesc pooled, const Windows& windows, IndexKind kind) {
  if (kind == IndexKind::kPlane) {
    return check.index_result("indices", given, pooled, windows.in_plane());
  }
  pooled.dtype = kind != IndexKind::kWindow     ? DType::kInt64
                 : windows.taps() <= UINT8_MAX  ? DType::kUInt8
                 : windows.taps() <= UINT16_MAX ? DType::kUInt16
                                                : DType::kInt32;
  return check.result("indices", given, pooled);
}

auto plan_backward(const TensorDesc& grad_output, const TensorDesc& indices,
                   const TensorDesc& grad_input, const MaxPoolOptions& options) {
  const WindowNames names = gradient_names("max_pool_backward");
  const Checker check(names.op);
  const Windows windows = plan_windows(names, grad_input, window_options(options));
  check.floating(names.x, grad_input);
  check.value(options.indices == IndexKind::kPlane || options.indices == IndexKind::kWindow,
              "options.indices", "another kind", "be kPlane or kWindow");
  const int rank = options.kernel_size.size();
  const TensorDesc pooled = pooled_desc(grad_input, windows, rank);
  Operands operands(check);
  operands.add_input("grad_output", check.result("grad_output", grad_output, pooled));
  operands.add_indices(
      "indices", plan_indices(check, indices, pooled, windows, options.indices),
      {-1, options.indices == IndexKind::kPlane ? windows.in_plane() : windows.taps()});
  operands.add_result(names.x, grad_input);
  return make_plan(std::move(operands),
                   MaxPoolBackwardProblem{grad_input.dtype, windows, options.indices, indices.dtype,
                                          strides_of(grad_output, rank), strides_of(indices, rank),
                                          strides_of(grad_input, rank)},
                   options.implementation, describe_windows);
}

}  // namespace

MaxPoolPlan plan_max_pool(const WindowNames& names, const TensorDesc& x,
                          const MaxPoolOptions& options, const std::optional<TensorDesc>& out,
                          const std::optional<TensorDesc>& indices) {
  const Checker check(names.op);
  const Windows windows = plan_windows(names, x, window_options(options));
  check.ordered(names.x, x);
  const int rank = options.kernel_size.size();
  const TensorDesc pooled = check.result(names.pooled, out, pooled_desc(x, windows, rank));
  MaxPoolProblem problem{x.dtype,
                         windows,
                         options.indices,
                         DType::kInt64,
                         strides_of(x, rank),
                         strides_of(pooled, rank),
                         {}};
  Operands operands(check);
  operands.add_input(names.x, x);
  operands.add_result(names.pooled, pooled);
  if (options.indices != IndexKind::kNone) {
    const TensorDesc dense = out ? pooled.dense_like(pooled.shape, x.rank() - rank - 1) : pooled;
    const TensorDesc desc = plan_indices(check, indices, dense, windows, options.indices);
    problem.index_dtype = desc.dtype;
    problem.indices = strides_of(desc, rank);
    operands.add_result("indices", desc);
  } else {
    check.value(!indices, "options.indices", "kNone", "name a kind when indices are given");
  }
  return MaxPoolPlan(
      make_plan(std::move(operands), problem, options.implementation, describe_windows));
}

MaxPool3dGradPlan plan_max_pool3d_grad(const WindowNames& names, const TensorDesc& x,
                                       const TensorDesc& grad_output, const MaxPoolOptions& options,
                                       const std::optional<TensorDesc>& grad_input) {
  const Checker check(names.op);
  check.value(options.kernel_size.size() == 3, names.kernel_size, options.kernel_size,
              "have 3 entries");
  const Windows windows = plan_windows(names, x, window_options(options));
  check.floating(names.x, x);
  const TensorDesc result =
      check.result(names.grad_input, grad_input, x.dense_like(x.shape, x.rank() - 4));
  Operands operands(check);
  operands.add_input(names.x, x);
  operands.add_input(names.pooled,
                     check.result(names.pooled, grad_output, pooled_desc(x, windows, 3)));
  operands.add_result(names.grad_input, result);
  return MaxPool3dGradPlan(
      make_plan(std::move(operands),
                MaxPoolGradProblem{x.dtype, windows, strides_of(x, 3), strides_of(grad_output, 3),
                                   strides_of(result, 3)},
                options.implementation, describe_windows));
}

}  // namespace ops

MaxPoolPlan::MaxPoolPlan(const TensorDesc& x, const MaxPoolOptions& options,
                         const std::optional<TensorDesc>& out,
                         const std::optional<TensorDesc>& indices)
    : MaxPoolPlan(ops::plan_max_pool({.op = "max_pool"}, x, options, out, indices)) {}

Status MaxPoolPlan::init(const TensorDesc& x, const MaxPoolOptions& options,
                         const std::optional<TensorDesc>& out,
                         const std::optional<TensorDesc>& indices) {
  return try_assign(*this, x, options, out, indices);
}

std::optional<TensorDesc> MaxPoolPlan::indices() const { return impl().operands().second_result(); }

void MaxPoolPlan::run(const void* x, void* out, void* indices, const RunContext& context) const {
  impl().run({x, out, indices}, context);
}

MaxPoolBackwardPlan::MaxPoolBackwardPlan(const TensorDesc& grad_output, const TensorDesc& indices,
                                         const TensorDesc& grad_input,
                                         const MaxPoolOptions& options)
    : Plan(ops::plan_backward(grad_output, indices, grad_input, options)) {}

Status MaxPoolBackwardPlan::init(const TensorDesc& grad_output, const TensorDesc& indices,
                                 const TensorDesc& grad_input, const MaxPoolOptions& options) {
  return try_assign(*this, grad_output, indices, grad_input, options);
}

void MaxPoolBackwardPlan::run(const void* grad_output, const void* indices, void* grad_input,
                              const RunContext& context) const {
  impl().run({grad_output, indices, grad_input}, context);
}

MaxPool3dGradPlan::MaxPool3dGradPlan(const TensorDesc& x, const TensorDesc& grad_output,
                                     const MaxPoolOptions& options,
                                     const std::optional<TensorDesc>& grad_input)
    : MaxPool3dGradPlan(
          ops::plan_max_pool3d_grad({.op = "max_pool3d_grad", .pooled = "grad_output"}, x,
                                    grad_output, options, grad_input)) {}

Status MaxPool3dGradPlan::init(const TensorDesc& x, const TensorDesc& grad_output,
                               const MaxPoolOptions& options,
                               const std::optional<TensorDesc>& grad_input) {
  return try_assign(*this, x, grad_output, options, grad_input);
}

void MaxPool3dGradPlan::run(const void* x, const void* grad_output, void* grad_input,
                            const RunContext& context) const {
  impl().run({x, grad_output, grad_input}, context);
}

Tensor max_pool(const ConstTensorView& x, const MaxPoolOptions& options) {
  return ops::result_of(MaxPoolPlan(x.desc, options), x.data);
}

void max_pool(const ConstTensorView& x, const MaxPoolOptions& options, const TensorView& out,
              const std::optional<TensorView>& indices) {
  ops::run_once(MaxPoolPlan(x.desc, options, out.desc, ops::desc_of(indices)), x.data, out.data,
                ops::data_of(indices));
}

void max_pool_backward(const ConstTensorView& grad_output, const ConstTensorView& indices,
                       const MaxPoolOptions& options, const TensorView& grad_input) {
  ops::run_once(MaxPoolBackwardPlan(grad_output.desc, indices.desc, grad_input.desc, options),
                grad_output.data, indices.data, grad_input.data);
}

void max_pool3d_grad(const ConstTensorView& x, const ConstTensorView& grad_output,
                     const MaxPoolOptions& options, const TensorView& grad_input) {
  ops::run_once(MaxPool3dGradPlan(x.desc, grad_output.desc, options, grad_input.desc), x.data,
                grad_output.data, grad_input.data);
}

}  // namespace poolkit
