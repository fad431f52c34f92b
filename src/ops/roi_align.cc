// The plans of ROIAlign. One map is planned as a pyramid of one level, so both kinds of plan have
// the same operands: maps, boxes, levels, out; or grad_output, boxes, levels, gradients of the
// maps.
#include "poolkit/roi_align.h"

#include <algorithm>
#include <array>
#include <cmath>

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

void add_boxes(const RoiNames& names, const Pyramid& pyramid, Operands& operands) {
  operands.add_input(names.boxes, pyramid.boxes);
  if (pyramid.levels != nullptr) {
    operands.add_input("levels", *pyramid.levels);
  } else {
    operands.add_absent();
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
  add_boxes(names, pyramid, operands);
  operands.add_result(names.pooled, set_pooled(names, out, operands.device(), problem.regions));
  return make_plan(std::move(operands), problem, options.implementation);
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
  return make_plan(std::move(operands), problem, options.implementation);
}

size_t checked_level_count(const Operands& operands, const Regions& regions, size_t given) {
  operands.checker().value(given == static_cast<size_t>(regions.level_count),
                           "the number of feature maps", given, "be ", regions.level_count,
                           " as planned");
  return given;
}

void run_forward(const Plan::Impl& impl, std::span<const void* const> maps, BoxData boxes,
                 void* out, const RunContext& context) {
  const auto& plan = as_plan_for<RoiAlignProblem>(impl);
  const Operands& operands = plan.operands();
  const size_t count = checked_level_count(operands, plan.problem().regions, maps.size());
  RoiAlignProblem::Data data{{}, boxes, out};
  std::copy(maps.begin(), maps.end(), data.maps);
  std::array<const void*, kMaxPyramidLevels + 3> addresses{};
  std::ranges::copy(std::array<const void*, 3>{boxes.boxes, boxes.levels, out},
                    std::copy(maps.begin(), maps.end(), addresses.begin()));
  plan.run(data, addresses, context, [&] {
    check_boxes(operands.checker(), operands.name(count), plan.problem().regions, boxes);
  });
}

void run_backward(const Plan::Impl& impl, const void* grad_output, BoxData boxes,
                  std::span<void* const> grad_maps, const RunContext& context) {
  const auto& plan = as_plan_for<RoiAlignBackwardProblem>(impl);
  const Operands& operands = plan.operands();
  checked_level_count(operands, plan.problem().regions, grad_maps.size());
  RoiAlignBackwardProblem::Data data{grad_output, boxes, {}};
  std::copy(grad_maps.begin(), grad_maps.end(), data.grad_maps);
  std::array<const void*, kMaxPyramidLevels + 3> addresses{grad_output, boxes.boxes, boxes.levels};
  std::copy(grad_maps.begin(), grad_maps.end(), addresses.begin() + 3);
  plan.run(data, addresses, context,
           [&] { check_boxes(operands.checker(), "boxes", plan.problem().regions, boxes); });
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
  ops::run_forward(impl(), {&x, 1}, {boxes, nullptr}, out, context);
}

RoiAlignBackwardPlan::RoiAlignBackwardPlan(const TensorDesc& grad_output, const TensorDesc& boxes,
                                           const TensorDesc& grad_input,
                                           const RoiAlignOptions& options)
    : Plan(ops::plan_backward(ops::kBackwardNames,
                              ops::single_map(ops::kBackwardNames, grad_input, boxes, options),
                              options, grad_output)) {}

void RoiAlignBackwardPlan::run(const void* grad_output, const void* boxes, void* grad_input,
                               const RunContext& context) const {
  ops::run_backward(impl(), grad_output, {boxes, nullptr}, {&grad_input, 1}, context);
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
  ops::run_forward(impl(), features, {boxes, levels}, out, context);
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
  ops::run_backward(impl(), grad_output, {boxes, levels}, grad_features, context);
}

}  // namespace poolkit
