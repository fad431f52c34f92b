// The plans of ROIAlign of rotated boxes.
#include "poolkit/roi_align_rotated.h"

#include "ops/pyramid_planning.h"

namespace poolkit {
namespace ops {
namespace {

constexpr RoiNames kNames = forward_names("roi_align_rotated", kRotated);
constexpr RoiNames kBackwardNames = gradient_names("roi_align_rotated_backward", kRotated);
constexpr RoiNames kMultilevelNames = forward_names("multilevel_roi_align_rotated", kRotated);
constexpr RoiNames kMultilevelBackwardNames =
    gradient_names("multilevel_roi_align_rotated_backward", kRotated);

template <class Options>
RotatedRegions rotated(const Pyramid& pyramid, const Options& options) {
  return {pyramid.regions, {plan_sampling(pyramid, options), options.radians, options.clockwise}};
}

template <class Options>
auto plan_rotated(const Pyramid& pyramid, const Options& options,
                  const std::optional<TensorDesc>& out) {
  return plan_forward(pyramid, RoiAlignRotatedProblem{rotated(pyramid, options)},
                      options.implementation, out);
}

template <class Options>
auto plan_rotated_backward(const Pyramid& pyramid, const Options& options,
                           const TensorDesc& grad_output) {
  return plan_backward(pyramid, RoiAlignRotatedBackwardProblem{rotated(pyramid, options)},
                       options.implementation, grad_output);
}

}  // namespace
}  // namespace ops

RoiAlignRotatedPlan::RoiAlignRotatedPlan(const TensorDesc& x, const TensorDesc& boxes,
                                         const RoiAlignRotatedOptions& options,
                                         const std::optional<TensorDesc>& out)
    : Plan(ops::plan_rotated(ops::single_map(ops::kNames, x, boxes, options), options, out)) {}

Status RoiAlignRotatedPlan::init(const TensorDesc& x, const TensorDesc& boxes,
                                 const RoiAlignRotatedOptions& options,
                                 const std::optional<TensorDesc>& out) {
  return try_assign(*this, x, boxes, options, out);
}

void RoiAlignRotatedPlan::run(const void* x, const void* boxes, void* out,
                              const RunContext& context) const {
  impl().run({x, boxes, out}, context);
}

RoiAlignRotatedBackwardPlan::RoiAlignRotatedBackwardPlan(const TensorDesc& grad_output,
                                                         const TensorDesc& boxes,
                                                         const TensorDesc& grad_input,
                                                         const RoiAlignRotatedOptions& options)
    : Plan(ops::plan_rotated_backward(
          ops::single_map(ops::kBackwardNames, grad_input, boxes, options), options, grad_output)) {
}

void RoiAlignRotatedBackwardPlan::run(const void* grad_output, const void* boxes, void* grad_input,
                                      const RunContext& context) const {
  impl().run({grad_output, boxes, grad_input}, context);
}

MultilevelRoiAlignRotatedPlan::MultilevelRoiAlignRotatedPlan(
    std::span<const TensorDesc> features, const TensorDesc& boxes,
    const std::optional<TensorDesc>& levels, const MultilevelRoiAlignRotatedOptions& options,
    const std::optional<TensorDesc>& out)
    : Plan(ops::plan_rotated(ops::many_maps(ops::kMultilevelNames, ops::kFeatureNames, features,
                                            boxes, levels, options),
                             options, out)) {}

Status MultilevelRoiAlignRotatedPlan::init(std::span<const TensorDesc> features,
                                           const TensorDesc& boxes,
                                           const std::optional<TensorDesc>& levels,
                                           const MultilevelRoiAlignRotatedOptions& options,
                                           const std::optional<TensorDesc>& out) {
  return try_assign(*this, features, boxes, levels, options, out);
}

Status RoiAlignRotatedBackwardPlan::init(const TensorDesc& grad_output, const TensorDesc& boxes,
                                         const TensorDesc& grad_input,
                                         const RoiAlignRotatedOptions& options) {
  return try_assign(*this, grad_output, boxes, grad_input, options);
}

void MultilevelRoiAlignRotatedPlan::run(std::span<const void* const> features, const void* boxes,
                                        const void* levels, void* out,
                                        const RunContext& context) const {
  ops::run_pyramid(impl(), features, {boxes, levels}, out, context);
}

MultilevelRoiAlignRotatedBackwardPlan::MultilevelRoiAlignRotatedBackwardPlan(
    const TensorDesc& grad_output, const TensorDesc& boxes, const std::optional<TensorDesc>& levels,
    std::span<const TensorDesc> grad_features, const MultilevelRoiAlignRotatedOptions& options)
    : Plan(ops::plan_rotated_backward(
          ops::many_maps(ops::kMultilevelBackwardNames, ops::kGradientNames, grad_features, boxes,
                         levels, options),
          options, grad_output)) {}

Status MultilevelRoiAlignRotatedBackwardPlan::init(
    const TensorDesc& grad_output, const TensorDesc& boxes, const std::optional<TensorDesc>& levels,
    std::span<const TensorDesc> grad_features, const MultilevelRoiAlignRotatedOptions& options) {
  return try_assign(*this, grad_output, boxes, levels, grad_features, options);
}

void MultilevelRoiAlignRotatedBackwardPlan::run(const void* grad_output, const void* boxes,
                                                const void* levels,
                                                std::span<void* const> grad_features,
                                                const RunContext& context) const {
  ops::run_pyramid_backward(impl(), grad_output, {boxes, levels}, grad_features, context);
}

Tensor roi_align_rotated(const ConstTensorView& x, const ConstTensorView& boxes,
                         const RoiAlignRotatedOptions& options) {
  return ops::result_of(RoiAlignRotatedPlan(x.desc, boxes.desc, options), x.data, boxes.data);
}

void roi_align_rotated(const ConstTensorView& x, const ConstTensorView& boxes,
                       const RoiAlignRotatedOptions& options, const TensorView& out) {
  ops::run_once(RoiAlignRotatedPlan(x.desc, boxes.desc, options, out.desc), x.data, boxes.data,
                out.data);
}

void roi_align_rotated_backward(const ConstTensorView& grad_output, const ConstTensorView& boxes,
                                const RoiAlignRotatedOptions& options,
                                const TensorView& grad_input) {
  ops::run_once(RoiAlignRotatedBackwardPlan(grad_output.desc, boxes.desc, grad_input.desc, options),
                grad_output.data, boxes.data, grad_input.data);
}

Tensor multilevel_roi_align_rotated(std::span<const ConstTensorView> features,
                                    const ConstTensorView& boxes,
                                    const std::optional<ConstTensorView>& levels,
                                    const MultilevelRoiAlignRotatedOptions& options) {
  const MultilevelRoiAlignRotatedPlan plan(ops::each(features, &ConstTensorView::desc), boxes.desc,
                                           ops::desc_of(levels), options);
  Tensor out(plan.output());
  plan.run(ops::each(features, &ConstTensorView::data), boxes.data, ops::data_of(levels),
           out.data(), Workspace(plan));
  return out;
}

void multilevel_roi_align_rotated(std::span<const ConstTensorView> features,
                                  const ConstTensorView& boxes,
                                  const std::optional<ConstTensorView>& levels,
                                  const MultilevelRoiAlignRotatedOptions& options,
                                  const TensorView& out) {
  ops::run_once(MultilevelRoiAlignRotatedPlan(ops::each(features, &ConstTensorView::desc),
                                              boxes.desc, ops::desc_of(levels), options, out.desc),
                ops::each(features, &ConstTensorView::data), boxes.data, ops::data_of(levels),
                out.data);
}

void multilevel_roi_align_rotated_backward(const ConstTensorView& grad_output,
                                           const ConstTensorView& boxes,
                                           const std::optional<ConstTensorView>& levels,
                                           const MultilevelRoiAlignRotatedOptions& options,
                                           std::span<const TensorView> grad_features) {
  ops::run_once(
      MultilevelRoiAlignRotatedBackwardPlan(grad_output.desc, boxes.desc, ops::desc_of(levels),
                                            ops::each(grad_features, &TensorView::desc), options),
      grad_output.data, boxes.data, ops::data_of(levels),
      ops::each(grad_features, &TensorView::data));
}

}  // namespace poolkit
