// Max pooling over one to three spatial axes, and its gradients. docs/operators.md has the rules.
//
// The input is [N, C, spatial...] or [C, spatial...], of a floating type, uint8, int8, int32 or
// int64. The result keeps the input's layout unless `out` says otherwise.
#pragma once

#include <optional>

#include "poolkit/plan.h"
#include "poolkit/window.h"

namespace poolkit {

/// kernel_size has one entry per spatial axis. The other lists have the same number, or one entry
/// for all axes, or none for their default.
struct MaxPoolOptions {
  Dims kernel_size{};
  Dims stride{};      ///< kernel_size by default.
  Dims pad_before{};  ///< 0 by default.
  Dims pad_after{};   ///< pad_before by default.
  Padding padding = Padding::kExplicit;
  Dims dilation{};  ///< 1 by default.
  /// Keeps a last, partial window, unless it starts past the data. kSame and kSameLower ignore it.
  bool ceil_mode = false;
  IndexKind indices = IndexKind::kNone;
  Implementation implementation = Implementation::kTuned;
};

class POOLKIT_API MaxPoolPlan : public Plan {
 public:
  using Plan::Plan;
  MaxPoolPlan() = default;
  /// By default `indices` has the output's layout, and the first type that IndexKind allows.
  MaxPoolPlan(const TensorDesc& x, const MaxPoolOptions& options,
              const std::optional<TensorDesc>& out = {},
              const std::optional<TensorDesc>& indices = {});
  Status init(const TensorDesc& x, const MaxPoolOptions& options,
              const std::optional<TensorDesc>& out = {},
              const std::optional<TensorDesc>& indices = {});

  /// Empty if options.indices is kNone.
  std::optional<TensorDesc> indices() const;

  /// `indices` is null if the plan has none.
  void run(const void* x, void* out, void* indices, const RunContext& context) const;
};

/// The gradient from the indices of a forward pass with the same options, which must be kPlane or
/// kWindow. `grad_input` has the shape of x and is written whole.
class POOLKIT_API MaxPoolBackwardPlan : public Plan {
 public:
  MaxPoolBackwardPlan() = default;
  MaxPoolBackwardPlan(const TensorDesc& grad_output, const TensorDesc& indices,
                      const TensorDesc& grad_input, const MaxPoolOptions& options);
  Status init(const TensorDesc& grad_output, const TensorDesc& indices,
              const TensorDesc& grad_input, const MaxPoolOptions& options);

  void run(const void* grad_output, const void* indices, void* grad_input,
           const RunContext& context) const;
};

/// The gradient of 3-D max pooling from its input: it finds the maxima again and needs no indices.
class POOLKIT_API MaxPool3dGradPlan : public Plan {
 public:
  using Plan::Plan;
  MaxPool3dGradPlan() = default;
  MaxPool3dGradPlan(const TensorDesc& x, const TensorDesc& grad_output,
                    const MaxPoolOptions& options,
                    const std::optional<TensorDesc>& grad_input = {});
  Status init(const TensorDesc& x, const TensorDesc& grad_output, const MaxPoolOptions& options,
              const std::optional<TensorDesc>& grad_input = {});

  void run(const void* x, const void* grad_output, void* grad_input,
           const RunContext& context) const;
};

// One-call forms, for host tensors, on the default executor.

/// The values alone; the next form also gives indices.
POOLKIT_API Tensor max_pool(const ConstTensorView& x, const MaxPoolOptions& options);
POOLKIT_API void max_pool(const ConstTensorView& x, const MaxPoolOptions& options,
                          const TensorView& out, const std::optional<TensorView>& indices = {});
POOLKIT_API void max_pool_backward(const ConstTensorView& grad_output,
                                   const ConstTensorView& indices, const MaxPoolOptions& options,
                                   const TensorView& grad_input);
POOLKIT_API void max_pool3d_grad(const ConstTensorView& x, const ConstTensorView& grad_output,
                                 const MaxPoolOptions& options, const TensorView& grad_input);

}  // namespace poolkit
