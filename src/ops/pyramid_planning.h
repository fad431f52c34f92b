// What the plans of the three kinds of ROIAlign share. One map is planned as a pyramid of one
// level.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "geometry/roi_problem.h"
#include "ops/plan_impl.h"
#include "ops/region_planning.h"

namespace poolkit::ops {

using LevelNames = std::array<std::string_view, kMaxPyramidLevels>;
#define POOLKIT_LEVEL_NAMES(list) \
  { list "[0]", list "[1]", list "[2]", list "[3]", list "[4]", list "[5]", list "[6]", list "[7]" }
inline constexpr LevelNames kFeatureNames = POOLKIT_LEVEL_NAMES("features");
inline constexpr LevelNames kGradientNames = POOLKIT_LEVEL_NAMES("grad_features");
inline constexpr LevelNames kScaleNames = POOLKIT_LEVEL_NAMES("spatial_scales");
#undef POOLKIT_LEVEL_NAMES

constexpr RoiNames forward_names(const char* op, RoiKind kind) {
  return {.op = op, .kind = kind, .takes_bytes = true};
}

constexpr RoiNames gradient_names(const char* op, RoiKind kind) {
  return {.op = op, .x = "grad_input", .pooled = "grad_output", .kind = kind};
}

/// A planned pyramid, with what its operands are made from.
struct Pyramid {
  const RoiNames& names;
  Regions regions;
  std::span<const TensorDesc> maps;
  std::span<const std::string_view> map_names;
  const TensorDesc& boxes;
  const TensorDesc* levels = nullptr;

  /// In the order of RoiAlignData and of RoiAlignBackwardData. Both set `regions.pooled`.
  Operands forward_operands(const std::optional<TensorDesc>& out, Regions& planned) const;
  Operands backward_operands(const TensorDesc& grad_output, Regions& planned) const;
};

template <class Options>
Pyramid single_map(const RoiNames& names, const TensorDesc& x, const TensorDesc& boxes,
                   const Options& options) {
  return {names,
          plan_regions(names, x, boxes, options.output_size, options.spatial_scale),
          {&x, 1},
          {&names.x, 1},
          boxes};
}

struct LevelOptions {
  OutputSize output_size;
  std::span<const double> spatial_scales;
  double canonical_size;
  int64_t canonical_level;
};

Regions plan_levels(RoiNames names, const LevelNames& map_names, std::span<const TensorDesc> maps,
                    const TensorDesc& boxes, const std::optional<TensorDesc>& levels,
                    const LevelOptions& options);

template <class Options>
Pyramid many_maps(const RoiNames& names, const LevelNames& map_names,
                  std::span<const TensorDesc> maps, const TensorDesc& boxes,
                  const std::optional<TensorDesc>& levels, const Options& options) {
  const LevelOptions rule{options.output_size, options.spatial_scales, options.canonical_size,
                          options.canonical_level};
  return {names, plan_levels(names, map_names, maps, boxes, levels, rule),
          maps,  map_names,
          boxes, levels ? &*levels : nullptr};
}

template <class Options>
Sampling plan_sampling(const Pyramid& pyramid, const Options& options) {
  Checker(pyramid.names.op)
      .value(options.sampling_ratio <= kMaxSamplingRatio, "sampling_ratio", options.sampling_ratio,
             "be at most ", kMaxSamplingRatio);
  return {std::max<int64_t>(options.sampling_ratio, 0), options.aligned};
}

template <class Problem>
auto make_roi_align_plan(Operands operands, const Problem& problem, Implementation implementation) {
  return make_plan(
      std::move(operands), problem, implementation,
      [](const Problem& planned) {
        return describe(planned.regions) + " sampling_ratio " +
               std::to_string(planned.sampling.ratio) +
               (planned.sampling.aligned ? " aligned" : "");
      },
      [](const Problem& planned, const typename Problem::Data& data, const Operands& tensors) {
        check_boxes(tensors.checker(), "boxes", planned.regions, planned, data.boxes);
      });
}

template <class Problem>
auto plan_forward(const Pyramid& pyramid, Problem problem, Implementation implementation,
                  const std::optional<TensorDesc>& out) {
  Operands operands = pyramid.forward_operands(out, problem.regions);
  return make_roi_align_plan(std::move(operands), problem, implementation);
}

template <class Problem>
auto plan_backward(const Pyramid& pyramid, Problem problem, Implementation implementation,
                   const TensorDesc& grad_output) {
  Operands operands = pyramid.backward_operands(grad_output, problem.regions);
  return make_roi_align_plan(std::move(operands), problem, implementation);
}

void run_pyramid(const Plan::Impl& impl, Addresses maps, BoxData boxes, void* out,
                 const RunContext& context);
void run_pyramid_backward(const Plan::Impl& impl, const void* grad_output, BoxData boxes,
                          Addresses grad_maps, const RunContext& context);

/// One field of each view.
template <class View, class Field>
std::vector<Field> each(std::span<const View> views, Field View::*field) {
  std::vector<Field> fields;
  fields.reserve(views.size());
  for (const View& view : views) fields.push_back(view.*field);
  return fields;
}

}  // namespace poolkit::ops
