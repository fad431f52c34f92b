// The plans of ROIAlign. One map is planned as a pyramid of one level.
#include "poolkit/roi_align.h"

#include "ops/pyramid_planning.h"

namespace poolkit {
namespace ops {
namespace {

constexpr RoiNames kBackwardNames = gradient_names("roi_align_backward", kUpright);
constexpr RoiNames kMultilevelNames = forward_names("multilevel_roi_align", kUpright);
constexpr RoiNames kMultilevelBackwardNames =
    gradient_names("multilevel_roi_align_backward", kUpright);

template <class Options>
auto plan_upright(const Pyramid& pyramid, const Options& options,
                  const std::optional<TensorDesc>& out) {
  const RoiAlignProblem problem{{pyramid.regions, plan_sampling(pyramid, options)}, options.mode};
  return plan_forward(pyramid, problem, options.implementation, out);
}

template <class Options>
auto plan_upright_backward(const Pyramid& pyramid, const Options& options,
                           const TensorDesc& grad_output) {
  Checker(pyramid.names.op)
      .value(options.mode == RoiAlignMode::kAverage, "mode", "a maximum",
             "be the average, the only mode with a gradient");
  const RoiAlignBackwardProblem problem{{pyramid.regions, plan_sampling(pyramid, options)}};
  return plan_backward(pyramid, problem, options.implementation, grad_output);
}

}  // namespace

RoiAlignPlan plan_roi_align(const RoiNames& names, const TensorDesc& x, const TensorDesc& boxes,
                            const RoiAlignOptions& options, const std::optional<TensorDesc>& out) {
  return RoiAlignPlan(plan_upright(single_map(names, x, boxes, options), options, out));
}

}  // namespace ops

RoiAlignPlan::RoiAlignPlan(const TensorDesc& x, const TensorDesc& boxes,
                           const RoiAlignOptions& options, const std::optional<TensorDesc>& out)
    : RoiAlignPlan(ops::plan_roi_align(ops::forward_names("roi_align", ops::kUpright), x, boxes,
                                       options, out)) {}

Status RoiAlignPlan::init(const TensorDesc& x, const TensorDesc& boxes,
                          const RoiAlignOptions& options, const std::optional<TensorDesc>& out) {
  return try_assign(*this, x, boxes, options, out);
}

void RoiAlignPlan::run(const void* x, const void* boxes, void* out,
                       const RunContext& context) const {
  impl().run({x, boxes, out}, context);
}

RoiAlignBackwardPlan::RoiAlignBackwardPlan(const TensorDesc& grad_output, const TensorDesc& boxes,
                                           const TensorDesc& grad_input,
                                           const RoiAlignOptions& options)
    : Plan(ops::plan_upright_backward(
          ops::single_map(ops::kBackwardNames, grad_input, boxes, options), options, grad_output)) {
}

Status RoiAlignBackwardPlan::init(const TensorDesc& grad_output, const TensorDesc& boxes,
                                  const TensorDesc& grad_input, const RoiAlignOptions& options) {
  return try_assign(*this, grad_output, boxes, grad_input, options);
}

void RoiAlignBackwardPlan::run(const void* grad_output, const void* boxes, void* grad_input,
                               const RunContext& context) const {
  impl().run({grad_output, boxes, grad_input}, context);
}

MultilevelRoiAlignPlan::MultilevelRoiAlignPlan(std::span<const TensorDesc> features,
                                               const TensorDesc& boxes,
                                               const std::optional<TensorDesc>& levels,
                                               const MultilevelRoiAlignOptions& options,
                                               const std::optional<TensorDesc>& out)
    : Plan(ops::plan_upright(ops::many_maps(ops::kMultilevelNames, ops::kFeatureNames, features,
                                            boxes, levels, options),
                             options, out)) {}

Status MultilevelRoiAlignPlan::init(std::span<const TensorDesc> features, const TensorDesc& boxes,
                                    const std::optional<TensorDesc>& levels,
                                    const MultilevelRoiAlignOptions& options,
                                    const std::optional<TensorDesc>& out) {
  return try_assign(*this, features, boxes, levels, options, out);
}

void MultilevelRoiAlignPlan::run(std::span<const void* const> features, const void* boxes,
                                 const void* levels, void* out, const RunContext& context) const {
  ops::run_pyramid(impl(), features, {boxes, levels}, out, context);
}

MultilevelRoiAlignBackwardPlan::MultilevelRoiAlignBackwardPlan(
    const TensorDesc& grad_output, const TensorDesc& boxes, const std::optional<TensorDesc>& levels,
    std::span<const TensorDesc> grad_features, const MultilevelRoiAlignOptions& options)
    : Plan(ops::plan_upright_backward(
          ops::many_maps(ops::kMultilevelBackwardNames, ops::kGradientNames, grad_features, boxes,
                         levels, options),
          options, grad_output)) {}

Status MultilevelRoiAlignBackwardPlan::init(const TensorDesc& grad_output, const TensorDesc& boxes,
                                            const std::optional<TensorDesc>& levels,
                                            std::span<const TensorDesc> grad_features,
                                            const MultilevelRoiAlignOptions& options) {
  return try_assign(*this, grad_output, boxes, levels, grad_features, options);
}

void MultilevelRoiAlignBackwardPlan::run(const void* grad_output, const void* boxes,
                                         const void* levels, std::span<void* const> grad_features,
                                         const RunContext& context) const {
  ops::run_pyramid_backward(impl(), grad_output, {boxes, levels}, grad_features, context);
}

Tensor roi_align(const ConstTensorView& x, const ConstTensorView& boxes,
                 const RoiAlignOptions& options) {
  return ops::result_of(RoiAlignPlan(x.desc, boxes.desc, options), x.data, boxes.data);
}

void roi_align(const ConstTensorView& x, const ConstTensorView& boxes,
               const RoiAlignOptions& options, const TensorView& out) {
  ops::run_once(RoiAlignPlan(x.desc, boxes.desc, options, out.desc), x.data, boxes.data, out.data);
}

void roi_align_backward(const ConstTensorView& grad_output, const ConstTensorView& boxes,
                        const RoiAlignOptions& options, const TensorView& grad_input) {
  ops::run_once(RoiAlignBackwardPlan(grad_output.desc, boxes.desc, grad_input.desc, options),
                grad_output.data, boxes.data, grad_input.data);
}

Tensor multilevel_roi_align(std::span<const ConstTensorView> features, const ConstTensorView& boxes,
                            const std::optional<ConstTensorView>& levels,
                            const MultilevelRoiAlignOptions& options) {
  const MultilevelRoiAlignPlan plan(ops::each(features, &ConstTensorView::desc), boxes.desc,
                                    ops::desc_of(levels), options);
  Tensor out(plan.output());
  plan.run(ops::each(features, &ConstTensorView::data), boxes.data, ops::data_of(levels),
           out.data(), Workspace(plan));
  return out;
}

void multilevel_roi_align(std::span<const ConstTensorView> features, const ConstTensorView& boxes,
                          const std::optional<ConstTensorView>& levels,
                          const MultilevelRoiAlignOptions& options, const TensorView& out) {
  ops::run_once(MultilevelRoiAlignPlan(ops::each(features, &ConstTensorView::desc), boxes.desc,
                                       ops::desc_of(levels), options, out.desc),
                ops::each(features, &ConstTensorView::data), boxes.data, ops::data_of(levels),
                out.data);
}

void multilevel_roi_align_backward(const ConstTensorView& grad_output, const ConstTensorView& boxes,
                                   const std::optional<ConstTensorView>& levels,
                                   const MultilevelRoiAlignOptions& options,
                                   std::span<const TensorView> grad_features) {
  ops::run_once(
      MultilevelRoiAlignBackwardPlan(grad_output.desc, boxes.desc, ops::desc_of(levels),
                                     ops::each(grad_features, &TensorView::desc), options),
      grad_output.data, boxes.data, ops::data_of(levels),
      ops::each(grad_features, &TensorView::data));
}

}  // namespace poolkit
