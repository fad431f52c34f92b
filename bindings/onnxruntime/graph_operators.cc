#include "graph_operators.h"

#include <array>

#include "poolkit/cann.h"

namespace poolkit::onnx {
namespace {

constexpr std::array<std::string_view, 4> kRoiPoolingAttributes{
    "pooled_h", "pooled_w", "spatial_scale_h", "spatial_scale_w"};

Shape infer_roi_pooling(const OrtShapeInferContext* context) {
  const Attributes attributes("ROIPooling", context);
  // A size that the run will refuse must not stop the model with a vaguer message first.
  const auto bins = [&](const char* name) {
    const auto count = attributes.get<int64_t>(name);
    return count > 0 ? Extent{count} : Extent{};
  };
  return {input_shape(context, 1, 2)[0], input_shape(context, 0, 4)[1], bins("pooled_h"),
          bins("pooled_w")};
}

Operation bind_roi_pooling(const Attributes& attributes) {
  const cann::RoiPoolingAttributes given{
      .pooled_h = attributes.get<int64_t>("pooled_h"),
      .pooled_w = attributes.get<int64_t>("pooled_w"),
      .spatial_scale_h = attributes.get<float>("spatial_scale_h"),
      .spatial_scale_w = attributes.get<float>("spatial_scale_w")};
  return [given](const Call& call) {
    const ConstTensorView x = call.input(0);
    const ConstTensorView rois = call.input(1);
    const RoiPoolPlan plan =
        cann::plan_roi_pooling(x.desc, rois.desc, call.optional_input(2), given);
    call.run(plan, x.data, rois.data, call.output(0, plan.output().shape).data, nullptr);
  };
}

constexpr std::array<std::string_view, 5> kMaxPool3dGradAttributes{"ksize", "strides", "padding",
                                                                   "pads", "data_format"};

Shape infer_max_pool3d_grad(const OrtShapeInferContext* context) {
  return input_shape(context, 0, 5);
}

Operation bind_max_pool3d_grad(const Attributes& attributes) {
  const cann::MaxPool3dGradAttributes defaults;
  const cann::MaxPool3dGradAttributes given{
      .ksize = attributes.get<Ints>("ksize"),
      .strides = attributes.get<Ints>("strides"),
      .padding = attributes.get("padding", defaults.padding),
      .pads = attributes.get("pads", defaults.pads),
      .data_format = attributes.get("data_format", defaults.data_format)};
  return [given](const Call& call) {
    const ConstTensorView orig_x = call.input(0);
    const ConstTensorView grads = call.input(2);
    const MaxPool3dGradPlan plan =
        cann::plan_max_pool3d_grad(orig_x.desc, call.input(1).desc, grads.desc, given);
    call.run(plan, orig_x.data, grads.data, call.output(0, orig_x.desc.shape).data);
  };
}

constexpr std::array kOperators{
    GraphOperator{"ROIPooling", 2, 1, kRoiPoolingAttributes, infer_roi_pooling, bind_roi_pooling},
    GraphOperator{"MaxPool3DGrad", 3, 0, kMaxPool3dGradAttributes, infer_max_pool3d_grad,
                  bind_max_pool3d_grad}};

}  // namespace

std::span<const GraphOperator> graph_operators() { return kOperators; }

}  // namespace poolkit::onnx
