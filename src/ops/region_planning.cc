#include "ops/region_planning.h"

#include <limits>
#include <sstream>
#include <utility>

#include "core/standard_arithmetic.h"

namespace poolkit::ops {
namespace {

FeatureMap plan_map(const RoiNames& names, const TensorDesc& x, SpatialScale scale) {
  const Checker check(names.op);
  check.addressable(names.x, x);
  using enum DType;
  if (names.takes_bytes && x.device == Device::kCpu) {
    check.dtype_among(names.x, x, {kFloat32, kFloat16, kBFloat16, kFloat64, kUInt8});
  } else {
    check.floating(names.x, x);
  }
  const RoiKind& kind = names.kind;
  const int rank = kind.axes + 2;
  check.shape(x.rank() == rank, names.x, x, "have ", rank, " axes, [", kind.map_shape, "]");
  for (int axis = 2; axis < rank; ++axis) {
    check.shape(x.shape[axis] >= 1 && x.shape[axis] <= kMaxCoordinate, names.x, x, "have ",
                kind.map_sides, " from 1 to ", kMaxCoordinate);
  }
  check_scale(check, names.scale_y, scale.height);
  check_scale(check, names.scale_x, scale.width);
  return {x.shape[rank - 2], x.shape[rank - 1], strides_of(x, kind.axes), scale.height,
          scale.width};
}

}  // namespace

void check_scale(const Checker& check, std::string_view name, double scale) {
  const StandardArithmetic arithmetic;
  using Limits = std::numeric_limits<float>;
  check.value(scale >= Limits::denorm_min() && scale <= Limits::max(), name, scale,
              "be positive and finite in float32");
}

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
  regions.box_columns = names.kind.box_columns;
  check.shape(boxes.rank() == 2 && boxes.shape[1] == regions.box_columns, names.boxes, boxes,
              "be [K, ", regions.box_columns, "], with rows of batch index, ", names.kind.box_row);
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
  const auto [boxes, channels] = std::pair(regions.box_count, regions.channels);
  const Dims shape = names.kind.axes == 3
                         ? Dims{boxes, channels, regions.bins_z, regions.bins_y, regions.bins_x}
                         : Dims{boxes, channels, regions.bins_y, regions.bins_x};
  const bool is_widened =
      regions.dtype == DType::kUInt8 && !(given && given->dtype == DType::kUInt8);
  regions.pooled_dtype = is_widened ? DType::kFloat32 : regions.dtype;
  const TensorDesc pooled = Checker(names.op).result(
      names.pooled, given, TensorDesc::planar(regions.pooled_dtype, shape, device));
  regions.pooled = strides_of(pooled, names.kind.axes);
  return pooled;
}

void refuse_box(const Checker& check, std::string_view name, const Regions& regions, BoxData data,
                int64_t k, BoxFault fault) {
  const auto entry = [&](int column) { return regions.box_entry<double>(data, k, column); };
  if (fault == BoxFault::kBatchIndex) {
    check.refuse(name, " row ", k, " has batch index ", entry(0), ", but it must be in [0, ",
                 regions.batch, ")");
  }
  if (fault == BoxFault::kLevel) {
    check.refuse("levels[", k, "] is ", regions.given_level(data, k), ", but must be in [0, ",
                 regions.level_count, ")");
  }
  if (fault == BoxFault::kSize) {
    check.refuse(name, " row ", k, " has width ", entry(3), " and height ", entry(4),
                 ", but an aligned box must have no negative size");
  }
  std::ostringstream row;
  for (int column = 1; column < regions.box_columns; ++column) {
    row << (column > 1 ? ", " : "") << entry(column);
  }
  check.refuse(name, " row ", k, " has coordinates (", row.str(),
               "), but they must be finite and, once scaled, within ", kMaxCoordinate, " of zero");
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
