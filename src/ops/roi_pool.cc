#include "poolkit/roi_pool.h"

#include "geometry/roi_problem.h"
#include "ops/plan_impl.h"
#include "ops/region_planning.h"

namespace poolkit {
namespace ops {
namespace {

int64_t plane_size(const Regions& regions) {
  return regions.maps[0].height * regions.maps[0].width;
}

constexpr auto describe_regions = [](const auto& problem) { return describe(problem.regions); };

constexpr auto check_regions = [](const auto& problem, const auto& data, const Operands& operands) {
  check_boxes(operands.checker(), operands.name(1), problem.regions, problem.regions, data.boxes);
};

auto plan_backward(const TensorDesc& grad_output, const TensorDesc& boxes,
                   const TensorDesc& indices, const TensorDesc& grad_input,
                   const RoiPoolOptions& options) {
  const RoiNames names{.op = "roi_pool_backward", .x = "grad_input", .pooled = "grad_output"};
  const Checker check(names.op);
  Regions regions =
      plan_regions(names, grad_input, boxes, options.output_size, options.spatial_scale);
  Operands operands(check);
  operands.add_input(names.pooled, set_pooled(names, grad_output, grad_output.device, regions));
  operands.add_input(names.boxes, boxes);
  operands.skip();  // The levels.
  operands.add_indices("indices",
                       check.index_result("indices", indices, grad_output, plane_size(regions)),
                       {-1, plane_size(regions)});
  operands.add_result(names.x, grad_input);
  return make_plan(std::move(operands),
                   RoiPoolBackwardProblem{regions, indices.dtype, strides_of(indices, 2)},
                   options.implementation, describe_regions, check_regions);
}

}  // namespace

RoiPoolPlan plan_roi_pool(const RoiNames& names, const TensorDesc& x, const TensorDesc& boxes,
                          const RoiPoolOptions& options, const std::optional<TensorDesc>& out,
                          const std::optional<TensorDesc>& indices) {
  const Checker check(names.op);
  RoiPoolProblem problem{plan_regions(names, x, boxes, options.output_size, options.spatial_scale),
                         options.return_indices,
                         DType::kInt64,
                         {}};
  const TensorDesc pooled = set_pooled(names, out, x.device, problem.regions);
  Operands operands(check);
  operands.add_input(names.x, x);
  operands.add_input(names.boxes, boxes);
  operands.skip();  // The levels.
  operands.add_result(names.pooled, pooled);
  if (options.return_indices) {
    const TensorDesc desc = check.index_result("indices", indices, pooled.dense_like(pooled.shape),
                                               plane_size(problem.regions));
    problem.index_dtype = desc.dtype;
    problem.indices = strides_of(desc, 2);
    operands.add_result("indices", desc);
  } else {
    check.value(!indices, "return_indices", "false", "be true when indices are given");
  }
  return RoiPoolPlan(make_plan(std::move(operands), problem, options.implementation,
                               describe_regions, check_regions));
}

}  // namespace ops

RoiPoolPlan::RoiPoolPlan(const TensorDesc& x, const TensorDesc& boxes,
                         const RoiPoolOptions& options, const std::optional<TensorDesc>& out,
                         const std::optional<TensorDesc>& indices)
    : RoiPoolPlan(ops::plan_roi_pool({.op = "roi_pool"}, x, boxes, options, out, indices)) {}

Status RoiPoolPlan::init(const TensorDesc& x, const TensorDesc& boxes,
                         const RoiPoolOptions& options, const std::optional<TensorDesc>& out,
                         const std::optional<TensorDesc>& indices) {
  return try_assign(*this, x, boxes, options, out, indices);
}

std::optional<TensorDesc> RoiPoolPlan::indices() const { return impl().operands().second_result(); }

void RoiPoolPlan::run(const void* x, const void* boxes, void* out, void* indices,
                      const RunContext& context) const {
  impl().run({x, boxes, out, indices}, context);
}

RoiPoolBackwardPlan::RoiPoolBackwardPlan(const TensorDesc& grad_output, const TensorDesc& boxes,
                                         const TensorDesc& indices, const TensorDesc& grad_input,
                                         const RoiPoolOptions& options)
    : Plan(ops::plan_backward(grad_output, boxes, indices, grad_input, options)) {}

Status RoiPoolBackwardPlan::init(const TensorDesc& grad_output, const TensorDesc& boxes,
                                 const TensorDesc& indices, const TensorDesc& grad_input,
                                 const RoiPoolOptions& options) {
  return try_assign(*this, grad_output, boxes, indices, grad_input, options);
}

void RoiPoolBackwardPlan::run(const void* grad_output, const void* boxes, const void* indices,
                              void* grad_input, const RunContext& context) const {
  impl().run({grad_output, boxes, indices, grad_input}, context);
}

Tensor roi_pool(const ConstTensorView& x, const ConstTensorView& boxes,
                const RoiPoolOptions& options) {
  return ops::result_of(RoiPoolPlan(x.desc, boxes.desc, options), x.data, boxes.data);
}

void roi_pool(const ConstTensorView& x, const ConstTensorView& boxes, const RoiPoolOptions& options,
              const TensorView& out, const std::optional<TensorView>& indices) {
  ops::run_once(RoiPoolPlan(x.desc, boxes.desc, options, out.desc, ops::desc_of(indices)), x.data,
                boxes.data, out.data, ops::data_of(indices));
}

void roi_pool_backward(const ConstTensorView& grad_output, const ConstTensorView& boxes,
                       const ConstTensorView& indices, const RoiPoolOptions& options,
                       const TensorView& grad_input) {
  ops::run_once(
      RoiPoolBackwardPlan(grad_output.desc, boxes.desc, indices.desc, grad_input.desc, options),
      grad_output.data, boxes.data, indices.data, grad_input.data);
}

}  // namespace poolkit
