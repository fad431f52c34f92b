// Average pooling over one to three spatial axes, and its gradient. docs/operators.md has the
// rules.
//
// The input is [N, C, spatial...] or [C, spatial...], of a floating type. The result keeps the
// input's layout unless `out` says otherwise.
#pragma once

#include <cstdint>
#include <optional>

#include "poolkit/plan.h"
#include "poolkit/window.h"

namespace poolkit {

/// The windows are those of MaxPoolOptions.
struct AvgPoolOptions {
  Dims kernel_size{};
  Dims stride{};
  Dims pad_before{};
  Dims pad_after{};
  Padding padding = Padding::kExplicit;
  Dims dilation{};
  bool ceil_mode = false;
  /// Whether the divisor counts taps in the padding. It never counts ceil_mode's overhang.
  bool count_include_pad = true;
  /// Replaces every divisor. Not 0.
  std::optional<int64_t> divisor_override{};
  Implementation implementation = Implementation::kTuned;
};

class POOLKIT_API AvgPoolPlan : public Plan {
 public:
  AvgPoolPlan() = default;
  AvgPoolPlan(const TensorDesc& x, const AvgPoolOptions& options,
              const std::optional<TensorDesc>& out = {});
  Status init(const TensorDesc& x, const AvgPoolOptions& options,
              const std::optional<TensorDesc>& out = {});

  void run(const void* x, void* out, const RunContext& context) const;
};

/// `grad_input` has the shape of x and is written whole.
class POOLKIT_API AvgPoolBackwardPlan : public Plan {
 public:
  AvgPoolBackwardPlan() = default;
  AvgPoolBackwardPlan(const TensorDesc& grad_output, const TensorDesc& grad_input,
                      const AvgPoolOptions& options);
  Status init(const TensorDesc& grad_output, const TensorDesc& grad_input,
              const AvgPoolOptions& options);

  void run(const void* grad_output, void* grad_input, const RunContext& context) const;
};

// One-call forms, for host tensors, on the default executor.

POOLKIT_API Tensor avg_pool(const ConstTensorView& x, const AvgPoolOptions& options);
POOLKIT_API void avg_pool(const ConstTensorView& x, const AvgPoolOptions& options,
                          const TensorView& out);
POOLKIT_API void avg_pool_backward(const ConstTensorView& grad_output,
                                   const AvgPoolOptions& options, const TensorView& grad_input);

}  // namespace poolkit
