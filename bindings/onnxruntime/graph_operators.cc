#include "graph_operators.h"

#include <array>

#include "poolkit/cann.h"
#include "poolkit/roi_align3d.h"
#include "poolkit/roi_align_rotated.h"

namespace poolkit::onnx {
namespace {

// Features and boxes give [K, C, bins...].
Shape pooled_shape(const OrtShapeInferContext* context, const Ints& bins) {
  Shape shape{input_shape(context, 1, 2)[0], input_shape(context, 0, bins.size() + 2)[1]};
  // A size that the run will refuse must not stop the model with a vaguer message first.
  for (const int64_t count : bins) shape.push_back(count > 0 ? Extent{count} : Extent{});
  return shape;
}

constexpr std::array<std::string_view, 4> kRoiPoolingAttributes{
    "pooled_h", "pooled_w", "spatial_scale_h", "spatial_scale_w"};

Shape infer_roi_pooling(const OrtShapeInferContext* context) {
  const Attributes attributes("ROIPooling", context);
  return pooled_shape(context,
                      {attributes.get<int64_t>("pooled_h"), attributes.get<int64_t>("pooled_w")});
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

template <class OperatorPlan, class Options>
Operation roi_align_with(const Options& options) {
  return [options](const Call& call) {
    const ConstTensorView x = call.input(0);
    const ConstTensorView boxes = call.input(1);
    const TensorView y = call.output(0, OperatorPlan(x.desc, boxes.desc, options).output().shape);
    // The node's output has the type of x, where a plan left to itself widens bytes.
    call.run(OperatorPlan(x.desc, boxes.desc, options, y.desc), x.data, boxes.data, y.data);
  };
}

constexpr std::array<std::string_view, 6> kRotatedAttributes{
    "output_size", "spatial_scale", "sampling_ratio", "aligned", "radians", "clockwise"};

Shape infer_rotated(const OrtShapeInferContext* context) {
  return pooled_shape(context, Attributes("RoiAlignRotated", context).list("output_size", 2));
}

Operation bind_rotated(const Attributes& attributes) {
  const RoiAlignRotatedOptions defaults;
  const Ints size = attributes.list("output_size", 2);
  return roi_align_with<RoiAlignRotatedPlan>(RoiAlignRotatedOptions{
      .output_size = {size[0], size[1]},
      .spatial_scale = attributes.get<float>("spatial_scale", 1),
      .sampling_ratio = attributes.get("sampling_ratio", defaults.sampling_ratio),
      .aligned = attributes.flag("aligned", defaults.aligned),
      .radians = attributes.flag("radians", defaults.radians),
      .clockwise = attributes.flag("clockwise", defaults.clockwise)});
}

constexpr std::array<std::string_view, 6> kVolumeAttributes{"output_size",     "spatial_scale_d",
                                                            "spatial_scale_h", "spatial_scale_w",
                                                            "sampling_ratio",  "aligned"};

Shape infer_volume(const OrtShapeInferContext* context) {
  return pooled_shape(context, Attributes("RoiAlign3d", context).list("output_size", 3));
}

Operation bind_volume(const Attributes& attributes) {
  const RoiAlign3dOptions defaults;
  const Ints size = attributes.list("output_size", 3);
  return roi_align_with<RoiAlign3dPlan>(
      RoiAlign3dOptions{.output_size = {size[0], size[1], size[2]},
                        .spatial_scale = {attributes.get<float>("spatial_scale_d", 1),
                                          attributes.get<float>("spatial_scale_h", 1),
                                          attributes.get<float>("spatial_scale_w", 1)},
                        .sampling_ratio = attributes.get("sampling_ratio", defaults.sampling_ratio),
                        .aligned = attributes.flag("aligned", defaults.aligned)});
}

constexpr std::array kOperators{
    GraphOperator{"ROIPooling", 2, 1, kRoiPoolingAttributes, infer_roi_pooling, bind_roi_pooling},
    GraphOperator{"MaxPool3DGrad", 3, 0, kMaxPool3dGradAttributes, infer_max_pool3d_grad,
                  bind_max_pool3d_grad},
    GraphOperator{"RoiAlignRotated", 2, 0, kRotatedAttributes, infer_rotated, bind_rotated},
    GraphOperator{"RoiAlign3d", 2, 0, kVolumeAttributes, infer_volume, bind_volume}};

}  // namespace

std::span<const GraphOperator> graph_operators() { return kOperators; }

}  // namespace poolkit::onnx
