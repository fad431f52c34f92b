#include "poolkit/roi_pool.h"

#include <array>

#include "ops/index_check.h"
#include "ops/plan_impl.h"
#include "ops/region_planning.h"

namespace poolkit {
namespace ops {
namespace {

int64_t plane_size(const Regions& regions) {
  return regions.maps[0].height * regions.maps[0].width;
}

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
  operands.add_input("indices",
                     check.index_result("indices", indices, grad_output, plane_size(regions)));
  operands.add_result(names.x, grad_input);
  return make_plan(std::move(operands),
                   RoiPoolBackwardProblem{regions, indices.dtype, strides_of(indices, 2)},
                   options.implementation);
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
  operands.add_result(names.pooled, pooled);
  if (options.return_indices) {
    const TensorDesc desc = check.index_result("indices", indices, pooled.dense_like(pooled.shape),
                                               plane_size(problem.regions));
    problem.index_dtype = desc.dtype;
    problem.indices = strides_of(desc, 2);
    operands.add_result("indices", desc);
  } else {
    check.value(!indices, "return_indices", "false", "be true when indices are given");
    operands.add_absent();
  }
  return RoiPoolPlan(make_plan(std::move(operands), problem, options.implementation));
}

}  // namespace ops

RoiPoolPlan::RoiPoolPlan(const TensorDesc& x, const TensorDesc& boxes,
                         const RoiPoolOptions& options, const std::optional<TensorDesc>& out,
                         const std::optional<TensorDesc>& indices)
    : RoiPoolPlan(ops::plan_roi_pool({.op = "roi_pool"}, x, boxes, options, out, indices)) {}

std::optional<TensorDesc> RoiPoolPlan::indices() const {
  const TensorDesc* const desc = impl().operands().result(1);
  return desc != nullptr ? std::optional(*desc) : std::nullopt;
}

void RoiPoolPlan::run(const void* x, const void* boxes, void* out, void* indices,
                      const RunContext& context) const {
  const auto& plan = ops::as_plan_for<RoiPoolProblem>(impl());
  const ops::Operands& operands = plan.operands();
  const RoiPoolProblem::Data data{x, {boxes, nullptr}, out, indices};
  plan.run(data, std::array<const void*, 4>{x, boxes, out, indices}, context, [&] {
    ops::check_boxes(operands.checker(), operands.name(1), plan.problem().regions, data.boxes);
  });
}

RoiPoolBackwardPlan::RoiPoolBackwardPlan(const TensorDesc& grad_output, const TensorDesc& boxes,
                                         const TensorDesc& indices, const TensorDesc& grad_input,
                                         const RoiPoolOptions& options)
    : Plan(ops::plan_backward(grad_output, boxes, indices, grad_input, options)) {}

void RoiPoolBackwardPlan::run(const void* grad_output, const void* boxes, const void* indices,
                              void* grad_input, const RunContext& context) const {
  const auto& plan = ops::as_plan_for<RoiPoolBackwardProblem>(impl());
  const ops::Operands& operands = plan.operands();
  const Regions& regions = plan.problem().regions;
  const RoiPoolBackwardProblem::Data data{grad_output, {boxes, nullptr}, indices, grad_input};
  plan.run(data, std::array<const void*, 4>{grad_output, boxes, indices, grad_input}, context, [&] {
    ops::check_boxes(operands.checker(), "boxes", regions, data.boxes);
    ops::check_indices(operands.checker(), "indices", {indices, operands.desc(2)},
                       ops::plane_size(regions), context.executor);
  });
}

}  // namespace poolkit
