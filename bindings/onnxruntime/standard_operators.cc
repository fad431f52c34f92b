#include "standard_operators.h"

#include <algorithm>
#include <array>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "poolkit/adaptive_pool.h"
#include "poolkit/avg_pool.h"
#include "poolkit/max_pool.h"
#include "poolkit/roi_align.h"
#include "poolkit/roi_pool.h"

namespace poolkit::onnx {
namespace {

template <class T>
T choose(const Attributes& attributes, const char* name, const char* absent,
         std::initializer_list<std::pair<std::string_view, T>> meanings) {
  const auto text = attributes.get<std::string>(name, absent);
  for (const auto& [word, meaning] : meanings) {
    if (word == text) return meaning;
  }
  attributes.refuse(name, "is \"" + text + "\", which ONNX does not define");
}

// Shapes are known only in a run. Until then, a trial plan for a small input has the library
// judge the options.
TensorDesc one_cell() { return TensorDesc::planar(DType::kFloat32, {1, 1, 1, 1}); }
TensorDesc one_box() { return TensorDesc::planar(DType::kFloat32, {1, 5}); }

// Without boxes the runtime takes any map, such as an empty result of MaxPool.
TensorDesc map_for(const TensorDesc& x, const TensorDesc& boxes) {
  if (x.rank() != 4 || boxes.element_count() > 0) return x;
  return TensorDesc::planar(x.dtype, {0, x.shape[1], 1, 1});
}

Operation bind_roi_align(const Attributes& attributes, int opset) {
  // Opset 10 has no coordinate mode and never shifts a box; later ones do by default.
  const char* const default_coordinates = opset < 16 ? "output_half_pixel" : "half_pixel";
  const RoiAlignOptions options{
      .output_size = {attributes.get<int64_t>("output_height", 1),
                      attributes.get<int64_t>("output_width", 1)},
      .spatial_scale = attributes.get<float>("spatial_scale", 1),
      .sampling_ratio = attributes.get<int64_t>("sampling_ratio", 0),
      .aligned = choose<bool>(attributes, "coordinate_transformation_mode", default_coordinates,
                              {{"half_pixel", true}, {"output_half_pixel", false}}),
      .mode = choose<RoiAlignMode>(
          attributes, "mode", "avg",
          {{"avg", RoiAlignMode::kAverage}, {"max", RoiAlignMode::kMaxCorner}})};
  const RoiAlignPlan trial(one_cell(), one_box(), options);

  return [options](const Call& call) {
    const ConstTensorView x = call.input(0);
    const Tensor boxes = join_boxes(call.input(1), call.input(2));
    const RoiAlignPlan plan(map_for(x.desc, boxes.desc()), boxes.desc(), options);
    call.run(plan, x.data, boxes.data(), call.output(0, plan.output().shape).data);
  };
}

Operation bind_max_roi_pool(const Attributes& attributes, int /*opset*/) {
  const Ints pooled_shape = attributes.list("pooled_shape", 2, 0);
  const RoiPoolOptions options{.output_size = {pooled_shape[0], pooled_shape[1]},
                               .spatial_scale = attributes.get<float>("spatial_scale", 1)};
  const RoiPoolPlan trial(one_cell(), one_box(), options);

  return [options](const Call& call) {
    const ConstTensorView x = call.input(0);
    const ConstTensorView rois = call.input(1);
    const RoiPoolPlan plan(map_for(x.desc, rois.desc), rois.desc, options);
    call.run(plan, x.data, rois.data, call.output(0, plan.output().shape).data, nullptr);
  };
}

template <class Options>
Options window_options(const Attributes& attributes) {
  const Dims kernel(attributes.get<Ints>("kernel_shape"), "kernel_shape");
  const size_t axes = kernel.size();
  Options options{.kernel_size = kernel,
                  .stride = Dims(attributes.list("strides", axes, 1)),
                  .padding = choose<Padding>(attributes, "auto_pad", "NOTSET",
                                             {{"NOTSET", Padding::kExplicit},
                                              {"VALID", Padding::kValid},
                                              {"SAME_UPPER", Padding::kSame},
                                              {"SAME_LOWER", Padding::kSameLower}}),
                  .dilation = Dims(attributes.list("dilations", axes, 1)),
                  .ceil_mode = attributes.flag("ceil_mode", false)};
  // Exporters write zero pads beside auto_pad, which ONNX forbids and runtimes accept.
  const Ints pads = attributes.list("pads", 2 * axes, 0);
  if (std::any_of(pads.begin(), pads.end(), [](int64_t pad) { return pad != 0; })) {
    options.pad_before = Dims(std::span(pads).first(axes));
    options.pad_after = Dims(std::span(pads).last(axes));
  }
  return options;
}

// Large enough for one window, if the options are in range.
TensorDesc one_window(const auto& options) {
  const auto bounded = [](int64_t value) {
    return std::clamp<int64_t>(value, 1, kMaxWindowExtent);
  };
  Ints shape{1};
  for (int i = 0; i < options.kernel_size.size(); ++i) {
    shape.push_back(bounded(options.kernel_size[i]) * bounded(options.dilation[i]));
  }
  return TensorDesc::planar(DType::kFloat32, Dims(shape));
}

// The library refuses a window that overhangs the padded input. The runtime counts windows with a
// division that rounds toward zero: an overhang of less than a stride gives one window, and one of
// less than two strides gives none. This cuts the one to fit, and returns the result's shape.
template <class SomePlan>
Dims admit_overhang(const std::string& op, const TensorDesc& x, auto& options) {
  const int axes = options.kernel_size.size();
  // The library would read a tensor with one axis less as unbatched, which ONNX has no form for.
  if (x.rank() != axes + 2) {
    refuse(op + ": X has " + std::to_string(x.rank()) + " axes, but kernel_shape needs " +
           std::to_string(axes + 2));
  }
  if (options.padding == Padding::kSame || options.padding == Padding::kSameLower) {
    return SomePlan(x, options).output().shape;
  }
  options.padding = Padding::kExplicit;
  if (options.pad_before.empty()) options.pad_before = options.pad_after = Dims(Ints(axes, 0));

  Dims extents = x.shape;
  Dims overhangs(Ints(axes, 0));
  for (int i = 0; i < axes; ++i) {
    const int64_t span = (options.kernel_size[i] - 1) * options.dilation[i] + 1;
    const int64_t overhang = span - options.pad_before[i] - extents[2 + i] - options.pad_after[i];
    if (overhang > 0 && overhang < 2 * options.stride[i]) overhangs[i] = overhang;
    extents[2 + i] += overhangs[i];
  }
  Dims shape = SomePlan(TensorDesc::planar(x.dtype, extents), options).output().shape;
  for (int i = 0; i < axes; ++i) {
    if (overhangs[i] == 0) continue;
    shape[2 + i] -= overhangs[i] / options.stride[i];
    options.kernel_size[i] -= (overhangs[i] - 1) / options.dilation[i] + 1;
    // The cut may leave cells over, on which no other window must start.
    options.stride[i] =
        std::min(options.pad_before[i] + extents[2 + i] + options.pad_after[i], kMaxWindowExtent);
  }
  return shape;
}

Operation bind_max_pool(const Attributes& attributes, int /*opset*/) {
  const auto given = window_options<MaxPoolOptions>(attributes);
  const IndexKind index_kind = attributes.get<int64_t>("storage_order", 0) == 0
                                   ? IndexKind::kTensor
                                   : IndexKind::kTensorColumnMajor;
  const MaxPoolPlan trial(one_window(given), given);

  return [given, index_kind](const Call& call) {
    const ConstTensorView x = call.input(0);
    MaxPoolOptions options = given;
    const Dims shape = admit_overhang<MaxPoolPlan>("MaxPool", x.desc, options);
    const TensorView y = call.output(0, shape);
    const std::optional<TensorView> indices = call.optional_output(1, shape);
    if (y.desc.element_count() == 0) return;
    // A plan's own result follows the input's layout, which axes of one cell leave ambiguous.
    if (indices) {
      options.indices = index_kind;
      call.run(MaxPoolPlan(x.desc, options, y.desc, indices->desc), x.data, y.data, indices->data);
    } else {
      call.run(MaxPoolPlan(x.desc, options, y.desc), x.data, y.data, nullptr);
    }
  };
}

Operation bind_average_pool(const Attributes& attributes, int /*opset*/) {
  auto given = window_options<AvgPoolOptions>(attributes);
  given.count_include_pad = attributes.flag("count_include_pad", false);
  const AvgPoolPlan trial(one_window(given), given);

  return [given](const Call& call) {
    const ConstTensorView x = call.input(0);
    AvgPoolOptions options = given;
    const TensorView y =
        call.output(0, admit_overhang<AvgPoolPlan>("AveragePool", x.desc, options));
    if (y.desc.element_count() > 0) call.run(AvgPoolPlan(x.desc, options, y.desc), x.data, y.data);
  };
}

// `kAbsent` stands for the plan's results after the first.
template <class SomePlan, auto... kAbsent>
Operation bind_global_pool(const Attributes& /*attributes*/, int /*opset*/) {
  return [](const Call& call) {
    const ConstTensorView x = call.input(0);
    if (x.desc.rank() < 3 || x.desc.rank() > 5) {
      refuse("global pooling: X has " + std::to_string(x.desc.rank()) + " axes, but needs 3 to 5");
    }
    const AdaptivePoolOptions options{.output_size = Dims(Ints(x.desc.rank() - 2, 1))};
    const SomePlan plan(x.desc, options);
    call.run(plan, x.data, call.output(0, plan.output().shape).data, kAbsent...);
  };
}

constexpr std::array kOperators{
    StandardOperator{"RoiAlign", 10, 22, bind_roi_align},
    StandardOperator{"MaxRoiPool", 1, 22, bind_max_roi_pool},
    StandardOperator{"MaxPool", 1, 22, bind_max_pool, &Settings::max_pool},
    StandardOperator{"AveragePool", 1, 22, bind_average_pool, &Settings::avg_pool},
    StandardOperator{"GlobalMaxPool", 1, 22, bind_global_pool<AdaptiveMaxPoolPlan, nullptr>,
                     &Settings::max_pool},
    StandardOperator{"GlobalAveragePool", 1, 22, bind_global_pool<AdaptiveAvgPoolPlan>,
                     &Settings::avg_pool}};

}  // namespace

std::span<const StandardOperator> standard_operators() { return kOperators; }

}  // namespace poolkit::onnx
