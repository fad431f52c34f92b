// Puts maxima back where they came from, among zeros. docs/operators.md has the rules.
//
// The input is [N, C, spatial...] or [C, spatial...], of the types of max_pool.h. `indices` has its
// shape, is int64 or int32, and counts within a plane of the result. That keeps the input's layout
// unless `out` says otherwise.
#pragma once

#include <optional>

#include "poolkit/plan.h"

namespace poolkit {

/// The first three are those of the pooling, and only give the default output size.
struct MaxUnpoolOptions {
  Dims kernel_size{};  ///< One entry per spatial axis.
  Dims stride{};       ///< kernel_size by default.
  Dims padding{};      ///< 0 by default.
  /// The spatial sizes, or the whole shape. By default, (in - 1) * stride + kernel - 2 * padding.
  Dims output_size{};
  Implementation implementation = Implementation::kTuned;
};

class POOLKIT_API MaxUnpoolPlan : public Plan {
 public:
  MaxUnpoolPlan() = default;
  MaxUnpoolPlan(const TensorDesc& x, const TensorDesc& indices, const MaxUnpoolOptions& options,
                const std::optional<TensorDesc>& out = {});
  Status init(const TensorDesc& x, const TensorDesc& indices, const MaxUnpoolOptions& options,
              const std::optional<TensorDesc>& out = {});

  void run(const void* x, const void* indices, void* out, const RunContext& context) const;
};

/// `grad_input` has the shape of `indices`, and by default their layout.
class POOLKIT_API MaxUnpoolBackwardPlan : public Plan {
 public:
  MaxUnpoolBackwardPlan() = default;
  MaxUnpoolBackwardPlan(const TensorDesc& grad_output, const TensorDesc& indices,
                        const MaxUnpoolOptions& options,
                        const std::optional<TensorDesc>& grad_input = {});
  Status init(const TensorDesc& grad_output, const TensorDesc& indices,
              const MaxUnpoolOptions& options, const std::optional<TensorDesc>& grad_input = {});

  void run(const void* grad_output, const void* indices, void* grad_input,
           const RunContext& context) const;
};

// One-call forms, for host tensors, on the default executor.

POOLKIT_API Tensor max_unpool(const ConstTensorView& x, const ConstTensorView& indices,
                              const MaxUnpoolOptions& options);
POOLKIT_API void max_unpool(const ConstTensorView& x, const ConstTensorView& indices,
                            const MaxUnpoolOptions& options, const TensorView& out);
POOLKIT_API void max_unpool_backward(const ConstTensorView& grad_output,
                                     const ConstTensorView& indices,
                                     const MaxUnpoolOptions& options, const TensorView& grad_input);

}  // namespace poolkit
