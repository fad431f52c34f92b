// Validates the options of max pooling against an input, and turns them into Windows.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "geometry/window.h"
#include "poolkit/max_pool.h"

namespace poolkit::ops {

/// What an entry point calls its operator and its arguments in messages.
struct WindowNames {
  const char* op = "";
  std::string_view x = "x";
  std::string_view pooled = "out";
  std::string_view grad_input = "grad_input";
  std::string_view kernel_size = "kernel_size";
  std::string_view stride = "stride";
  std::string_view padding = "padding";
};

Windows plan_windows(const WindowNames& names, const TensorDesc& x, const MaxPoolOptions& options);

/// The dense result for input x, in its layout.
TensorDesc pooled_desc(const TensorDesc& x, const Windows& windows, int spatial_rank);

/// For the verbose log.
std::string describe(const Windows& windows);
inline constexpr auto describe_windows = [](const auto& problem) {
  return describe(problem.windows);
};

// Two plans under another entry point's names.
MaxPoolPlan plan_max_pool(const WindowNames& names, const TensorDesc& x,
                          const MaxPoolOptions& options, const std::optional<TensorDesc>& out,
                          const std::optional<TensorDesc>& indices);
MaxPool3dGradPlan plan_max_pool3d_grad(const WindowNames& names, const TensorDesc& x,
                                       const TensorDesc& grad_output, const MaxPoolOptions& options,
                                       const std::optional<TensorDesc>& grad_input);

}  // namespace poolkit::ops
