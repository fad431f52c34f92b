// Validates what the ROI operators share, and turns it into Regions.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "geometry/regions.h"
#include "ops/checker.h"
#include "poolkit/roi_align.h"
#include "poolkit/roi_pool.h"

namespace poolkit::ops {

/// What an operator's maps and boxes look like.
struct RoiKind {
  int axes;
  std::string_view map_shape, map_sides;
  int box_columns;
  std::string_view box_row;
};

inline constexpr RoiKind kUpright{2, "N, C, H, W", "H and W", 5, "x1, y1, x2, y2"};
inline constexpr RoiKind kRotated{2, "N, C, H, W", "H and W", 6, "cx, cy, w, h, angle"};
inline constexpr RoiKind kVolume{3, "N, C, D, H, W", "D, H and W", 7, "x1, y1, z1, x2, y2, z2"};

/// What an entry point calls its operator and its arguments in messages.
struct RoiNames {
  const char* op = "";
  std::string_view x = "x";
  std::string_view boxes = "boxes";
  std::string_view pooled = "out";
  std::string_view height = "output_size[0]";
  std::string_view width = "output_size[1]";
  std::string_view scale_y = "spatial_scale";
  std::string_view scale_x = "spatial_scale";
  RoiKind kind = kUpright;
  /// Whether x may be an image of uint8, on the host.
  bool takes_bytes = false;
};

/// Regions with one map, or with the first of a pyramid. `pooled` is left for set_pooled().
Regions plan_regions(const RoiNames& names, const TensorDesc& x, const TensorDesc& boxes,
                     OutputSize output_size, SpatialScale scale);

/// Adds a map to a pyramid; names.x and names.scale_y are those of this level.
void add_level(const RoiNames& names, const TensorDesc& x, double scale, Regions& regions);

void check_scale(const Checker& check, std::string_view name, double scale);

/// Records the [K, C, bins...] tensor, planar unless given, and returns it.
TensorDesc set_pooled(const RoiNames& names, const std::optional<TensorDesc>& given, Device device,
                      Regions& regions);

[[noreturn]] void refuse_box(const Checker& check, std::string_view name, const Regions& regions,
                             BoxData data, int64_t k, BoxFault fault);

/// Refuses the first box that has a fault, naming its row. `boxes` is Regions, or a problem that
/// reads them in its own way.
template <class Boxes>
void check_boxes(const Checker& check, std::string_view name, const Regions& regions,
                 const Boxes& boxes, BoxData data) {
  for (int64_t k = 0; k < regions.box_count; ++k) {
    const BoxFault fault = regions.dtype == DType::kFloat64
                               ? boxes.template box<double>(data, k).fault
                               : boxes.template box<float>(data, k).fault;
    if (fault != BoxFault::kNone) refuse_box(check, name, regions, data, k, fault);
  }
}

/// For the verbose log.
std::string describe(const Regions& regions);

// The forward plans under another entry point's names.
RoiAlignPlan plan_roi_align(const RoiNames& names, const TensorDesc& x, const TensorDesc& boxes,
                            const RoiAlignOptions& options, const std::optional<TensorDesc>& out);
RoiPoolPlan plan_roi_pool(const RoiNames& names, const TensorDesc& x, const TensorDesc& boxes,
                          const RoiPoolOptions& options, const std::optional<TensorDesc>& out,
                          const std::optional<TensorDesc>& indices);

}  // namespace poolkit::ops
