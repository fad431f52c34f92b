#include "ops/region_planning.h"

#include <limits>
#include <sstream>

#include "core/standard_arithmetic.h"

namespace poolkit::ops {
namespace {

void check_scale(const Checker& check, std::string_view name, double scale) {
  const StandardArithmetic arithmetic;
  using Limits = std::numeric_limits<float>;
  check.value(scale >= Limits::denorm_min() && scale <= Limits::max(), name, scale,
              "be positive and finite in float32");
}

FeatureMap plan_map(const RoiNames& names, const TensorDesc& x, SpatialScale scale) {
  const Checker check(names.op);
  check.addressable(names.x, x);
  check.floating(names.x, x);
  check.shape(x.rank() == 4, names.x, x, "have 4 axes, [N, C, H, W]");
  for (const int64_t side : {x.shape[2], x.shape[3]}) {
    check.shape(side >= 1 && side <= kMaxCoordinate, names.x, x, "have H and W from 1 to ",
                kMaxCoordinate);
  }
  check_scale(check, names.scale_y, scale.height);
  check_scale(check, names.scale_x, scale.width);
  return {x.shape[2], x.shape[3], strides_of(x, 2), scale.height, scale.width};
}

template <class Real>
void check_each_box(const Checker& check, std::string_view name, const Regions& regions,
                    BoxData data) {
  for (int64_t k = 0; k < regions.box_count; ++k) {
    const auto entry = [&](int column) { return regions.box_entry<double>(data, k, column); };
    switch (regions.box<Real>(data, k).fault) {
      case BoxFault::kNone: continue;
      case BoxFault::kBatchIndex:
        check.refuse(name, " row ", k, " has batch index ", entry(0), ", but it must be in [0, ",
                     regions.batch, ")");
      case BoxFault::kLevel:
        check.refuse("levels[", k, "] is ", regions.given_level(data, k), ", but must be in [0, ",
                     regions.level_count, ")");
      case BoxFault::kCoordinate:
        check.refuse(name, " row ", k, " has coordinates (", entry(1), ", ", entry(2), ", ",
                     entry(3), ", ", entry(4),
                     "), but they must be finite and, once scaled, within ", kMaxCoordinate,
                     " of zero");
    }
  }
}

}  // namespace

Regions plan_regions(const RoiNames& names, const TensorDesc& x, const TensorDesc& boxes,
                     OutputSize output_size, SpatialScale scale) {
  const Checker check(names.op);
  Regions regions;
  regions.maps[0] = plan_map(names, x, scale);
  regions.dtype = x.dtype;
  regions.batch = x.shape[0];
  regions.channels = x.shape[1];

  check.addressable(names.boxes, boxes);
  check.floating(names.boxes, boxes);
  check.shape(boxes.rank() == 2 && boxes.shape[1] == 5, names.boxes, boxes,
              "be [K, 5], with rows of batch index, x1, y1, x2, y2");
  regions.box_count = boxes.shape[0];
  regions.box_dtype = boxes.dtype;
  regions.box_stride = boxes.strides[0];
  regions.coordinate_stride = boxes.strides[1];

  check.in_range(names.height, output_size.height, 1, kMaxOutputSize);
  check.in_range(names.width, output_size.width, 1, kMaxOutputSize);
  regions.bins_y = output_size.height;
  regions.bins_x = output_size.width;
  return regions;
}

void add_level(const RoiNames& names, const TensorDesc& x, double scale, Regions& regions) {
  const Checker check(names.op);
  regions.maps[regions.level_count++] = plan_map(names, x, scale);
  check.dtype(x.dtype == regions.dtype, names.x, x, "be ", regions.dtype, " as the first level is");
  check.shape(x.shape[0] == regions.batch && x.shape[1] == regions.channels, names.x, x,
              "start with ", Dims{regions.batch, regions.channels}, " as the first level does");
}

TensorDesc set_pooled(const RoiNames& names, const std::optional<TensorDesc>& given, Device device,
                      Regions& regions) {
  const Dims shape{regions.box_count, regions.channels, regions.bins_y, regions.bins_x};
  const TensorDesc pooled = Checker(names.op).result(
      names.pooled, given, TensorDesc::planar(regions.dtype, shape, device));
  regions.pooled = strides_of(pooled, 2);
  return pooled;
}

void check_boxes(const Checker& check, std::string_view name, const Regions& regions,
                 BoxData data) {
  if (regions.dtype == DType::kFloat64) return check_each_box<double>(check, name, regions, data);
  check_each_box<float>(check, name, regions, data);
}

std::string describe(const Regions& regions) {
  std::ostringstream text;
  text << "scale";
  for (int level = 0; level < regions.level_count; ++level) {
    const FeatureMap& map = regions.maps[level];
    text << ' ' << map.scale_y;
    if (map.scale_x != map.scale_y) text << 'x' << map.scale_x;
  }
  return text.str();
}

}  // namespace poolkit::ops
