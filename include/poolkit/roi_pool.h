// ROIPooling and its gradient. docs/operators.md has the rules.
//
// Features are [N, C, H, W] of a floating type. The result is [K, C, height, width], planar unless
// `out` says otherwise. An index is row * W + column of the maximum, or -1 for an empty bin.
#pragma once

#include <optional>

#include "poolkit/boxes.h"
#include "poolkit/plan.h"

namespace poolkit {

/// Map cells per unit of box coordinate: one number, or one for each axis.
struct SpatialScale {
  SpatialScale(double both = 1.0) : height(both), width(both) {}
  SpatialScale(double vertical, double horizontal) : height(vertical), width(horizontal) {}

  double height;
  double width;
};

struct RoiPoolOptions {
  OutputSize output_size{};
  SpatialScale spatial_scale{};
  bool return_indices = false;
  Implementation implementation = Implementation::kTuned;
};

class POOLKIT_API RoiPoolPlan : public Plan {
 public:
  using Plan::Plan;
  RoiPoolPlan() = default;
  /// `indices` is int64 in the output's layout by default, and may be int32 if H * W fits.
  RoiPoolPlan(const TensorDesc& x, const TensorDesc& boxes, const RoiPoolOptions& options,
              const std::optional<TensorDesc>& out = {},
              const std::optional<TensorDesc>& indices = {});
  Status init(const TensorDesc& x, const TensorDesc& boxes, const RoiPoolOptions& options,
              const std::optional<TensorDesc>& out = {},
              const std::optional<TensorDesc>& indices = {});

  /// Empty unless options.return_indices is set.
  std::optional<TensorDesc> indices() const;

  /// `indices` is null if the plan has none.
  void run(const void* x, const void* boxes, void* out, void* indices,
           const RunContext& context) const;
};

/// Takes the indices of the forward pass. `grad_input` has the shape of x and is written whole.
class POOLKIT_API RoiPoolBackwardPlan : public Plan {
 public:
  RoiPoolBackwardPlan() = default;
  RoiPoolBackwardPlan(const TensorDesc& grad_output, const TensorDesc& boxes,
                      const TensorDesc& indices, const TensorDesc& grad_input,
                      const RoiPoolOptions& options);
  Status init(const TensorDesc& grad_output, const TensorDesc& boxes, const TensorDesc& indices,
              const TensorDesc& grad_input, const RoiPoolOptions& options);

  void run(const void* grad_output, const void* boxes, const void* indices, void* grad_input,
           const RunContext& context) const;
};

// One-call forms, for host tensors, on the default executor.

/// The values alone; the next form also gives indices.
POOLKIT_API Tensor roi_pool(const ConstTensorView& x, const ConstTensorView& boxes,
                            const RoiPoolOptions& options);
POOLKIT_API void roi_pool(const ConstTensorView& x, const ConstTensorView& boxes,
                          const RoiPoolOptions& options, const TensorView& out,
                          const std::optional<TensorView>& indices = {});
POOLKIT_API void roi_pool_backward(const ConstTensorView& grad_output, const ConstTensorView& boxes,
                                   const ConstTensorView& indices, const RoiPoolOptions& options,
                                   const TensorView& grad_input);

}  // namespace poolkit
