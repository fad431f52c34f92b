#include "ops/pyramid_planning.h"

#include <cmath>

namespace poolkit::ops {
namespace {

void set_fpn_rule(const Checker& check, const LevelOptions& options, Regions& regions) {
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

void add_boxes(const Pyramid& pyramid, Operands& operands) {
  operands.add_input(pyramid.names.boxes, pyramid.boxes);
  if (pyramid.levels != nullptr) {
    operands.add_input("levels", *pyramid.levels);
  } else {
    operands.skip();
  }
}

// Runs a plan on its maps and on the addresses before and after them.
void run_around(const Plan::Impl& impl, std::initializer_list<const void*> before, Addresses maps,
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

}  // namespace

Operands Pyramid::forward_operands(const std::optional<TensorDesc>& out, Regions& planned) const {
  Operands operands{Checker(names.op)};
  for (size_t level = 0; level < maps.size(); ++level)
    operands.add_input(map_names[level], maps[level]);
  operands.skip(kMaxPyramidLevels - maps.size());
  add_boxes(*this, operands);
  operands.add_result(names.pooled, set_pooled(names, out, operands.device(), planned));
  return operands;
}

Operands Pyramid::backward_operands(const TensorDesc& grad_output, Regions& planned) const {
  Operands operands{Checker(names.op)};
  operands.add_input(names.pooled, set_pooled(names, grad_output, grad_output.device, planned));
  add_boxes(*this, operands);
  for (size_t level = 0; level < maps.size(); ++level)
    operands.add_result(map_names[level], maps[level]);
  return operands;
}

Regions plan_levels(RoiNames names, const LevelNames& map_names, std::span<const TensorDesc> maps,
                    const TensorDesc& boxes, const std::optional<TensorDesc>& levels,
                    const LevelOptions& options) {
  const Checker check(names.op);
  const std::span<const double> scales = options.spatial_scales;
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
  return regions;
}

void run_pyramid(const Plan::Impl& impl, Addresses maps, BoxData boxes, void* out,
                 const RunContext& context) {
  if (!has_levels(impl)) return run_around(impl, {}, maps, {boxes.boxes, out}, context);
  run_around(impl, {}, maps, {boxes.boxes, boxes.levels, out}, context);
}

void run_pyramid_backward(const Plan::Impl& impl, const void* grad_output, BoxData boxes,
                          Addresses grad_maps, const RunContext& context) {
  if (!has_levels(impl))
    return run_around(impl, {grad_output, boxes.boxes}, grad_maps, {}, context);
  run_around(impl, {grad_output, boxes.boxes, boxes.levels}, grad_maps, {}, context);
}

}  // namespace poolkit::ops
