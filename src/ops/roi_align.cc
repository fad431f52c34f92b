// The plans of ROIAlign. One map is planned as a pyramid of one level.
#include "poolkit/roi_align.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "geometry/roi_problem.h"
#include "ops/plan_impl.h"
#include "ops/region_planning.h"

namespace poolkit {
namespace ops {
namespace {

using LevelNames = std::array<std::string_view, kMaxPyramidLevels>;
#define POOLKIT_LEVEL_NAMES(list) \
  { list "[0]", list "[1]", list "[2]", list "[3]", list "[4]", list "[5]", list "[6]", list "[7]" }
constexpr LevelNames kFeatureNames = POOLKIT_LEVEL_NAMES("features");
constexpr LevelNames kGradientNames = POOLKIT_LEVEL_NAMES("grad_features");
constexpr LevelNames kScaleNames = POOLKIT_LEVEL_NAMES("spatial_scales");
#undef POOLKIT_LEVEL_NAMES

// A planned pyramid, with what its operands are made from.
struct Pyramid {
  Regions regions;
  std::span<const TensorDesc> maps;
  std::span<const std::string_view> map_names;
  const TensorDesc& boxes;
  const TensorDesc* levels = nullptr;
};

Pyramid single_map(const RoiNames& names, const TensorDesc& x, const TensorDesc& boxes,
                   const RoiAlignOptions& options) {
  return {plan_regions(names, x, boxes, options.output_size, options.spatial_scale),
          {&x, 1},
          {&names.x, 1},
          boxes};
}

void set_fpn_rule(const Checker& check, const MultilevelRoiAlignOptions& options,
                  Regions& regions) {
  const StandardArithmetic arithmetic;
  check.value(options.canonical_size > 0 && std::isfinite(options.canonical_size), "canonical_size",
              options.canonical_size, "be positive and finite");
  check.in_range("canonical_level", options.canonical_level, -64, 64);
  for (size_t level = 1; level < options.spatial_scales.size(); ++level) {
    const double scale = options.spatial_scales[level];
    check.value(scale < options.spatial_scales[level - 1], kScaleNames[level], scale,
                "be below the scale before it unless levels are given");
    const double side =
        std::ldexp(options.canonical_size, static_cast<int>(-options.canonical_level)) / scale;
    regions.maps[level].least_area = side * side;
  }
}

Pyramid many_maps(RoiNames names, const LevelNames& map_names, std::span<const TensorDesc> maps,
                  const TensorDesc& boxes, const std::optional<TensorDesc>& levels,
                  const MultilevelRoiAlignOptions& options) {
  const Checker check(names.op);
  const std::vector<double>& scales = options.spatial_scales;
  check.in_range("the number of feature maps", std::ssize(maps), 1, kMaxPyramidLevels);
  check.value(scales.size() == maps.size(), "the length of spatial_scales", scales.size(),
              "be the number of feature maps, ", maps.size());
  const auto names_of = [&](size_t level) {
    names.x = map_names[level];
    names.scale_y = names.scale_x = kScaleNames[level];
    return names;
  };
  Regions regions = plan_regions(names_of(0), maps[0], boxes, options.output_size, scales[0]);
  for (size_t level = 1; level < maps.size(); ++level) {
    add_level(names_of(level), maps[level], scales[level], regions);
  }
  if (levels) {
    check.addressable("levels", *levels);
    check.dtype_among("levels", *levels, {DType::kInt64, DType::kInt32});
    check.has_shape("levels", *levels, {regions.box_count});
    regions.has_levels = true;
    regions.level_dtype = levels->dtype;
    regions.level_stride = levels->strides[0];
  } else {
    set_fpn_rule(check, options, regions);
  }
  return {regions, maps, map_names, boxes, levels ? &*levels : nullptr};
}

template <class Options>
Sampling plan_sampling(const Checker& check, const Options& options) {
  check.value(options.sampling_ratio <= kMaxSamplingRatio, "sampling_ratio", options.sampling_ratio,
              "be at most ", kMaxSamplingRatio);
  return {std::max<int64_t>(options.sampling_ratio, 0), options.aligned};
}

constexpr auto describe_sampling = [](const auto& problem) {
  const auto [ratio, aligned] = problem.sampling;
  return describe(problem.regions) + " sampling_ratio " + std::to_string(ratio) +
         (aligned ? " aligned" : "");
};

constexpr auto check_regions = [](const auto& problem, const auto& data, const Operands& operands) {
  check_boxes(operands.checker(), "boxes", problem.regions, data.boxes);
};

void add_boxes(const RoiNames& names, const Pyramid& pyramid, Operands& operands) {
  operands.add_input(names.boxes, pyramid.boxes);
  if (pyramid.levels != nullptr) {
    operands.add_input("levels", *pyramid.levels);
  } else {
    operands.skip();
  }
}

template <class Options>
auto plan_forward(const RoiNames& names, const Pyramid& pyramid, const Options& options,
                  const std::optional<TensorDesc>& out) {
  const Checker check(names.op);
  RoiAlignProblem problem{pyramid.regions, plan_sampling(check, options), options.mode};
  Operands operands(check);
  for (size_t level = 0; level < pyramid.maps.size(); ++level) {
    operands.add_input(pyramid.map_names[level], pyramid.maps[level]);
  }
  operands.skip(kMaxPyramidLevels - pyramid.maps.size());
  add_boxes(names, pyramid, operands);
  operands.add_result(names.pooled, set_pooled(names, out, operands.device(), problem.regions));
  return make_plan(std::move(operands), problem, options.implementation, describe_sampling,
                   check_regions);
}

template <class Options>
auto plan_backward(const RoiNames& names, const Pyramid& pyramid, const Options& options,
                   const TensorDesc& grad_output) {
  const Checker check(names.op);
  check.value(options.mode == RoiAlignMode::kAverage, "mode", "a maximum",
              "be the average, the only mode with a gradient");
  RoiAlignBackwardProblem problem{pyramid.regions, plan_sampling(check, options)};
  Operands operands(check);
  operands.add_input(names.pooled,
                     set_pooled(names, grad_output, grad_output.device, problem.regions));
  add_boxes(names, pyramid, operands);
  for (size_t level = 0; level < pyramid.maps.size(); ++level) {
    operands.add_result(pyramid.map_names[level], pyramid.maps[level]);
  }
  return make_plan(std::move(operands), problem, options.implementation, describe_sampling,
                   check_regions);
}

// Runs a pyramid's plan on its maps and on the addresses before and after them.
void run_pyramid(const Plan::Impl& impl, std::initializer_list<const void*> before, Addresses maps,
                 std::initializer_list<const void*> after, const RunContext& context) {
  const Operands& operands = impl.operands();
  const size_t planned = operands.list().size() - before.size() - after.size();
  operands.checker().value(maps.size() == planned, "the number of feature maps", maps.size(), "be ",
                           planned, " as planned");
  std::array<const void*, kMaxPyramidLevels + 3> addresses{};
  using std::ranges::copy;
  copy(after, copy(maps, copy(before, addresses.begin()).out).out);
  impl.run(addresses, context);
}

bool has_levels(const Plan::Impl& impl) {
  return std::ranges::count(impl.operands().list(), "levels", &Plan::Operand::name) > 0;
}

template <class View, class Field>
std::vector<Field> each(std::span<const View> views, Field View::*field) {
  std::vector<Field> fields;
  fields.reserve(views.size());
  for (const View& view : views) fields.push_back(view.*field);
  return fields;
}

constexpr RoiNames kBackwardNames{
    .op = "roi_align_backward", .x = "grad_input", .pooled = "grad_output"};
constexpr RoiNames kMultilevelNames{.op = "multilevel_roi_align"};
constexpr RoiNames kMultilevelBackwardNames{.op = "multilevel_roi_align_backward",
                                            .pooled = "grad_output"};

}  // namespace

RoiAlignPlan plan_roi_align(const RoiNames& names, const TensorDesc& x, const TensorDesc& boxes,
                            const RoiAlignOptions& options, const std::optional<TensorDesc>& out) {
  return RoiAlignPlan(plan_forward(names, single_map(names, x, boxes, options), options, out));
}

}  // namespace ops

RoiAlignPlan::RoiAlignPlan(const TensorDesc& x, const TensorDesc& boxes,
                           const RoiAlignOptions& options, const std::optional<TensorDesc>& out)
    : RoiAlignPlan(ops::plan_roi_align({.op = "roi_align"}, x, boxes, options, out)) {}

void RoiAlignPlan::run(const void* x, const void* boxes, void* out,
                       const RunContext& context) const {
  impl().run({x, boxes, out}, context);
}

RoiAlignBackwardPlan::RoiAlignBackwardPlan(const TensorDesc& grad_output, const TensorDesc& boxes,
                                           const TensorDesc& grad_input,
                                           const RoiAlignOptions& options)
    : Plan(ops::plan_backward(ops::kBackwardNames,
                              ops::single_map(ops::kBackwardNames, grad_input, boxes, options),
                              options, grad_output)) {}

void RoiAlignBackwardPlan::run(const void* grad_output, const void* boxes, void* grad_input,
                               const RunContext& context) const {
  impl().run({grad_output, boxes, grad_input}, context);
}

MultilevelRoiAlignPlan::MultilevelRoiAlignPlan(std::span<const TensorDesc> features,
                                               const TensorDesc& boxes,
                                               const std::optional<TensorDesc>& levels,
                                               const MultilevelRoiAlignOptions& options,
                                               const std::optional<TensorDesc>& out)
    : Plan(ops::plan_forward(ops::kMultilevelNames,
                             ops::many_maps(ops::kMultilevelNames, ops::kFeatureNames, features,
                                            boxes, levels, options),
                             options, out)) {}

void MultilevelRoiAlignPlan::run(std::span<const void* const> features, const void* boxes,
                                 const void* levels, void* out, const RunContext& context) const {
  if (!ops::has_levels(impl()))
    return ops::run_pyramid(impl(), {}, features, {boxes, out}, context);
  ops::run_pyramid(impl(), {}, features, {boxes, levels, out}, context);
}

MultilevelRoiAlignBackwardPlan::MultilevelRoiAlignBackwardPlan(
    const TensorDesc& grad_output, const TensorDesc& boxes, const std::optional<TensorDesc>& levels,
    std::span<const TensorDesc> grad_features, const MultilevelRoiAlignOptions& options)
    : Plan(ops::plan_backward(ops::kMultilevelBackwardNames,
                              ops::many_maps(ops::kMultilevelBackwardNames, ops::kGradientNames,
                                             grad_features, boxes, levels, options),
                              options, grad_output)) {}

void MultilevelRoiAlignBackwardPlan::run(const void* grad_output, const void* boxes,
                                         const void* levels, std::span<void* const> grad_features,
                                         const RunContext& context) const {
  if (!ops::has_levels(impl()))
    return ops::run_pyramid(impl(), {grad_output, boxes}, grad_features, {}, context);
  ops::run_pyramid(impl(), {grad_output, boxes, levels}, grad_features, {}, context);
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
