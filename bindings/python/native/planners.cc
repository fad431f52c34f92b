// One class per operator. It holds the options, and its plan methods all have one signature:
// (inputs, results, implementation), with None for an absent input or a result left to the plan.
#include <algorithm>

#include "bindings.h"

namespace poolkit::python {
namespace {

using Descs = const std::vector<std::optional<TensorDesc>>&;
using List = const std::vector<int64_t>&;

// Both throw, rather than read past the end, if the package passes too few.
const TensorDesc& required(Descs descs, size_t i) { return descs.at(i).value(); }

std::vector<TensorDesc> all_from(Descs descs, size_t first) {
  std::vector<TensorDesc> rest;
  for (size_t i = first; i < descs.size(); ++i) rest.push_back(required(descs, i));
  return rest;
}

std::optional<TensorDesc> optional(Descs descs, size_t i) {
  return i < descs.size() ? descs[i] : std::nullopt;
}

// For a plan that reads every input that is present, in the package's order.
AnyPlan in_order(const Plan& plan, Descs inputs) {
  AnyPlan any{plan};
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i]) any.positions.push_back(i);
  }
  for (const Plan::Operand& operand : plan.operands()) {
    if (!operand.is_result) continue;
    any.positions.push_back(inputs.size() + any.results.size());
    any.results.push_back(operand.desc);
  }
  return any;
}

AnyPlan in_order(AnyPlan ordered, Descs /*inputs*/) { return ordered; }

// Gives `plan(options, inputs, results)` the common signature.
template <class Options, class Result>
auto planner(Result (*plan)(const Options&, Descs, Descs)) {
  // NOLINTNEXTLINE(performance-unnecessary-value-param): most kinds of options are changed.
  return [plan](Options options, Descs inputs, Descs results, Implementation implementation) {
    if constexpr (requires { options.implementation; }) options.implementation = implementation;
    return in_order(plan(options, inputs, results), inputs);
  };
}

// x, boxes -> out
template <class OperatorPlan, class Options>
Plan roi_align(const Options& options, Descs in, Descs out) {
  return OperatorPlan(required(in, 0), required(in, 1), options, optional(out, 0));
}

// grad_output, boxes -> grad_input
template <class OperatorPlan, class Options>
Plan roi_align_backward(const Options& options, Descs in, Descs out) {
  return OperatorPlan(required(in, 0), required(in, 1), required(out, 0), options);
}

// boxes, levels, features... -> out
template <class OperatorPlan, class Options>
AnyPlan multilevel(const Options& options, Descs in, Descs out) {
  AnyPlan any = in_order(
      OperatorPlan(all_from(in, 2), required(in, 0), optional(in, 1), options, optional(out, 0)),
      in);
  auto& positions = any.positions;  // The plan takes the features first.
  std::rotate(positions.begin(), std::ranges::find(positions, 2), positions.end() - 1);
  return any;
}

// grad_output, boxes, levels -> grad_features...
template <class OperatorPlan, class Options>
Plan multilevel_backward(const Options& options, Descs in, Descs out) {
  return OperatorPlan(required(in, 0), required(in, 1), optional(in, 2), all_from(out, 0), options);
}

// x, boxes -> out, indices
Plan roi_pool(const RoiPoolOptions& options, Descs in, Descs out) {
  return RoiPoolPlan(required(in, 0), required(in, 1), options, optional(out, 0), optional(out, 1));
}

// grad_output, boxes, indices -> grad_input
Plan roi_pool_backward(const RoiPoolOptions& options, Descs in, Descs out) {
  return RoiPoolBackwardPlan(required(in, 0), required(in, 1), required(in, 2), required(out, 0),
                             options);
}

// x -> out, indices
template <class OperatorPlan, class Options>
Plan maxima(const Options& options, Descs in, Descs out) {
  return OperatorPlan(required(in, 0), options, optional(out, 0), optional(out, 1));
}

// grad_output, indices -> grad_input
template <class OperatorPlan, class Options>
Plan maxima_backward(const Options& options, Descs in, Descs out) {
  return OperatorPlan(required(in, 0), required(in, 1), required(out, 0), options);
}

// x, grad_output -> grad_input
Plan max_pool3d_grad(const MaxPoolOptions& options, Descs in, Descs out) {
  return MaxPool3dGradPlan(required(in, 0), required(in, 1), options, optional(out, 0));
}

// x -> out
template <class OperatorPlan, class Options>
Plan average(const Options& options, Descs in, Descs out) {
  return OperatorPlan(required(in, 0), options, optional(out, 0));
}

// grad_output -> grad_input
template <class OperatorPlan, class Options>
Plan average_backward(const Options& options, Descs in, Descs out) {
  return OperatorPlan(required(in, 0), required(out, 0), options);
}

// x, indices -> out; or grad_output, indices -> grad_input
template <class OperatorPlan>
Plan unpool(const MaxUnpoolOptions& options, Descs in, Descs out) {
  return OperatorPlan(required(in, 0), required(in, 1), options, optional(out, 0));
}

// x, rois, roi_actual_num (unread) -> y
AnyPlan cann_roi_pooling(const cann::RoiPoolingAttributes& attributes, Descs in, Descs /*out*/) {
  const Plan plan =
      cann::plan_roi_pooling(required(in, 0), required(in, 1), optional(in, 2), attributes);
  return {plan, {plan.output()}, {0, 1, 3}};
}

// x, boxes -> y
Plan cann_roi_align(const cann::RoiAlignAttributes& attributes, Descs in, Descs /*out*/) {
  return cann::plan_roi_align(required(in, 0), required(in, 1), attributes);
}

// x -> out
Plan cann_max_pool(const cann::MaxPoolAttributes& attributes, Descs in, Descs /*out*/) {
  return cann::plan_max_pool(required(in, 0), attributes);
}

// orig_x, orig_y (unread), grads -> y, which is row-major in the order of data_format
AnyPlan cann_max_pool3d_grad(const cann::MaxPool3dGradAttributes& attributes, Descs in,
                             Descs /*out*/) {
  const TensorDesc& x = required(in, 0);
  return {cann::plan_max_pool3d_grad(x, required(in, 1), required(in, 2), attributes),
          {TensorDesc::planar(x.dtype, x.shape, x.device)},
          {0, 2, 3}};
}

void bind_enums(nb::module_& module) {
  nb::enum_<Implementation>(module, "Implementation")
      .value("tuned", Implementation::kTuned)
      .value("reference", Implementation::kReference);
  nb::enum_<RoiAlignMode>(module, "RoiAlignMode")
      .value("avg", RoiAlignMode::kAverage)
      .value("max", RoiAlignMode::kMax)
      .value("max_corner", RoiAlignMode::kMaxCorner);
  nb::enum_<Padding>(module, "Padding")
      .value("explicit", Padding::kExplicit)
      .value("valid", Padding::kValid)
      .value("same", Padding::kSame)
      .value("same_lower", Padding::kSameLower);
  nb::enum_<IndexKind>(module, "IndexKind")
      .value("none", IndexKind::kNone)
      .value("plane", IndexKind::kPlane)
      .value("window", IndexKind::kWindow)
      .value("tensor", IndexKind::kTensor)
      .value("tensor_column_major", IndexKind::kTensorColumnMajor);
}

void bind_region_operators(nb::module_& module) {
  nb::class_<RoiAlignOptions>(module, "RoiAlign")
      .def("__init__",
           [](RoiAlignOptions* self, int64_t height, int64_t width, double scale, int64_t ratio,
              bool aligned, RoiAlignMode mode) {
             new (self) RoiAlignOptions{{height, width}, scale, ratio, aligned, mode};
           })
      .def("plan", planner(roi_align<RoiAlignPlan, RoiAlignOptions>))
      .def("plan_backward", planner(roi_align_backward<RoiAlignBackwardPlan, RoiAlignOptions>));
  nb::class_<MultilevelRoiAlignOptions>(module, "MultilevelRoiAlign")
      .def("__init__",
           [](MultilevelRoiAlignOptions* self, int64_t height, int64_t width,
              const std::vector<double>& scales, int64_t ratio, bool aligned, RoiAlignMode mode,
              double canonical_size, int64_t canonical_level) {
             new (self) MultilevelRoiAlignOptions{
                 {height, width}, scales, ratio, aligned, mode, canonical_size, canonical_level};
           })
      .def("plan", planner(multilevel<MultilevelRoiAlignPlan, MultilevelRoiAlignOptions>))
      .def("plan_backward",
           planner(multilevel_backward<MultilevelRoiAlignBackwardPlan, MultilevelRoiAlignOptions>));
  nb::class_<RoiPoolOptions>(module, "RoiPool")
      .def("__init__",
           [](RoiPoolOptions* self, int64_t height, int64_t width, double scale_y, double scale_x,
              bool return_indices) {
             new (self) RoiPoolOptions{{height, width}, {scale_y, scale_x}, return_indices};
           })
      .def("plan", planner(roi_pool))
      .def("plan_backward", planner(roi_pool_backward));
}

void bind_rotated_and_3d(nb::module_& module) {
  using Rotated = RoiAlignRotatedOptions;
  using Pyramid = MultilevelRoiAlignRotatedOptions;
  using Volume = RoiAlign3dOptions;
  nb::class_<Rotated>(module, "RoiAlignRotated")
      .def("__init__",
           [](Rotated* self, int64_t height, int64_t width, double scale, int64_t ratio,
              bool aligned, bool radians, bool clockwise) {
             new (self) Rotated{{height, width}, scale, ratio, aligned, radians, clockwise};
           })
      .def("plan", planner(roi_align<RoiAlignRotatedPlan, Rotated>))
      .def("plan_backward", planner(roi_align_backward<RoiAlignRotatedBackwardPlan, Rotated>));
  nb::class_<Pyramid>(module, "MultilevelRoiAlignRotated")
      .def("__init__",
           [](Pyramid* self, int64_t height, int64_t width, const std::vector<double>& scales,
              int64_t ratio, bool aligned, bool radians, bool clockwise, double canonical_size,
              int64_t canonical_level) {
             new (self) Pyramid{{height, width}, scales,    ratio,          aligned,
                                radians,         clockwise, canonical_size, canonical_level};
           })
      .def("plan", planner(multilevel<MultilevelRoiAlignRotatedPlan, Pyramid>))
      .def("plan_backward",
           planner(multilevel_backward<MultilevelRoiAlignRotatedBackwardPlan, Pyramid>));
  nb::class_<Volume>(module, "RoiAlign3d")
      .def("__init__",
           [](Volume* self, int64_t depth, int64_t height, int64_t width, double scale_z,
              double scale_y, double scale_x, int64_t ratio, bool aligned) {
             new (self) Volume{{depth, height, width}, {scale_z, scale_y, scale_x}, ratio, aligned};
           })
      .def("plan", planner(roi_align<RoiAlign3dPlan, Volume>))
      .def("plan_backward", planner(roi_align_backward<RoiAlign3dBackwardPlan, Volume>));
}

void bind_max_pool(nb::module_& module) {
  nb::class_<MaxPoolOptions>(module, "MaxPool")
      .def("__init__",
           [](MaxPoolOptions* self, List kernel_size, List stride, List before, List after,
              Padding padding, List dilation, bool ceil_mode, IndexKind indices) {
             new (self) MaxPoolOptions{.kernel_size = Dims(kernel_size, "kernel_size"),
                                       .stride = Dims(stride, "stride"),
                                       .pad_before = Dims(before, "padding"),
                                       .pad_after = Dims(after, "padding"),
                                       .padding = padding,
                                       .dilation = Dims(dilation, "dilation"),
                                       .ceil_mode = ceil_mode,
                                       .indices = indices};
           })
      .def("plan", planner(maxima<MaxPoolPlan, MaxPoolOptions>))
      .def("plan_backward", planner(maxima_backward<MaxPoolBackwardPlan, MaxPoolOptions>))
      .def("plan_3d_grad", planner(max_pool3d_grad));
}

void bind_avg_pool(nb::module_& module) {
  nb::class_<AvgPoolOptions>(module, "AvgPool")
      .def("__init__",
           [](AvgPoolOptions* self, List kernel_size, List stride, List before, List after,
              Padding padding, List dilation, bool ceil_mode, bool count_include_pad,
              std::optional<int64_t> divisor) {
             new (self) AvgPoolOptions{Dims(kernel_size, "kernel_size"),
                                       Dims(stride, "stride"),
                                       Dims(before, "padding"),
                                       Dims(after, "padding"),
                                       padding,
                                       Dims(dilation, "dilation"),
                                       ceil_mode,
                                       count_include_pad,
                                       divisor};
           })
      .def("plan", planner(average<AvgPoolPlan, AvgPoolOptions>))
      .def("plan_backward", planner(average_backward<AvgPoolBackwardPlan, AvgPoolOptions>));
}

// Python tells the two adaptive operators apart by the class of their options.
template <bool kIsMaximum>
struct Adaptive : AdaptivePoolOptions {
  Adaptive(const std::vector<std::optional<int64_t>>& sizes, bool indices) {
    std::vector<int64_t> entries;
    entries.reserve(sizes.size());
    for (const auto& size : sizes) entries.push_back(size.value_or(kKeepAxis));
    output_size = Dims(entries, "output_size");
    return_indices = indices;
  }
};

void bind_adaptive_and_unpool(nb::module_& module) {
  using Init = nb::init<const std::vector<std::optional<int64_t>>&, bool>;
  using Average = Adaptive<false>;
  using Maximum = Adaptive<true>;
  nb::class_<Average>(module, "AdaptiveAvgPool")
      .def(Init())
      .def("plan", planner(average<AdaptiveAvgPoolPlan, Average>))
      .def("plan_backward", planner(average_backward<AdaptiveAvgPoolBackwardPlan, Average>));
  nb::class_<Maximum>(module, "AdaptiveMaxPool")
      .def(Init())
      .def("plan", planner(maxima<AdaptiveMaxPoolPlan, Maximum>))
      .def("plan_backward", planner(maxima_backward<AdaptiveMaxPoolBackwardPlan, Maximum>));
  nb::class_<MaxUnpoolOptions>(module, "MaxUnpool")
      .def("__init__",
           [](MaxUnpoolOptions* self, List kernel_size, List stride, List padding,
              List output_size) {
             new (self)
                 MaxUnpoolOptions{Dims(kernel_size, "kernel_size"), Dims(stride, "stride"),
                                  Dims(padding, "padding"), Dims(output_size, "output_size")};
           })
      .def("plan", planner(unpool<MaxUnpoolPlan>))
      .def("plan_backward", planner(unpool<MaxUnpoolBackwardPlan>));
}

void bind_cann(nb::module_& module) {
  using Text = const std::string&;
  nb::class_<cann::RoiPoolingAttributes>(module, "CannRoiPooling")
      .def(nb::init<int64_t, int64_t, double, double>())
      .def("plan", planner(cann_roi_pooling));
  nb::class_<cann::RoiAlignAttributes>(module, "CannRoiAlign")
      .def(nb::init<int64_t, int64_t, double, int64_t, bool>())
      .def("plan", planner(cann_roi_align));
  nb::class_<cann::MaxPoolAttributes>(module, "CannMaxPool")
      .def(nb::init<List, List, int64_t, List, List, int64_t>())
      .def("plan", planner(cann_max_pool));
  nb::class_<cann::MaxPool3dGradAttributes>(module, "CannMaxPool3dGrad")
      .def(nb::init<List, List, Text, List, Text>())
      .def("plan", planner(cann_max_pool3d_grad));
}

}  // namespace

void bind_planners(nb::module_& module) {
  bind_enums(module);
  bind_region_operators(module);
  bind_rotated_and_3d(module);
  bind_max_pool(module);
  bind_avg_pool(module);
  bind_adaptive_and_unpool(module);
  bind_cann(module);
}

}  // namespace poolkit::python
