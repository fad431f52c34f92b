// Validates the options of a window operator against an input, and turns them into Windows.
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

inline WindowNames gradient_names(const char* op) {
  return {.op = op, .x = "grad_input", .pooled = "grad_output"};
}

/// The fields that the public options of such operators have in common.
struct WindowOptions {
  Dims kernel_size, stride, pad_before, pad_after;
  Padding padding = Padding::kExplicit;
  Dims dilation;
  bool ceil_mode = false;
};

template <class Options>
WindowOptions window_options(const Options& options) {
  return {options.kernel_size, options.stride,   options.pad_before, options.pad_after,
          options.padding,     options.dilation, options.ceil_mode};
}

void check_window_options(const WindowNames& names, const WindowOptions& options);
/// That x is planes of as many axes as the option `name` has entries.
void check_planes(const WindowNames& names, const TensorDesc& x, std::string_view name,
                  const Dims& entries);

/// Spatial axis `i`, of `extent` cells.
WindowAxis plan_axis(int64_t extent, const WindowOptions& options, int i);
/// Makes both checks.
Windows plan_windows(const WindowNames& names, const TensorDesc& x, const WindowOptions& options);

struct Planes {
  int64_t batch, channels;
  Point extent;
};
Planes planes_of(const TensorDesc& x, int spatial_rank);

/// A dense tensor in the layout of x, with planes of another extent.
TensorDesc resized(const TensorDesc& x, Point extent, int spatial_rank);

inline TensorDesc pooled_desc(const TensorDesc& x, const Windows& windows, int spatial_rank) {
  return resized(x, {windows.d.out, windows.h.out, windows.w.out}, spatial_rank);
}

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
