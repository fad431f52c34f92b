#include "poolkit/max_unpool.h"

#include "ops/span_planning.h"

namespace poolkit {
namespace ops {
namespace {

// The unpooled tensor for a pooled one, which messages call `name`.
TensorDesc unpooled_desc(const char* op, std::string_view name, const TensorDesc& pooled,
                         const MaxUnpoolOptions& options) {
  const WindowNames names{.op = op, .x = name};
  const Checker check(op);
  const WindowOptions windows{
      .kernel_size = options.kernel_size, .stride = options.stride, .pad_before = options.padding};
  check_window_options(names, windows);
  check_planes(names, pooled, names.kernel_size, options.kernel_size);
  const int rank = options.kernel_size.size();
  const Dims& given = options.output_size;
  check.value(given.empty() || given.size() == rank || given.size() == pooled.rank(), "output_size",
              given, "have ", rank, " or ", pooled.rank(), " entries");
  Dims shape = pooled.shape;
  for (int i = 1; i <= rank; ++i) {
    int64_t& size = shape[shape.size() - i];
    const WindowAxis axis = plan_axis(size, windows, rank - i);
    size = given.empty() ? saturating_mul(size - 1, axis.stride) + axis.kernel - 2 * axis.pad
                         : given[given.size() - i];
    check.value(size > 0, given.empty() ? names.padding : "output_size",
                given.empty() ? options.padding : given,
                "leave at least one cell on each spatial axis");
  }
  return pooled.dense_like(shape, shape.size() - rank - 1);
}

auto plan_forward(const TensorDesc& x, const TensorDesc& indices, const MaxUnpoolOptions& options,
                  const std::optional<TensorDesc>& out) {
  const WindowNames names{.op = "max_unpool", .x = "out", .pooled = "x"};
  const Checker check(names.op);
  const TensorDesc whole =
      check.result(names.x, out, unpooled_desc(names.op, names.pooled, x, options));
  check.ordered(names.pooled, x);
  return plan_indexed_planes(names, ScatterProblem{{}, /*adds=*/false}, options.kernel_size.size(),
                             x, indices, whole, options.implementation);
}

auto plan_backward(const TensorDesc& grad_output, const TensorDesc& indices,
                   const MaxUnpoolOptions& options, const std::optional<TensorDesc>& grad_input) {
  const WindowNames names{.op = "max_unpool_backward", .x = "grad_output", .pooled = "grad_input"};
  const Checker check(names.op);
  const int rank = options.kernel_size.size();
  check.floating(names.x, grad_output);
  TensorDesc whole = unpooled_desc(names.op, "indices", indices, options);
  TensorDesc pooled = indices.dense_like(indices.shape, indices.rank() - rank - 1);
  whole.dtype = pooled.dtype = grad_output.dtype;
  whole = check.result(names.x, grad_output, whole);
  pooled = check.result(names.pooled, grad_input, pooled);
  return plan_indexed_planes(names, GatherProblem{}, rank, pooled, indices, whole,
                             options.implementation);
}

}  // namespace
}  // namespace ops

MaxUnpoolPlan::MaxUnpoolPlan(const TensorDesc& x, const TensorDesc& indices,
                             const MaxUnpoolOptions& options, const std::optional<TensorDesc>& out)
    : Plan(ops::plan_forward(x, indices, options, out)) {}

Status MaxUnpoolPlan::init(const TensorDesc& x, const TensorDesc& indices,
                           const MaxUnpoolOptions& options, const std::optional<TensorDesc>& out) {
  return try_assign(*this, x, indices, options, out);
}

void MaxUnpoolPlan::run(const void* x, const void* indices, void* out,
                        const RunContext& context) const {
  impl().run({x, indices, out}, context);
}

MaxUnpoolBackwardPlan::MaxUnpoolBackwardPlan(const TensorDesc& grad_output,
                                             const TensorDesc& indices,
                                             const MaxUnpoolOptions& options,
                                             const std::optional<TensorDesc>& grad_input)
    : Plan(ops::plan_backward(grad_output, indices, options, grad_input)) {}

Status MaxUnpoolBackwardPlan::init(const TensorDesc& grad_output, const TensorDesc& indices,
                                   const MaxUnpoolOptions& options,
                                   const std::optional<TensorDesc>& grad_input) {
  return try_assign(*this, grad_output, indices, options, grad_input);
}

void MaxUnpoolBackwardPlan::run(const void* grad_output, const void* indices, void* grad_input,
                                const RunContext& context) const {
  impl().run({grad_output, indices, grad_input}, context);
}

Tensor max_unpool(const ConstTensorView& x, const ConstTensorView& indices,
                  const MaxUnpoolOptions& options) {
  return ops::result_of(MaxUnpoolPlan(x.desc, indices.desc, options), x.data, indices.data);
}

void max_unpool(const ConstTensorView& x, const ConstTensorView& indices,
                const MaxUnpoolOptions& options, const TensorView& out) {
  ops::run_once(MaxUnpoolPlan(x.desc, indices.desc, options, out.desc), x.data, indices.data,
                out.data);
}

void max_unpool_backward(const ConstTensorView& grad_output, const ConstTensorView& indices,
                         const MaxUnpoolOptions& options, const TensorView& grad_input) {
  ops::run_once(MaxUnpoolBackwardPlan(grad_output.desc, indices.desc, options, grad_input.desc),
                grad_output.data, indices.data, grad_input.data);
}

}  // namespace poolkit
