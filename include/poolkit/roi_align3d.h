// ROIAlign on a volume, and its gradient. docs/operators.md has the rules.
//
// Features are [N, C, D, H, W] of a floating type. Boxes are [K, 7], with rows
// [batch index, x1, y1, z1, x2, y2, z2] and x along W. The result is [K, C, depth, height, width],
// planar unless `out` says otherwise.
#pragma once

#include <cstdint>
#include <optional>

#include "poolkit/plan.h"

namespace poolkit {

/// Bins per box.
struct OutputSize3d {
  int64_t depth = 0;
  int64_t height = 0;
  int64_t width = 0;
};

/// Cells per unit of box coordinate: one number, or one for each axis.
struct SpatialScale3d {
  SpatialScale3d(double all = 1.0) : depth(all), height(all), width(all) {}
  SpatialScale3d(double along_z, double along_y, double along_x)
      : depth(along_z), height(along_y), width(along_x) {}

  double depth;
  double height;
  double width;
};

struct RoiAlign3dOptions {
  OutputSize3d output_size{};
  SpatialScale3d spatial_scale{};
  /// Samples per bin and axis. Zero or less means ceil(bin size).
  int64_t sampling_ratio = -1;
  /// Shifts boxes by half a cell, and lets them be smaller than one.
  bool aligned = false;
  Implementation implementation = Implementation::kTuned;
};

class POOLKIT_API RoiAlign3dPlan : public Plan {
 public:
  RoiAlign3dPlan() = default;
  RoiAlign3dPlan(const TensorDesc& x, const TensorDesc& boxes, const RoiAlign3dOptions& options,
                 const std::optional<TensorDesc>& out = {});
  Status init(const TensorDesc& x, const TensorDesc& boxes, const RoiAlign3dOptions& options,
              const std::optional<TensorDesc>& out = {});

  void run(const void* x, const void* boxes, void* out, const RunContext& context) const;
};

/// `grad_input` has the shape of x. Every element of it is written.
class POOLKIT_API RoiAlign3dBackwardPlan : public Plan {
 public:
  RoiAlign3dBackwardPlan() = default;
  RoiAlign3dBackwardPlan(const TensorDesc& grad_output, const TensorDesc& boxes,
                         const TensorDesc& grad_input, const RoiAlign3dOptions& options);
  Status init(const TensorDesc& grad_output, const TensorDesc& boxes, const TensorDesc& grad_input,
              const RoiAlign3dOptions& options);

  void run(const void* grad_output, const void* boxes, void* grad_input,
           const RunContext& context) const;
};

// One-call forms, for host tensors, on the default executor.

POOLKIT_API Tensor roi_align3d(const ConstTensorView& x, const ConstTensorView& boxes,
                               const RoiAlign3dOptions& options);
POOLKIT_API void roi_align3d(const ConstTensorView& x, const ConstTensorView& boxes,
                             const RoiAlign3dOptions& options, const TensorView& out);
POOLKIT_API void roi_align3d_backward(const ConstTensorView& grad_output,
                                      const ConstTensorView& boxes,
                                      const RoiAlign3dOptions& options,
                                      const TensorView& grad_input);

}  // namespace poolkit
