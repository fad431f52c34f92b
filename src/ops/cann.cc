// Only the rules that a specification adds are here; the native planners check the rest.
#include "poolkit/cann.h"

#include <algorithm>

#include "ops/checker.h"
#include "ops/region_planning.h"
#include "ops/window_planning.h"

namespace poolkit::cann {
namespace {

using ops::Checker;
using List = std::vector<int64_t>;

void check_length(const Checker& check, std::string_view name, const List& list,
                  std::initializer_list<size_t> lengths, std::string_view rule) {
  const bool allowed = std::find(lengths.begin(), lengths.end(), list.size()) != lengths.end();
  check.value(allowed, "the length of " + std::string(name), list.size(), "be ", rule);
}

void check_same_type(const Checker& check, std::string_view name, const TensorDesc& desc,
                     std::string_view model_name, const TensorDesc& model) {
  check.dtype(desc.dtype == model.dtype, name, desc, "be ", model.dtype, " as ", model_name, " is");
}

void check_three_types(const Checker& check, std::string_view name, const TensorDesc& desc) {
  check.dtype_among(name, desc, {DType::kFloat32, DType::kFloat16, DType::kBFloat16});
}

// One entry stands for both axes.
Dims height_and_width(const List& list) { return {list.front(), list.back()}; }

void set_max_pool_pads(const Checker& check, const List& pads, MaxPoolOptions& options) {
  check_length(check, "pads", pads, {0, 1, 2, 4}, "0, 1, 2 or 4");
  if (pads.empty()) return;
  options.pad_before = pads.size() == 4 ? Dims{pads[0], pads[1]} : height_and_width(pads);
  options.pad_after = pads.size() == 4 ? Dims{pads[2], pads[3]} : options.pad_before;
}

// Reorders five values from the order of a data format into NCDHW.
Dims to_ncdhw(const Dims& values, bool channels_last) {
  return channels_last ? Dims{values[0], values[4], values[1], values[2], values[3]} : values;
}

TensorDesc to_ncdhw(const TensorDesc& desc, bool channels_last) {
  return {desc.dtype, to_ncdhw(desc.shape, channels_last), to_ncdhw(desc.strides, channels_last),
          desc.device};
}

Dims from_ncdhw(const Dims& values, bool channels_last) {
  return channels_last ? Dims{values[0], values[2], values[3], values[4], values[1]} : values;
}

Dims spatial_part(const Checker& check, std::string_view name, const List& list,
                  bool channels_last) {
  check_length(check, name, list, {5}, "5");
  const Dims ordered = to_ncdhw(Dims(list), channels_last);
  check.value(ordered[0] == 1 && ordered[1] == 1, name, Dims(list), "have 1 for N and C");
  return {ordered[2], ordered[3], ordered[4]};
}

// With CALCULATED, pad_after is left at its default, the front pad, as the specification sizes it.
void set_grad_padding(const Checker& check, const MaxPool3dGradAttributes& attributes,
                      MaxPoolOptions& options) {
  const std::string& mode = attributes.padding;
  check.value(mode == "SAME" || mode == "VALID" || mode == "CALCULATED", "padding",
              '"' + mode + '"', "be SAME, VALID or CALCULATED");
  if (mode != "CALCULATED") {
    options.padding = mode == "SAME" ? Padding::kSame : Padding::kValid;
    return;
  }
  const List& pads = attributes.pads;
  check_length(check, "pads", pads, {6}, "6 when padding is CALCULATED");
  options.pad_before = {pads[0], pads[2], pads[4]};
  for (size_t i = 0; i < pads.size(); ++i) {
    const std::string name = "pads[" + std::to_string(i) + "]";
    check.in_range(name, pads[i], 0, kMaxWindowExtent);
    const int64_t kernel = options.kernel_size[static_cast<int>(i / 2)];
    // The native planner words the refusal of a kernel below 1.
    check.value(i % 2 == 1 || kernel < 1 || pads[i] <= kernel / 2, name, pads[i],
                "be at most half its kernel size, ", kernel);
  }
}

// Whether a forward pass with the back pads too would give `grads`.
bool fits_back_pads(const TensorDesc& x, const TensorDesc& grads, const MaxPoolOptions& options,
                    const Dims& back) {
  for (int i = 0; i < 3; ++i) {
    const WindowAxis axis{
        .in = x.shape[2 + i],
        .kernel = std::clamp<int64_t>(options.kernel_size[i], 1, kMaxWindowExtent),
        .stride = std::clamp<int64_t>(options.stride[i], 1, kMaxWindowExtent),
        .pad = options.pad_before[i],
        .pad_after = back[i]};
    if (axis.count_windows(/*ceil_mode=*/false) != grads.shape[2 + i]) return false;
  }
  return true;
}

}  // namespace

RoiPoolPlan plan_roi_pooling(const TensorDesc& x, const TensorDesc& rois,
                             const std::optional<TensorDesc>& roi_actual_num,
                             const RoiPoolingAttributes& attributes,
                             const std::optional<TensorDesc>& y) {
  const ops::RoiNames names{
      "ROIPooling", "x", "rois", "y", "pooled_h", "pooled_w", "spatial_scale_h", "spatial_scale_w"};
  const Checker check(names.op);
  check.dtype_among("x", x, {DType::kFloat32, DType::kFloat16});
  check_same_type(check, "rois", rois, "x", x);
  if (roi_actual_num) check.dtype_among("roi_actual_num", *roi_actual_num, {DType::kInt32});
  return ops::plan_roi_pool(
      names, x, rois,
      {.output_size = {attributes.pooled_h, attributes.pooled_w},
       .spatial_scale = {attributes.spatial_scale_h, attributes.spatial_scale_w}},
      y, {});
}

RoiAlignPlan plan_roi_align(const TensorDesc& x, const TensorDesc& boxes,
                            const RoiAlignAttributes& attributes,
                            const std::optional<TensorDesc>& y) {
  const ops::RoiNames names{
      .op = "ROIAlign", .pooled = "y", .height = "outputHeight", .width = "outputWidth"};
  const Checker check(names.op);
  check_three_types(check, "x", x);
  check_same_type(check, "boxes", boxes, "x", x);
  return ops::plan_roi_align(names, x, boxes,
                             {.output_size = {attributes.output_height, attributes.output_width},
                              .spatial_scale = attributes.spatial_scale,
                              .sampling_ratio = attributes.sampling_ratio,
                              .aligned = attributes.aligned},
                             y);
}

MaxPoolPlan plan_max_pool(const TensorDesc& self, const MaxPoolAttributes& attributes,
                          const std::optional<TensorDesc>& out) {
  const ops::WindowNames names{.op = "aclnnMaxPool",
                               .x = "self",
                               .kernel_size = "kernelShape",
                               .stride = "strides",
                               .padding = "pads"};
  const Checker check(names.op);
  check.dtype_among("self", self, {DType::kFloat32, DType::kFloat16});
  check_length(check, "kernelShape", attributes.kernel_shape, {1, 2}, "1 or 2");
  check_length(check, "strides", attributes.strides, {0, 1, 2}, "0, 1 or 2");
  check.value(attributes.auto_pad == 0, "autoPad", attributes.auto_pad, "be 0 (NOTSET)");
  const List& dilations = attributes.dilations;
  check_length(check, "dilations", dilations, {0, 1, 2, 4}, "0, 1, 2 or 4");
  check.value(std::count(dilations.begin(), dilations.end(), 1) == std::ssize(dilations),
              "dilations", Dims(dilations), "be all 1");

  MaxPoolOptions options{
      .kernel_size = height_and_width(attributes.kernel_shape),
      .stride = attributes.strides.empty() ? Dims{1} : height_and_width(attributes.strides),
      .ceil_mode = attributes.ceil_mode != 0};
  set_max_pool_pads(check, attributes.pads, options);
  ops::plan_windows(names, self,
                    ops::window_options(options));  // Bounds the pads before they are added.
  for (int i = 0; i < options.pad_before.size(); ++i) {
    check.value(options.pad_before[i] + options.pad_after[i] <= options.kernel_size[i], "pads",
                Dims(attributes.pads), "sum along each axis to at most kernelShape, ",
                options.kernel_size);
  }
  return ops::plan_max_pool(names, self, options, out, {});
}

MaxPool3dGradPlan plan_max_pool3d_grad(const TensorDesc& orig_x, const TensorDesc& orig_y,
                                       const TensorDesc& grads,
                                       const MaxPool3dGradAttributes& attributes,
                                       const std::optional<TensorDesc>& y) {
  const ops::WindowNames names{"MaxPool3DGrad", "orig_x", "grads", "y", "ksize", "strides", "pads"};
  const Checker check(names.op);
  const std::string& format = attributes.data_format;
  check.value(format == "NCDHW" || format == "NDHWC", "data_format", '"' + format + '"',
              "be NCDHW or NDHWC");
  const bool channels_last = format == "NDHWC";
  check_three_types(check, "orig_x", orig_x);
  check_same_type(check, "orig_y", orig_y, "orig_x", orig_x);
  check_same_type(check, "grads", grads, "orig_x", orig_x);
  for (const auto& [name, desc] : {std::pair{"orig_x", &orig_x}, std::pair{"grads", &grads}}) {
    check.addressable(name, *desc);
    check.shape(desc->rank() == 5, name, *desc, "have 5 axes, ", format);
  }
  check.shape(orig_y.shape == grads.shape, "orig_y", orig_y, "have the shape of grads, ",
              grads.shape);
  const TensorDesc result =
      check.result("y", y, TensorDesc::planar(orig_x.dtype, orig_x.shape, orig_x.device));

  MaxPoolOptions options{
      .kernel_size = spatial_part(check, "ksize", attributes.ksize, channels_last),
      .stride = spatial_part(check, "strides", attributes.strides, channels_last)};
  set_grad_padding(check, attributes, options);
  const TensorDesc x = to_ncdhw(orig_x, channels_last);
  const TensorDesc grad_output = to_ncdhw(grads, channels_last);
  if (options.padding == Padding::kExplicit) {
    const Dims back{attributes.pads[1], attributes.pads[3], attributes.pads[5]};
    if (fits_back_pads(x, grad_output, options, back)) options.pad_after = back;
  }
  // Checked here so that the message shows both shapes in the caller's order.
  const TensorDesc pooled =
      ops::pooled_desc(x, ops::plan_windows(names, x, ops::window_options(options)), 3);
  check.shape(grad_output.shape == pooled.shape, "grads", grads,
              "have the forward result's shape, ", from_ncdhw(pooled.shape, channels_last));
  return ops::plan_max_pool3d_grad(names, x, grad_output, options, to_ncdhw(result, channels_last));
}

}  // namespace poolkit::cann
