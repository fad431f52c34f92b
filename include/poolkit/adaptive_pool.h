// Average and max pooling to a given size, and their gradients. docs/operators.md has the rules.
//
// The input is [N, C, spatial...] or [C, spatial...]. Averages take the floating types, and maxima
// those of max_pool.h. The result keeps the input's layout unless `out` says otherwise.
#pragma once

#include <cstdint>
#include <optional>

#include "poolkit/plan.h"

namespace poolkit {

/// An output size that leaves its axis as it is.
inline constexpr int64_t kKeepAxis = INT64_MIN;

struct AdaptivePoolOptions {
  /// One entry for each of one to three spatial axes. All ones is global pooling.
  Dims output_size{};
  /// For maxima. An index counts within its channel's plane.
  bool return_indices = false;
  Implementation implementation = Implementation::kTuned;
};

class POOLKIT_API AdaptiveAvgPoolPlan : public Plan {
 public:
  AdaptiveAvgPoolPlan() = default;
  AdaptiveAvgPoolPlan(const TensorDesc& x, const AdaptivePoolOptions& options,
                      const std::optional<TensorDesc>& out = {});
  Status init(const TensorDesc& x, const AdaptivePoolOptions& options,
              const std::optional<TensorDesc>& out = {});

  void run(const void* x, void* out, const RunContext& context) const;
};

/// `grad_input` has the shape of x and is written whole.
class POOLKIT_API AdaptiveAvgPoolBackwardPlan : public Plan {
 public:
  AdaptiveAvgPoolBackwardPlan() = default;
  AdaptiveAvgPoolBackwardPlan(const TensorDesc& grad_output, const TensorDesc& grad_input,
                              const AdaptivePoolOptions& options);
  Status init(const TensorDesc& grad_output, const TensorDesc& grad_input,
              const AdaptivePoolOptions& options);

  void run(const void* grad_output, void* grad_input, const RunContext& context) const;
};

class POOLKIT_API AdaptiveMaxPoolPlan : public Plan {
 public:
  AdaptiveMaxPoolPlan() = default;
  /// `indices` is int64 in the output's layout by default, and may be int32 if the plane fits.
  AdaptiveMaxPoolPlan(const TensorDesc& x, const AdaptivePoolOptions& options,
                      const std::optional<TensorDesc>& out = {},
                      const std::optional<TensorDesc>& indices = {});
  Status init(const TensorDesc& x, const AdaptivePoolOptions& options,
              const std::optional<TensorDesc>& out = {},
              const std::optional<TensorDesc>& indices = {});

  /// Empty unless options.return_indices is set.
  std::optional<TensorDesc> indices() const;

  /// `indices` is null if the plan has none.
  void run(const void* x, void* out, void* indices, const RunContext& context) const;
};

/// Takes the indices of the forward pass. `grad_input` has the shape of x and is written whole.
class POOLKIT_API AdaptiveMaxPoolBackwardPlan : public Plan {
 public:
  AdaptiveMaxPoolBackwardPlan() = default;
  AdaptiveMaxPoolBackwardPlan(const TensorDesc& grad_output, const TensorDesc& indices,
                              const TensorDesc& grad_input, const AdaptivePoolOptions& options);
  Status init(const TensorDesc& grad_output, const TensorDesc& indices,
              const TensorDesc& grad_input, const AdaptivePoolOptions& options);

  void run(const void* grad_output, const void* indices, void* grad_input,
           const RunContext& context) const;
};

// One-call forms, for host tensors, on the default executor.

POOLKIT_API Tensor adaptive_avg_pool(const ConstTensorView& x, const AdaptivePoolOptions& options);
POOLKIT_API void adaptive_avg_pool(const ConstTensorView& x, const AdaptivePoolOptions& options,
                                   const TensorView& out);
POOLKIT_API void adaptive_avg_pool_backward(const ConstTensorView& grad_output,
                                            const AdaptivePoolOptions& options,
                                            const TensorView& grad_input);

/// The values alone; the next form also gives indices.
POOLKIT_API Tensor adaptive_max_pool(const ConstTensorView& x, const AdaptivePoolOptions& options);
POOLKIT_API void adaptive_max_pool(const ConstTensorView& x, const AdaptivePoolOptions& options,
                                   const TensorView& out,
                                   const std::optional<TensorView>& indices = {});
POOLKIT_API void adaptive_max_pool_backward(const ConstTensorView& grad_output,
                                            const ConstTensorView& indices,
                                            const AdaptivePoolOptions& options,
                                            const TensorView& grad_input);

}  // namespace poolkit
