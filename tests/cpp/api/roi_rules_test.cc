// The rules and limits of the native ROI operators.
#include <vector>

#include "api/breach.h"

namespace poolkit::test {
namespace {

using enum DType;

// Two boxes on two images of 3 x 8 x 8, in 2 x 2 bins.
struct TwoBoxes {
  TestTensor rows{kFloat32, {2, 5}, {0, 0, 0, 4, 4, 1, 2, 2, 6, 6}};
  ConstTensorView boxes = rows;

  void set_last_row(const std::vector<double>& row) const {
    rows.assign({0, 0, 0, 4, 4, row[0], row[1], row[2], row[3], row[4]});
  }
};

struct Forward : TwoBoxes {
  TestTensor map = ramp({2, 3, 8, 8});
  TestTensor result{describe(kFloat32, {2, 3, 2, 2})};
  ConstTensorView x = map;
  TensorView out = result;
};

struct Backward : TwoBoxes {
  TestTensor gradient = ramp({2, 3, 2, 2});
  TestTensor result{describe(kFloat32, {2, 3, 8, 8})};
  ConstTensorView grad_output = gradient;
  TensorView grad_input = result;
};

struct Align : Forward {
  RoiAlignOptions options{.output_size = {2, 2}};
  void run() const { roi_align(x, boxes, options, out); }
};

struct Pool : Forward {
  RoiPoolOptions options{.output_size = {2, 2}, .return_indices = true};
  TestTensor places{describe(kInt64, {2, 3, 2, 2})};
  std::optional<TensorView> indices = places;
  void run() const { roi_pool(x, boxes, options, out, indices); }
};

struct AlignBackward : Backward {
  RoiAlignOptions options{.output_size = {2, 2}};
  void run() const { roi_align_backward(grad_output, boxes, options, grad_input); }
};

struct PoolBackward : Backward {
  RoiPoolOptions options{.output_size = {2, 2}};
  TestTensor places = ramp({2, 3, 2, 2}, kInt64);
  ConstTensorView indices = places;
  void run() const { roi_pool_backward(grad_output, boxes, indices, options, grad_input); }
};

struct Pyramid : Forward {
  TestTensor coarse = ramp({2, 3, 4, 4});
  std::vector<ConstTensorView> features{x, coarse};
  TestTensor chosen{kInt32, {2}, {1, 0}};
  std::optional<ConstTensorView> levels;
  MultilevelRoiAlignOptions options{.output_size = {2, 2}, .spatial_scales = {1, 0.5}};
  void run() const { multilevel_roi_align(features, boxes, levels, options, out); }
};

struct PyramidBackward : Backward {
  TestTensor coarse{describe(kFloat32, {2, 3, 4, 4})};
  std::vector<TensorView> grad_features{grad_input, coarse};
  MultilevelRoiAlignOptions options{.output_size = {2, 2}, .spatial_scales = {1, 0.5}};
  void run() const {
    multilevel_roi_align_backward(grad_output, boxes, {}, options, grad_features);
  }
};

template <class Call>
void expect_box_rules() {
  expect_refusals<Call>({
      {BREACH(reshape(call.boxes, {2, 4})), "boxes has shape [2, 4], but must be [K, 5]"},
      {BREACH(reshape(call.boxes, {5})), "boxes has shape [5], but must be [K, 5]"},
      {BREACH(call.boxes.desc.dtype = kInt32), "boxes has type int32, but must be f", kType},
      {BREACH(call.boxes.desc.device = Device::kCuda), "boxes is on cuda, but must", kType},
      {BREACH(call.boxes.data = nullptr), "boxes is null, but must point to"},
      {BREACH(call.set_last_row({2, 0, 0, 1, 1})),
       "boxes row 1 has batch index 2, but it must be in [0, 2)"},
      {BREACH(call.set_last_row({-1, 0, 0, 1, 1})), "boxes row 1 has batch index -1,"},
      {BREACH(call.set_last_row({kNan, 0, 0, 1, 1})), "boxes row 1 has batch index nan,"},
      {BREACH(call.set_last_row({0, 0, kNan, 1, 1})),
       "boxes row 1 has coordinates (0, nan, 1, 1), but they must be finite"},
      {BREACH(call.set_last_row({0, -kInfinity, 0, 1, 1})), "row 1 has coordinates (-inf,"},
      {BREACH(call.set_last_row({0, 0, 0, 1, 4e7})), "once scaled, within 16777216 of zero"},
      {BREACH(call.options.output_size.height = 0),
       "output_size[0] is 0, but must be from 1 to 16384"},
      {BREACH(call.options.output_size.width = kMaxOutputSize + 1),
       "output_size[1] is 16385, but must be from 1 to 16384"},
  });
}

TEST(RoiRules, Boxes) {
  expect_box_rules<Align>();
  expect_box_rules<AlignBackward>();
  expect_box_rules<Pool>();
  expect_box_rules<PoolBackward>();
  expect_box_rules<Pyramid>();
  expect_box_rules<PyramidBackward>();
}

template <class Call>
void expect_forward_rules() {
  expect_refusals<Call>({
      {BREACH(reshape(call.x, {3, 8, 8})), "x has shape [3, 8, 8], but must have 4 axes"},
      {BREACH(reshape(call.x, {2, 3, 0, 8})),
       "x has shape [2, 3, 0, 8], but must have H and W from 1 to 16777216"},
      {BREACH(reshape(call.x, {2, 3, 8, kMaxCoordinate + 1})), "16777217], but must have H"},
      {BREACH(reshape(call.x, {0, 3, 8, 8})), "batch index 0, but it must be in [0, 0)"},
      {BREACH(call.x.desc.dtype = kInt8), "x has type int8, but must be float32, float16, bfloat16",
       kType},
      {BREACH(call.options.spatial_scale = 0), "spatial_scale is 0, but must be positive"},
      {BREACH(call.options.spatial_scale = -1), "spatial_scale is -1, but must be positive"},
      {BREACH(call.options.spatial_scale = kNan), "spatial_scale is nan, but must be"},
      {BREACH(call.options.spatial_scale = 1e39), "is 1e+39, but must be positive and finite"},
      {BREACH(call.options.spatial_scale = 1e7), "boxes row 0 has coordinates (0, 0, 4, 4)"},
      {BREACH(reshape(call.out, {2, 3, 2, 1})),
       "out has shape [2, 3, 2, 1], but must have shape [2, 3, 2, 2]"},
      {BREACH(call.out.desc.dtype = kFloat16), "out has type float16, but must be float32", kType},
      {BREACH(call.x.data = call.out.data), "out overlaps x, but must be separate memory"},
      {BREACH(call.boxes.data = call.out.data), "out overlaps boxes"},
  });
}

TEST(RoiRules, OnlyRoiAlignTakesBytes) {
  const TestTensor image(describe(kUInt8, {1, 1, 4, 4}));
  const TestTensor box(kFloat32, {1, 5}, {0, 0, 0, 3, 3});
  const TestTensor halves(describe(kFloat16, {1, 1, 2, 2}));
  const TestTensor bytes(describe(kUInt8, {1, 1, 2, 2}));
  EXPECT_EQ(roi_align(image, box, {{2, 2}}).desc().dtype, kFloat32);
  EXPECT_TRUE(refuses(
      [&] {
        roi_align(image, box, {{2, 2}}, halves);
      },
      {"out has type float16"}, kType));
  EXPECT_TRUE(refuses(
      [&] {
        roi_align_backward(bytes, box, {{2, 2}}, image);
      },
      {"grad_input has type uint8"}, kType));
  EXPECT_TRUE(refuses([&] { roi_pool(image, box, {{2, 2}}, bytes); }, {"x has type uint8"}, kType));
}

TEST(RoiRules, RoiAlign) {
  expect_forward_rules<Align>();
  expect_refusals<Align>({{BREACH(call.options.sampling_ratio = kMaxSamplingRatio + 1),
                           "roi_align: sampling_ratio is 257, but must be at most 256"}});
}

TEST(RoiRules, RoiPool) {
  expect_forward_rules<Pool>();
  expect_refusals<Pool>({
      {BREACH(call.options.spatial_scale.width = 0), "roi_pool: spatial_scale is 0, but"},
      {BREACH(call.options.return_indices = false),
       "return_indices is false, but must be true when indices are given"},
      {BREACH(call.indices.reset()), "indices is null"},
      {BREACH(reshape(*call.indices, {2, 3, 4})), "indices has shape [2, 3, 4], but must"},
      {BREACH(call.indices->desc.dtype = kUInt8),
       "indices has type uint8, but must be int64 or int32", kType},
      {[](auto& call) {
         reshape(call.x, {2, 3, 1 << 16, 1 << 15});
         call.indices->desc.dtype = kInt32;
       },
       "indices has type int32, but must be int64", kType},
      {BREACH(call.indices->data = call.out.data), "indices overlaps out"},
  });
}

template <class Call>
void expect_backward_rules() {
  expect_refusals<Call>({
      {BREACH(reshape(call.grad_output, {1, 3, 2, 2})),
       "grad_output has shape [1, 3, 2, 2], but must have shape [2, 3, 2, 2]"},
      {BREACH(call.grad_output.desc.dtype = kBFloat16),
       "grad_output has type bfloat16, but must be float32", kType},
      {BREACH(reshape(call.grad_input, {6, 8, 8})), "grad_input has shape [6, 8, 8], but"},
      {BREACH(call.grad_output.data = call.grad_input.data), "grad_input overlaps grad_output"},
  });
}

TEST(RoiRules, Gradients) {
  expect_backward_rules<AlignBackward>();
  expect_refusals<AlignBackward>({{BREACH(call.options.mode = RoiAlignMode::kMax),
                                   "mode is a maximum, but must be the average"}});
  expect_backward_rules<PoolBackward>();
  expect_refusals<PoolBackward>({
      {BREACH(static_cast<int64_t*>(call.places.data())[23] = 64),
       "indices[1, 2, 1, 1] is 64, but must be from -1 to 63"},
      {BREACH(static_cast<int64_t*>(call.places.data())[0] = -2), "[0, 0, 0, 0] is -2, but"},
      {BREACH(call.indices.desc.dtype = kFloat64), "indices has type float64, but", kType},
  });
}

TEST(RoiRules, Pyramid) {
  expect_refusals<Pyramid>({
      {BREACH(call.features.clear()), "number of feature maps is 0, but must be from 1 to 8"},
      {BREACH(call.features.resize(9, call.x)), "number of feature maps is 9, but must be"},
      {BREACH(call.options.spatial_scales.pop_back()),
       "the length of spatial_scales is 1, but must be the number of feature maps, 2"},
      {BREACH(call.options.spatial_scales[1] = 0), "spatial_scales[1] is 0, but must be pos"},
      {BREACH(call.options.spatial_scales[1] = 1),
       "spatial_scales[1] is 1, but must be below the scale before it"},
      {BREACH(reshape(call.features[1], {2, 2, 4, 4})),
       "features[1] has shape [2, 2, 4, 4], but must start with [2, 3]"},
      {BREACH(call.features[1].desc.dtype = kFloat16),
       "features[1] has type float16, but must be float32", kType},
      {BREACH(call.features[1].data = nullptr), "features[1] is null"},
      {BREACH(call.options.canonical_size = 0), "canonical_size is 0, but must be positive"},
      {BREACH(call.options.canonical_level = 65), "canonical_level is 65, but must be from"},
      {BREACH(call.options.sampling_ratio = INT64_MAX), "sampling_ratio is 92233720368547"},
      {BREACH(call.levels = call.rows), "levels has type float32, but must be int64 or", kType},
      {BREACH(reshape(call.levels.emplace(call.chosen), {1})),
       "levels has shape [1], but must have shape [2]"},
      {[](auto& call) {
         call.chosen.assign({0, 2});
         call.levels = call.chosen;
       },
       "levels[1] is 2, but must be in [0, 2)"},
  });
  expect_refusals<PyramidBackward>({{BREACH(call.grad_features[1].data = call.result.data()),
                                     "grad_features[1] overlaps grad_features[0]"}});
}

TEST(RoiRules, TheLimitsThemselvesAreLegal) {
  const TensorDesc map = describe(kFloat32, {1, 1, kMaxCoordinate, kMaxCoordinate});
  const RoiAlignPlan plan(
      map, describe(kFloat32, {1, 5}),
      {.output_size = {kMaxOutputSize, kMaxOutputSize}, .sampling_ratio = kMaxSamplingRatio});
  EXPECT_EQ(plan.output().shape, (Dims{1, 1, kMaxOutputSize, kMaxOutputSize}));

  // A batch index is truncated toward zero, so this is image 0.
  constexpr double kFar = kMaxCoordinate;
  const TestTensor box(kFloat32, {1, 5}, {-0.9, -kFar, -kFar, kFar, kFar});
  EXPECT_EQ(*roi_pool(ramp({2, 1, 3, 3}), box, {.output_size = {1, 1}}).data<float>(), 9);
}

TEST(JoinBoxes, PutsTheIndexFirstAndWidensHalves) {
  const TestTensor corners(kFloat16, {2, 4}, {1, 2, 3, 4, 5, 6, 7, 8});
  const Tensor boxes = join_boxes(corners.as(describe(kFloat16, {2, 4}, Layout::kScattered)),
                                  TestTensor(kInt32, {2}, {4097, 0}));
  EXPECT_EQ(boxes.desc(), describe(kFloat32, {2, 5}));
  EXPECT_EQ(std::vector(boxes.data<float>(), boxes.data<float>() + 10),
            (std::vector<float>{4097, 1, 2, 3, 4, 0, 5, 6, 7, 8}));
}

TEST(JoinBoxes, Rules) {
  const TestTensor corners = ramp({1, 4});
  EXPECT_TRUE(refuses(
      [] {
        join_boxes(ramp({1, 5}), ramp({1}, kInt64));
      },
      {"corners has shape [1, 5], but must be [K, 4]"}));
  EXPECT_TRUE(refuses([&] { join_boxes(corners, ramp({2}, kInt64)); },
                      {"batch_indices has shape [2], but must have shape [1]"}));
  EXPECT_TRUE(refuses([&] { join_boxes(corners, ramp({1})); }, {"batch_indices has type"}, kType));
  EXPECT_TRUE(refuses([&] { join_boxes(corners, filled({1}, kMaxCoordinate + 1, kInt64)); },
                      {"batch_indices[0] is 16777217, but must be at most 16777216"}));
}

}  // namespace
}  // namespace poolkit::test
