// ROIAlign on one feature map or on a pyramid, and its gradient. docs/operators.md has the rules.
//
// Features are [N, C, H, W] of a floating type. The result is [K, C, height, width], planar unless
// `out` says otherwise.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "poolkit/boxes.h"
#include "poolkit/plan.h"

namespace poolkit {

/// How the samples of a bin become one value. Only kAverage has a gradient.
enum class RoiAlignMode {
  kAverage,    ///< The mean of the interpolated samples.
  kMax,        ///< The largest interpolated sample.
  kMaxCorner,  ///< The largest weighted corner of any sample: what ONNX calls "max".
};

struct RoiAlignOptions {
  OutputSize output_size{};
  /// Map cells per unit of box coordinate.
  double spatial_scale = 1.0;
  /// Samples per bin and axis. Zero or less means ceil(bin size).
  int64_t sampling_ratio = -1;
  /// Shifts boxes by half a cell, and lets them be smaller than one.
  bool aligned = false;
  RoiAlignMode mode = RoiAlignMode::kAverage;
  Implementation implementation = Implementation::kTuned;
};

struct MultilevelRoiAlignOptions {
  OutputSize output_size{};
  /// One per level. The FPN rule needs them in decreasing order.
  std::vector<double> spatial_scales{};
  int64_t sampling_ratio = -1;
  bool aligned = false;
  RoiAlignMode mode = RoiAlignMode::kAverage;
  /// The FPN rule, for when the caller gives no levels: a box with sqrt(area) = canonical_size goes
  /// to the map of scale 2^-canonical_level, and each doubling to the next coarser one.
  double canonical_size = 224.0;
  int64_t canonical_level = 4;
  Implementation implementation = Implementation::kTuned;
};

class POOLKIT_API RoiAlignPlan : public Plan {
 public:
  using Plan::Plan;
  RoiAlignPlan() = default;
  RoiAlignPlan(const TensorDesc& x, const TensorDesc& boxes, const RoiAlignOptions& options,
               const std::optional<TensorDesc>& out = {});
  Status init(const TensorDesc& x, const TensorDesc& boxes, const RoiAlignOptions& options,
              const std::optional<TensorDesc>& out = {});

  void run(const void* x, const void* boxes, void* out, const RunContext& context) const;
};

/// `grad_input` has the shape of x. Every element of it is written.
class POOLKIT_API RoiAlignBackwardPlan : public Plan {
 public:
  RoiAlignBackwardPlan() = default;
  RoiAlignBackwardPlan(const TensorDesc& grad_output, const TensorDesc& boxes,
                       const TensorDesc& grad_input, const RoiAlignOptions& options);
  Status init(const TensorDesc& grad_output, const TensorDesc& boxes, const TensorDesc& grad_input,
              const RoiAlignOptions& options);

  void run(const void* grad_output, const void* boxes, void* grad_input,
           const RunContext& context) const;
};

/// Pools each box from one map of a pyramid; rows come out in box order. The maps share N, C and
/// their type. `levels`, if given, is [K] int32 or int64 and replaces the FPN rule.
class POOLKIT_API MultilevelRoiAlignPlan : public Plan {
 public:
  MultilevelRoiAlignPlan() = default;
  MultilevelRoiAlignPlan(std::span<const TensorDesc> features, const TensorDesc& boxes,
                         const std::optional<TensorDesc>& levels,
                         const MultilevelRoiAlignOptions& options,
                         const std::optional<TensorDesc>& out = {});
  Status init(std::span<const TensorDesc> features, const TensorDesc& boxes,
              const std::optional<TensorDesc>& levels, const MultilevelRoiAlignOptions& options,
              const std::optional<TensorDesc>& out = {});

  /// `levels` is null if the plan has none.
  void run(std::span<const void* const> features, const void* boxes, const void* levels, void* out,
           const RunContext& context) const;
};

class POOLKIT_API MultilevelRoiAlignBackwardPlan : public Plan {
 public:
  MultilevelRoiAlignBackwardPlan() = default;
  MultilevelRoiAlignBackwardPlan(const TensorDesc& grad_output, const TensorDesc& boxes,
                                 const std::optional<TensorDesc>& levels,
                                 std::span<const TensorDesc> grad_features,
                                 const MultilevelRoiAlignOptions& options);
  Status init(const TensorDesc& grad_output, const TensorDesc& boxes,
              const std::optional<TensorDesc>& levels, std::span<const TensorDesc> grad_features,
              const MultilevelRoiAlignOptions& options);

  void run(const void* grad_output, const void* boxes, const void* levels,
           std::span<void* const> grad_features, const RunContext& context) const;
};

// One-call forms, for host tensors, on the default executor.

POOLKIT_API Tensor roi_align(const ConstTensorView& x, const ConstTensorView& boxes,
                             const RoiAlignOptions& options);
POOLKIT_API void roi_align(const ConstTensorView& x, const ConstTensorView& boxes,
                           const RoiAlignOptions& options, const TensorView& out);
POOLKIT_API void roi_align_backward(const ConstTensorView& grad_output,
                                    const ConstTensorView& boxes, const RoiAlignOptions& options,
                                    const TensorView& grad_input);

POOLKIT_API Tensor multilevel_roi_align(std::span<const ConstTensorView> features,
                                        const ConstTensorView& boxes,
                                        const std::optional<ConstTensorView>& levels,
                                        const MultilevelRoiAlignOptions& options);
POOLKIT_API void multilevel_roi_align(std::span<const ConstTensorView> features,
                                      const ConstTensorView& boxes,
                                      const std::optional<ConstTensorView>& levels,
                                      const MultilevelRoiAlignOptions& options,
                                      const TensorView& out);
POOLKIT_API void multilevel_roi_align_backward(const ConstTensorView& grad_output,
                                               const ConstTensorView& boxes,
                                               const std::optional<ConstTensorView>& levels,
                                               const MultilevelRoiAlignOptions& options,
                                               std::span<const TensorView> grad_features);

}  // namespace poolkit
