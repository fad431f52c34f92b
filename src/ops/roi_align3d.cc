// The plans of ROIAlign on a volume.
#include "poolkit/roi_align3d.h"

#include "ops/pyramid_planning.h"

namespace poolkit {
namespace ops {
namespace {

constexpr RoiNames with_three_sizes(RoiNames names) {
  names.height = "output_size[1]";
  names.width = "output_size[2]";
  return names;
}

constexpr RoiNames kNames = with_three_sizes(forward_names("roi_align3d", kVolume));
constexpr RoiNames kBackwardNames =
    with_three_sizes(gradient_names("roi_align3d_backward", kVolume));

Pyramid volume(const RoiNames& names, const TensorDesc& x, const TensorDesc& boxes,
               const RoiAlign3dOptions& options) {
  const OutputSize3d& size = options.output_size;
  const SpatialScale3d& scale = options.spatial_scale;
  Regions regions =
      plan_regions(names, x, boxes, {size.height, size.width}, {scale.height, scale.width});
  const Checker check(names.op);
  check.in_range("output_size[0]", size.depth, 1, kMaxOutputSize);
  check_scale(check, "spatial_scale", scale.depth);
  regions.depth = x.shape[2];
  regions.scale_z = scale.depth;
  regions.bins_z = size.depth;
  return {names, regions, {&x, 1}, {&names.x, 1}, boxes};
}

auto plan_volume(const Pyramid& map, const RoiAlign3dOptions& options,
                 const std::optional<TensorDesc>& out) {
  const RoiAlign3dProblem problem{{map.regions, plan_sampling(map, options)}};
  return plan_forward(map, problem, options.implementation, out);
}

auto plan_volume_backward(const Pyramid& map, const RoiAlign3dOptions& options,
                          const TensorDesc& grad_output) {
  const RoiAlign3dBackwardProblem problem{{map.regions, plan_sampling(map, options)}};
  return plan_backward(map, problem, options.implementation, grad_output);
}

}  // namespace
}  // namespace ops

RoiAlign3dPlan::RoiAlign3dPlan(const TensorDesc& x, const TensorDesc& boxes,
                               const RoiAlign3dOptions& options,
                               const std::optional<TensorDesc>& out)
    : Plan(ops::plan_volume(ops::volume(ops::kNames, x, boxes, options), options, out)) {}

Status RoiAlign3dPlan::init(const TensorDesc& x, const TensorDesc& boxes,
                            const RoiAlign3dOptions& options,
                            const std::optional<TensorDesc>& out) {
  return try_assign(*this, x, boxes, options, out);
}

void RoiAlign3dPlan::run(const void* x, const void* boxes, void* out,
                         const RunContext& context) const {
  impl().run({x, boxes, out}, context);
}

RoiAlign3dBackwardPlan::RoiAlign3dBackwardPlan(const TensorDesc& grad_output,
                                               const TensorDesc& boxes,
                                               const TensorDesc& grad_input,
                                               const RoiAlign3dOptions& options)
    : Plan(ops::plan_volume_backward(ops::volume(ops::kBackwardNames, grad_input, boxes, options),
                                     options, grad_output)) {}

Status RoiAlign3dBackwardPlan::init(const TensorDesc& grad_output, const TensorDesc& boxes,
                                    const TensorDesc& grad_input,
                                    const RoiAlign3dOptions& options) {
  return try_assign(*this, grad_output, boxes, grad_input, options);
}

void RoiAlign3dBackwardPlan::run(const void* grad_output, const void* boxes, void* grad_input,
                                 const RunContext& context) const {
  impl().run({grad_output, boxes, grad_input}, context);
}

Tensor roi_align3d(const ConstTensorView& x, const ConstTensorView& boxes,
                   const RoiAlign3dOptions& options) {
  return ops::result_of(RoiAlign3dPlan(x.desc, boxes.desc, options), x.data, boxes.data);
}

void roi_align3d(const ConstTensorView& x, const ConstTensorView& boxes,
                 const RoiAlign3dOptions& options, const TensorView& out) {
  ops::run_once(RoiAlign3dPlan(x.desc, boxes.desc, options, out.desc), x.data, boxes.data,
                out.data);
}

void roi_align3d_backward(const ConstTensorView& grad_output, const ConstTensorView& boxes,
                          const RoiAlign3dOptions& options, const TensorView& grad_input) {
  ops::run_once(RoiAlign3dBackwardPlan(grad_output.desc, boxes.desc, grad_input.desc, options),
                grad_output.data, boxes.data, grad_input.data);
}

}  // namespace poolkit
