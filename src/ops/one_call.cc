// The one-call forms: plan, allocate a workspace, run.
#include <vector>

#include "poolkit/max_pool.h"
#include "poolkit/roi_align.h"
#include "poolkit/roi_pool.h"

namespace poolkit {
namespace {

template <class View>
std::optional<TensorDesc> desc_of(const std::optional<View>& view) {
  return view ? std::optional(view->desc) : std::nullopt;
}

template <class View>
auto data_of(const std::optional<View>& view) {
  return view ? view->data : nullptr;
}

template <class View, class Field>
std::vector<Field> each(std::span<const View> views, Field View::*field) {
  std::vector<Field> fields;
  fields.reserve(views.size());
  for (const View& view : views) fields.push_back(view.*field);
  return fields;
}

}  // namespace

Tensor roi_align(const ConstTensorView& x, const ConstTensorView& boxes,
                 const RoiAlignOptions& options) {
  const RoiAlignPlan plan(x.desc, boxes.desc, options);
  Tensor out(plan.output());
  plan.run(x.data, boxes.data, out.data(), Workspace(plan));
  return out;
}

void roi_align(const ConstTensorView& x, const ConstTensorView& boxes,
               const RoiAlignOptions& options, const TensorView& out) {
  const RoiAlignPlan plan(x.desc, boxes.desc, options, out.desc);
  plan.run(x.data, boxes.data, out.data, Workspace(plan));
}

void roi_align_backward(const ConstTensorView& grad_output, const ConstTensorView& boxes,
                        const RoiAlignOptions& options, const TensorView& grad_input) {
  const RoiAlignBackwardPlan plan(grad_output.desc, boxes.desc, grad_input.desc, options);
  plan.run(grad_output.data, boxes.data, grad_input.data, Workspace(plan));
}

Tensor multilevel_roi_align(std::span<const ConstTensorView> features, const ConstTensorView& boxes,
                            const std::optional<ConstTensorView>& levels,
                            const MultilevelRoiAlignOptions& options) {
  const MultilevelRoiAlignPlan plan(each(features, &ConstTensorView::desc), boxes.desc,
                                    desc_of(levels), options);
  Tensor out(plan.output());
  plan.run(each(features, &ConstTensorView::data), boxes.data, data_of(levels), out.data(),
           Workspace(plan));
  return out;
}

void multilevel_roi_align(std::span<const ConstTensorView> features, const ConstTensorView& boxes,
                          const std::optional<ConstTensorView>& levels,
                          const MultilevelRoiAlignOptions& options, const TensorView& out) {
  const MultilevelRoiAlignPlan plan(each(features, &ConstTensorView::desc), boxes.desc,
                                    desc_of(levels), options, out.desc);
  plan.run(each(features, &ConstTensorView::data), boxes.data, data_of(levels), out.data,
           Workspace(plan));
}

void multilevel_roi_align_backward(const ConstTensorView& grad_output, const ConstTensorView& boxes,
                                   const std::optional<ConstTensorView>& levels,
                                   const MultilevelRoiAlignOptions& options,
                                   std::span<const TensorView> grad_features) {
  const MultilevelRoiAlignBackwardPlan plan(grad_output.desc, boxes.desc, desc_of(levels),
                                            each(grad_features, &TensorView::desc), options);
  plan.run(grad_output.data, boxes.data, data_of(levels), each(grad_features, &TensorView::data),
           Workspace(plan));
}

Tensor roi_pool(const ConstTensorView& x, const ConstTensorView& boxes,
                const RoiPoolOptions& options) {
  const RoiPoolPlan plan(x.desc, boxes.desc, options);
  Tensor out(plan.output());
  plan.run(x.data, boxes.data, out.data(), nullptr, Workspace(plan));
  return out;
}

void roi_pool(const ConstTensorView& x, const ConstTensorView& boxes, const RoiPoolOptions& options,
              const TensorView& out, const std::optional<TensorView>& indices) {
  const RoiPoolPlan plan(x.desc, boxes.desc, options, out.desc, desc_of(indices));
  plan.run(x.data, boxes.data, out.data, data_of(indices), Workspace(plan));
}

void roi_pool_backward(const ConstTensorView& grad_output, const ConstTensorView& boxes,
                       const ConstTensorView& indices, const RoiPoolOptions& options,
                       const TensorView& grad_input) {
  const RoiPoolBackwardPlan plan(grad_output.desc, boxes.desc, indices.desc, grad_input.desc,
                                 options);
  plan.run(grad_output.data, boxes.data, indices.data, grad_input.data, Workspace(plan));
}

Tensor max_pool(const ConstTensorView& x, const MaxPoolOptions& options) {
  const MaxPoolPlan plan(x.desc, options);
  Tensor out(plan.output());
  plan.run(x.data, out.data(), nullptr, Workspace(plan));
  return out;
}

void max_pool(const ConstTensorView& x, const MaxPoolOptions& options, const TensorView& out,
              const std::optional<TensorView>& indices) {
  const MaxPoolPlan plan(x.desc, options, out.desc, desc_of(indices));
  plan.run(x.data, out.data, data_of(indices), Workspace(plan));
}

void max_pool_backward(const ConstTensorView& grad_output, const ConstTensorView& indices,
                       const MaxPoolOptions& options, const TensorView& grad_input) {
  const MaxPoolBackwardPlan plan(grad_output.desc, indices.desc, grad_input.desc, options);
  plan.run(grad_output.data, indices.data, grad_input.data, Workspace(plan));
}

void max_pool3d_grad(const ConstTensorView& x, const ConstTensorView& grad_output,
                     const MaxPoolOptions& options, const TensorView& grad_input) {
  const MaxPool3dGradPlan plan(x.desc, grad_output.desc, options, grad_input.desc);
  plan.run(x.data, grad_output.data, grad_input.data, Workspace(plan));
}

}  // namespace poolkit
