// ROIAlign of rotated boxes on one feature map or on a pyramid, and its gradient.
// docs/operators.md has the rules.
//
// Boxes are [K, 6], with rows [batch index, cx, cy, w, h, angle]. Everything else is as in
// roi_align.h.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "poolkit/boxes.h"
#include "poolkit/plan.h"

namespace poolkit {

/// The defaults are detectron2's conventions.
struct RoiAlignRotatedOptions {
  OutputSize output_size{};
  /// Map cells per unit of box coordinate.
  double spatial_scale = 1.0;
  /// Samples per bin and axis. Zero or less means ceil(bin size).
  int64_t sampling_ratio = -1;
  /// Shifts boxes by half a cell and refuses a negative size. Otherwise sizes are raised to 1.
  bool aligned = true;
  /// Otherwise angles are in degrees.
  bool radians = false;
  /// Otherwise a positive angle turns a box counter-clockwise, with y pointing down.
  bool clockwise = false;
  Implementation implementation = Implementation::kTuned;
};

/// The FPN rule is that of MultilevelRoiAlignOptions, on the area w * h.
struct MultilevelRoiAlignRotatedOptions {
  OutputSize output_size{};
  std::vector<double> spatial_scales{};
  int64_t sampling_ratio = -1;
  bool aligned = true;
  bool radians = false;
  bool clockwise = false;
  double canonical_size = 224.0;
  int64_t canonical_level = 4;
  Implementation implementation = Implementation::kTuned;
};

class POOLKIT_API RoiAlignRotatedPlan : public Plan {
 public:
  RoiAlignRotatedPlan() = default;
  RoiAlignRotatedPlan(const TensorDesc& x, const TensorDesc& boxes,
                      const RoiAlignRotatedOptions& options,
                      const std::optional<TensorDesc>& out = {});
  Status init(const TensorDesc& x, const TensorDesc& boxes, const RoiAlignRotatedOptions& options,
              const std::optional<TensorDesc>& out = {});

  void run(const void* x, const void* boxes, void* out, const RunContext& context) const;
};

class POOLKIT_API RoiAlignRotatedBackwardPlan : public Plan {
 public:
  RoiAlignRotatedBackwardPlan() = default;
  RoiAlignRotatedBackwardPlan(const TensorDesc& grad_output, const TensorDesc& boxes,
                              const TensorDesc& grad_input, const RoiAlignRotatedOptions& options);
  Status init(const TensorDesc& grad_output, const TensorDesc& boxes, const TensorDesc& grad_input,
              const RoiAlignRotatedOptions& options);

  void run(const void* grad_output, const void* boxes, void* grad_input,
           const RunContext& context) const;
};

class POOLKIT_API MultilevelRoiAlignRotatedPlan : public Plan {
 public:
  MultilevelRoiAlignRotatedPlan() = default;
  MultilevelRoiAlignRotatedPlan(std::span<const TensorDesc> features, const TensorDesc& boxes,
                                const std::optional<TensorDesc>& levels,
                                const MultilevelRoiAlignRotatedOptions& options,
                                const std::optional<TensorDesc>& out = {});
  Status init(std::span<const TensorDesc> features, const TensorDesc& boxes,
              const std::optional<TensorDesc>& levels,
              const MultilevelRoiAlignRotatedOptions& options,
              const std::optional<TensorDesc>& out = {});

  /// `levels` is null if the plan has none.
  void run(std::span<const void* const> features, const void* boxes, const void* levels, void* out,
           const RunContext& context) const;
};

class POOLKIT_API MultilevelRoiAlignRotatedBackwardPlan : public Plan {
 public:
  MultilevelRoiAlignRotatedBackwardPlan() = default;
  MultilevelRoiAlignRotatedBackwardPlan(const TensorDesc& grad_output, const TensorDesc& boxes,
                                        const std::optional<TensorDesc>& levels,
                                        std::span<const TensorDesc> grad_features,
                                        const MultilevelRoiAlignRotatedOptions& options);
  Status init(const TensorDesc& grad_output, const TensorDesc& boxes,
              const std::optional<TensorDesc>& levels, std::span<const TensorDesc> grad_features,
              const MultilevelRoiAlignRotatedOptions& options);

  void run(const void* grad_output, const void* boxes, const void* levels,
           std::span<void* const> grad_features, const RunContext& context) const;
};

// One-call forms, for host tensors, on the default executor.

POOLKIT_API Tensor roi_align_rotated(const ConstTensorView& x, const ConstTensorView& boxes,
                                     const RoiAlignRotatedOptions& options);
POOLKIT_API void roi_align_rotated(const ConstTensorView& x, const ConstTensorView& boxes,
                                   const RoiAlignRotatedOptions& options, const TensorView& out);
POOLKIT_API void roi_align_rotated_backward(const ConstTensorView& grad_output,
                                            const ConstTensorView& boxes,
                                            const RoiAlignRotatedOptions& options,
                                            const TensorView& grad_input);

POOLKIT_API Tensor multilevel_roi_align_rotated(std::span<const ConstTensorView> features,
                                                const ConstTensorView& boxes,
                                                const std::optional<ConstTensorView>& levels,
                                                const MultilevelRoiAlignRotatedOptions& options);
POOLKIT_API void multilevel_roi_align_rotated(std::span<const ConstTensorView> features,
                                              const ConstTensorView& boxes,
                                              const std::optional<ConstTensorView>& levels,
                                              const MultilevelRoiAlignRotatedOptions& options,
                                              const TensorView& out);
POOLKIT_API void multilevel_roi_align_rotated_backward(
    const ConstTensorView& grad_output, const ConstTensorView& boxes,
    const std::optional<ConstTensorView>& levels, const MultilevelRoiAlignRotatedOptions& options,
    std::span<const TensorView> grad_features);

}  // namespace poolkit
