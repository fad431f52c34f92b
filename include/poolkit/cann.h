// The four operators as the CANN specifications state them: their argument names and exactly their
// constraints. Each function checks those and returns an ordinary plan.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "poolkit/max_pool.h"
#include "poolkit/roi_align.h"
#include "poolkit/roi_pool.h"

namespace poolkit::cann {

struct RoiPoolingAttributes {
  int64_t pooled_h = 0;
  int64_t pooled_w = 0;
  double spatial_scale_h = 0;
  double spatial_scale_w = 0;
};

/// float32 or float16, with `rois` of the same type. `roi_actual_num` must be int32 and is unused.
POOLKIT_API RoiPoolPlan plan_roi_pooling(const TensorDesc& x, const TensorDesc& rois,
                                         const std::optional<TensorDesc>& roi_actual_num,
                                         const RoiPoolingAttributes& attributes,
                                         const std::optional<TensorDesc>& y = {});

struct RoiAlignAttributes {
  int64_t output_height = 0;
  int64_t output_width = 0;
  double spatial_scale = 0;
  int64_t sampling_ratio = -1;
  bool aligned = false;
};

/// float32, float16 or bfloat16, with `boxes` of the same type.
POOLKIT_API RoiAlignPlan plan_roi_align(const TensorDesc& x, const TensorDesc& boxes,
                                        const RoiAlignAttributes& attributes,
                                        const std::optional<TensorDesc>& y = {});

struct MaxPoolAttributes {
  std::vector<int64_t> kernel_shape{};  ///< 1 or 2 entries.
  std::vector<int64_t> strides{};       ///< 0, 1 or 2 entries; none means 1.
  int64_t auto_pad = 0;                 ///< Must be 0.
  std::vector<int64_t> pads{};       ///< 0, 1, 2 or 4 entries; four are top, left, bottom, right.
  std::vector<int64_t> dilations{};  ///< 0, 1, 2 or 4 entries, all 1.
  int64_t ceil_mode = 0;
};

/// aclnnMaxPool: `self` is [C, H, W] or [N, C, H, W], float32 or float16.
POOLKIT_API MaxPoolPlan plan_max_pool(const TensorDesc& self, const MaxPoolAttributes& attributes,
                                      const std::optional<TensorDesc>& out = {});

struct MaxPool3dGradAttributes {
  std::vector<int64_t> ksize{};    ///< 5 entries in the order of data_format, with 1 for N and C.
  std::vector<int64_t> strides{};  ///< Likewise.
  std::string padding = "SAME";    ///< "SAME", "VALID" or "CALCULATED".
  std::vector<int64_t> pads{};     ///< With "CALCULATED": front and back of D, of H and of W.
  std::string data_format = "NCDHW";  ///< "NCDHW" or "NDHWC".
};

/// float32, float16 or bfloat16. The four shapes are in the order of data_format, and `y` is
/// row-major in that order by default; the plan's output() is the same memory in NCDHW order.
/// `orig_y` is checked and never read, so run() takes orig_x, grads and y.
POOLKIT_API MaxPool3dGradPlan plan_max_pool3d_grad(const TensorDesc& orig_x,
                                                   const TensorDesc& orig_y,
                                                   const TensorDesc& grads,
                                                   const MaxPool3dGradAttributes& attributes,
                                                   const std::optional<TensorDesc>& y = {});

}  // namespace poolkit::cann
