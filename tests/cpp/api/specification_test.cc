// The entry points that follow the CANN specifications: each constraint, and each rule of theirs
// that differs from the native operator's.
#include <vector>

#include "api/breach.h"

namespace poolkit::test {
namespace {

using enum DType;
using Values = std::vector<double>;

struct OneBox {
  TestTensor map = ramp({1, 1, 4, 8});
  TestTensor rows{kFloat32, {1, 5}, {0, 0, 0, 6, 2}};
  TestTensor result{describe(kFloat32, {1, 1, 1, 2})};
  ConstTensorView x = map;
  ConstTensorView boxes = rows;
  TensorView y = result;
};

struct RoiPooling : OneBox {
  std::optional<TensorDesc> roi_actual_num = describe(kInt32, {1});
  cann::RoiPoolingAttributes attributes{
      .pooled_h = 1, .pooled_w = 2, .spatial_scale_h = 1, .spatial_scale_w = 0.5};

  void run() const {
    const auto plan =
        cann::plan_roi_pooling(x.desc, boxes.desc, roi_actual_num, attributes, y.desc);
    plan.run(x.data, boxes.data, y.data, nullptr, Workspace(plan));
  }
};

TEST(RoiPoolingSpecification, Constraints) {
  expect_refusals<RoiPooling>({
      {BREACH(reshape(call.x, {1, 4, 8})), "ROIPooling: x has shape [1, 4, 8], but must have 4"},
      {BREACH(reshape(call.boxes, {1, 1, 5})), "rois has shape [1, 1, 5], but must be [K, 5]"},
      {BREACH(reshape(call.boxes, {1, 4})), "rois has shape [1, 4], but must be [K, 5]"},
      {BREACH(call.x.desc.dtype = kBFloat16), "x has type bfloat16, but must be float32 or float16",
       kType},
      {BREACH(call.x.desc.dtype = kFloat16), "rois has type float32, but must be float16 as x is",
       kType},
      {BREACH(call.roi_actual_num->dtype = kInt64),
       "roi_actual_num has type int64, but must be int32", kType},
      {BREACH(call.attributes.pooled_h = 0), "pooled_h is 0, but must be from 1"},
      {BREACH(call.attributes.pooled_w = -1), "pooled_w is -1, but must be from 1"},
      {BREACH(call.attributes.spatial_scale_h = 0), "spatial_scale_h is 0, but must be posi"},
      {BREACH(call.attributes.spatial_scale_w = -2), "spatial_scale_w is -2, but must be pos"},
      {BREACH(reshape(call.y, {1, 1, 2, 1})),
       "y has shape [1, 1, 2, 1], but must have shape [1, 1, 1, 2]"},
      {BREACH(call.y.desc.dtype = kFloat16), "y has type float16, but must be float32", kType},
      {BREACH(call.rows.assign({1, 0, 0, 1, 1})), "rois row 0 has batch index 1"},
  });
}

TEST(RoiPoolingSpecification, ScalesEachAxisAndHandlesMalformedAndEmptyBins) {
  const RoiPooling call;
  const auto pooled = [&](const Values& row) {
    call.rows.assign(row);
    call.run();
    return call.result.values();
  };
  EXPECT_EQ(pooled({0, 0, 0, 6, 2}), (Values{18, 20}));    // Rows 0 to 2, columns 0 to 3.
  EXPECT_EQ(pooled({0, 6, 2, 0, 0}), (Values{20, 20}));    // Malformed: the one cell [2, 3].
  EXPECT_EQ(pooled({0, 12, 0, 18, 0}), (Values{8, 0}));    // The second bin is off the map.
  EXPECT_EQ(pooled({0, -5, -0.5, 0, 0}), (Values{0, 1}));  // -2.5 rounds to -3.
}

struct RoiAlign : OneBox {
  cann::RoiAlignAttributes attributes{.output_height = 1, .output_width = 2, .spatial_scale = 1};

  void run() const {
    const auto plan = cann::plan_roi_align(x.desc, boxes.desc, attributes, y.desc);
    plan.run(x.data, boxes.data, y.data, Workspace(plan));
  }
};

TEST(RoiAlignSpecification, Constraints) {
  expect_refusals<RoiAlign>({
      {BREACH(reshape(call.x, {4, 8})), "ROIAlign: x has shape [4, 8], but must have 4 axes"},
      {BREACH(reshape(call.boxes, {1, 4})), "boxes has shape [1, 4], but must be [K, 5]"},
      {BREACH(call.x.desc.dtype = kFloat64),
       "x has type float64, but must be float32, float16 or bfloat16", kType},
      {BREACH(call.x.desc.dtype = kBFloat16),
       "boxes has type float32, but must be bfloat16 as x is", kType},
      {BREACH(call.attributes.output_height = 0), "outputHeight is 0, but must be from 1"},
      {BREACH(call.attributes.output_width = -7), "outputWidth is -7, but must be from 1"},
      {BREACH(call.attributes.spatial_scale = 0), "spatial_scale is 0, but must be positive"},
      {BREACH(reshape(call.y, {1, 2})), "y has shape [1, 2], but must have shape [1, 1, 1, 2]"},
  });
}

// On a ramp, a bin's mean is the value at its centre: 1 + 8 * row + column.
TEST(RoiAlignSpecification, PassesItsAttributesOn) {
  RoiAlign call;
  for (const int64_t ratio : {-1, 0, 2}) {
    call.attributes.sampling_ratio = ratio;
    call.run();
    EXPECT_EQ(call.result.values(), (Values{10.5, 13.5}));
  }
  call.attributes.aligned = true;
  call.run();
  EXPECT_EQ(call.result.values(), (Values{6, 9}));
}

struct MaxPool {
  TestTensor input = ramp({1, 3, 4});
  TestTensor result{describe(kFloat32, {1, 2, 3})};
  ConstTensorView self = input;
  TensorView out = result;
  cann::MaxPoolAttributes attributes{.kernel_shape = {2}};

  void run() const {
    const auto plan = cann::plan_max_pool(self.desc, attributes, out.desc);
    plan.run(self.data, out.data, nullptr, Workspace(plan));
  }
};

TEST(MaxPoolSpecification, Constraints) {
  expect_refusals<MaxPool>({
      {BREACH(reshape(call.self, {3, 4})),
       "aclnnMaxPool: self has shape [3, 4], but must have 3 or 4 axes"},
      {BREACH(reshape(call.self, {1, 1, 1, 3, 4})), "self has shape [1, 1, 1, 3, 4], but"},
      {BREACH(call.self.desc.dtype = kBFloat16),
       "self has type bfloat16, but must be float32 or float16", kType},
      {BREACH(call.attributes.kernel_shape = {}), "length of kernelShape is 0, but must be 1"},
      {BREACH(call.attributes.kernel_shape = {2, 2, 2}), "length of kernelShape is 3, but"},
      {BREACH(call.attributes.kernel_shape = {2, 0}), "kernelShape is [2, 0], but must have"},
      {BREACH(call.attributes.kernel_shape = {4}), "kernelShape is [4, 4], but must fit"},
      {BREACH(call.attributes.strides = {1, 1, 1}), "strides is 3, but must be 0, 1 or 2"},
      {BREACH(call.attributes.strides = {1, 0}), "strides is [1, 0], but must have entries"},
      {BREACH(call.attributes.auto_pad = 1), "autoPad is 1, but must be 0"},
      {BREACH(call.attributes.pads = {0, 0, 0}), "pads is 3, but must be 0, 1, 2 or 4"},
      {BREACH(call.attributes.pads = {0, -1}), "pads is [0, -1], but must have entries from"},
      {BREACH(call.attributes.pads = {2}), "pads is [2], but must sum along each axis to at"},
      {BREACH(call.attributes.pads = {0, 1, 0, 2}), "pads is [0, 1, 0, 2], but must sum"},
      {BREACH(call.attributes.dilations = {1, 1, 1}), "dilations is 3, but must be 0, 1, 2"},
      {BREACH(call.attributes.dilations = {1, 2}), "dilations is [1, 2], but must be all 1"},
      {BREACH(call.out.desc.dtype = kFloat16), "out has type float16, but must be", kType},
      {BREACH(reshape(call.out, {1, 1, 2, 3})),
       "out has shape [1, 1, 2, 3], but must have shape [1, 2, 3]"},
  });
}

Values pooled_ramp(const cann::MaxPoolAttributes& attributes) {
  const TestTensor self = ramp({1, 3, 4});
  const auto plan = cann::plan_max_pool(self.desc(), attributes);
  const TestTensor out(plan.output());
  plan.run(self.data(), out.data(), nullptr, Workspace(plan));
  return out.values();
}

TEST(MaxPoolSpecification, DefaultStrideOrderOfPadsAndCeilMode) {
  EXPECT_EQ(pooled_ramp({.kernel_shape = {2}, .dilations = {1, 1, 1, 1}}),
            (Values{6, 7, 8, 10, 11, 12}));
  EXPECT_EQ(pooled_ramp({.kernel_shape = {2}, .strides = {2}, .pads = {1, 0}}),
            (Values{2, 4, 10, 12}));
  EXPECT_EQ(pooled_ramp({.kernel_shape = {2}, .strides = {2}, .pads = {0, 1, 1, 0}}),
            (Values{5, 7, 9, 11}));
  EXPECT_EQ(pooled_ramp({.kernel_shape = {2, 3}, .strides = {2}, .ceil_mode = -5}),
            (Values{7, 8, 11, 12}));
}

struct Grad {
  TestTensor input = ramp({1, 1, 2, 2, 4});
  TestTensor gradient{kFloat32, {1, 1, 1, 1, 2}, {10, 20}};
  TestTensor result{input.desc()};
  ConstTensorView orig_x = input;
  ConstTensorView orig_y = gradient;
  ConstTensorView grads = gradient;
  TensorView y = result;
  cann::MaxPool3dGradAttributes attributes{.ksize = {1, 1, 2, 2, 2}, .strides = {1, 1, 2, 2, 2}};

  void calculate(const std::vector<int64_t>& pads) {
    attributes.padding = "CALCULATED";
    attributes.pads = pads;
  }
  void run() const {
    const auto plan =
        cann::plan_max_pool3d_grad(orig_x.desc, orig_y.desc, grads.desc, attributes, y.desc);
    plan.run(orig_x.data, grads.data, y.data, Workspace(plan));
  }
};

TEST(MaxPool3dGradSpecification, Constraints) {
  expect_refusals<Grad>({
      {BREACH(reshape(call.orig_x, {1, 2, 2, 4})),
       "MaxPool3DGrad: orig_x has shape [1, 2, 2, 4], but must have 5 axes, NCDHW"},
      {BREACH(call.orig_x.desc.dtype = kFloat64), "orig_x has type float64, but must", kType},
      {BREACH(call.orig_y.desc.dtype = kInt32), "orig_y has type int32, but must be", kType},
      {BREACH(call.grads.desc.dtype = kFloat16), "grads has type float16, but must", kType},
      {BREACH(call.y.desc.dtype = kFloat16), "y has type float16, but must be", kType},
      {BREACH(reshape(call.orig_y, {1, 1, 1, 2, 1})),
       "orig_y has shape [1, 1, 1, 2, 1], but must have the shape of grads"},
      {BREACH(call.attributes.strides[4] = 1),
       "grads has shape [1, 1, 1, 1, 2], but must have the forward result's shape, [1, 1, 1, 1, "
       "4]"},
      {BREACH(reshape(call.y, {1, 1, 2, 4, 2})), "y has shape [1, 1, 2, 4, 2], but must have"},
      {BREACH(call.attributes.ksize = {2, 2, 2}), "length of ksize is 3, but must be 5"},
      {BREACH(call.attributes.ksize[0] = 2), "ksize is [2, 1, 2, 2, 2], but must have 1 for N"},
      {BREACH(call.attributes.ksize[1] = 2), "ksize is [1, 2, 2, 2, 2], but must have 1 for N"},
      {BREACH(call.attributes.ksize[3] = 0), "ksize is [2, 0, 2], but must have entries from"},
      {BREACH(call.attributes.strides.push_back(1)), "length of strides is 6, but must be 5"},
      {BREACH(call.attributes.strides[1] = 2), "strides is [1, 2, 2, 2, 2], but must have 1"},
      {BREACH(call.attributes.strides[2] = -1), "strides is [-1, 2, 2], but must have entr"},
      {BREACH(call.attributes.data_format = "NDHWC"), "ksize is [1, 1, 2, 2, 2], but must"},
      {BREACH(call.attributes.data_format = "NCHW"),
       "data_format is \"NCHW\", but must be NCDHW or NDHWC"},
      {BREACH(call.attributes.padding = "same"),
       "padding is \"same\", but must be SAME, VALID or CALCULATED"},
      {BREACH(call.calculate({0, 0, 0})), "the length of pads is 3, but must be 6"},
      {BREACH(call.calculate({0, 0, 0, -1, 0, 0})), "pads[3] is -1, but must be from 0"},
      {BREACH(call.calculate({0, 0, 0, 0, 2, 0})),
       "pads[4] is 2, but must be at most half its kernel size, 2"},
  });
}

// The gradient of one row, 1 5 2 3 4, under windows of 2 with stride 2.
Values row_gradient(const char* padding, int64_t front, int64_t back, const Values& grads) {
  const TestTensor x(kFloat32, {1, 1, 1, 5, 1}, {1, 5, 2, 3, 4});
  const TestTensor gradient(kFloat32, {1, 1, 1, std::ssize(grads), 1}, grads);
  const auto plan = cann::plan_max_pool3d_grad(
      x.desc(), gradient.desc(), gradient.desc(),
      {{1, 1, 1, 2, 1}, {1, 1, 1, 2, 1}, padding, {0, 0, 0, 0, front, back}, "NDHWC"});
  const TestTensor y(x.desc());
  plan.run(x.data(), gradient.data(), y.data(), Workspace(plan));
  return y.values();
}

TEST(MaxPool3dGradSpecification, PaddingModes) {
  EXPECT_EQ(row_gradient("SAME", 9, 9, {7, 8, 9}), (Values{0, 7, 0, 8, 9}));
  EXPECT_EQ(row_gradient("VALID", 9, 9, {7, 8}), (Values{0, 7, 0, 8, 0}));
  EXPECT_EQ(row_gradient("CALCULATED", 1, 1, {7, 8, 9}), (Values{7, 8, 0, 0, 9}));
  // With uneven pads, sized by twice the front pad and then by front and back.
  EXPECT_EQ(row_gradient("CALCULATED", 0, 1, {7, 8}), (Values{0, 7, 0, 8, 0}));
  EXPECT_EQ(row_gradient("CALCULATED", 0, 1, {7, 8, 9}), (Values{0, 7, 0, 8, 9}));
}

}  // namespace
}  // namespace poolkit::test
