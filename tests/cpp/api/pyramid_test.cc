// Multilevel ROIAlign: which level a box goes to, and that it is plain ROIAlign there.
#include <vector>

#include "support/harness.h"
#include "support/random.h"

namespace poolkit::test {
namespace {

using enum DType;
using Values = std::vector<double>;

const MultilevelRoiAlignOptions kFourLevels{
    .output_size = {1, 1}, .spatial_scales = {0.25, 0.125, 0.0625, 0.03125}, .sampling_ratio = 1};

// The level of each box, read from a pyramid over an image whose level i holds only the number i.
Values levels_of(const Values& widths, double box_height, int64_t image_height,
                 const MultilevelRoiAlignOptions& options = kFourLevels) {
  std::vector<TestTensor> maps;
  maps.reserve(4);
  for (int i = 0; i < 4; ++i) {
    maps.push_back(filled({1, 1, (image_height - 1) / (4 << i) + 1, 160 >> i}, i));
  }
  Values rows;
  for (const double width : widths) rows.insert(rows.end(), {0, 0, 0, width, box_height});
  const TestTensor out(describe(kFloat32, {std::ssize(widths), 1, 1, 1}));
  multilevel_roi_align(std::vector<ConstTensorView>(maps.begin(), maps.end()),
                       TestTensor(kFloat32, {std::ssize(widths), 5}, rows), {}, options, out);
  return out.values();
}

TEST(Pyramid, TheFpnRuleChangesLevelAtEachDoublingOfTheSide) {
  const auto check = [] {
    // With a height of 224, these widths give sides of 112, 224 and 448.
    EXPECT_EQ(levels_of({-8, 0, 55.5, 56, 223.5, 224, 895.5, 896, 1200}, 224, 640),
              (Values{0, 0, 0, 1, 1, 2, 2, 3, 3}));
    MultilevelRoiAlignOptions options = kFourLevels;
    options.canonical_size = 64;
    options.canonical_level = 3;
    EXPECT_EQ(levels_of({63, 64, 256}, 64, 640, options), (Values{0, 1, 2}));
  };
  for_each_target(check, /*with_reference=*/true);
}

TEST(Pyramid, ACallDoesNotDependOnTheOneBefore) {
  const auto check = [] {
    EXPECT_EQ(levels_of({16, 640}, 20, 20), (Values{0, 1}));
    EXPECT_EQ(levels_of({16, 128, 640}, 512, 640), (Values{0, 2, 3}));
  };
  for_each_target(check, /*with_reference=*/true);
}

// Given levels need no order among the scales.
TEST(Pyramid, EachBoxIsPooledAndDifferentiatedAsOnItsLevelAlone) {
  const MultilevelRoiAlignOptions options{
      .output_size = {2, 3}, .spatial_scales = {0.25, 0.5, 0.125}, .aligned = true};
  Random random(3);
  const std::vector<TestTensor> maps{
      random.tensor(describe(kFloat32, {2, 19, 8, 9})),
      random.tensor(describe(kFloat32, {2, 19, 16, 18}, Layout::kChannelsLast)),
      random.tensor(describe(kFloat32, {2, 19, 4, 5}))};
  const TestTensor boxes(kFloat32, {2, 5}, {1, 3, 2, 30, 21, 0, 9, 5, 17, 33});
  const TestTensor levels(kInt64, {2}, {1, 0});
  const auto row = [](const TestTensor& tensor, int64_t k) {
    TensorView view = tensor;
    view.data = static_cast<float*>(view.data) + k * view.desc.strides[0];
    view.desc.shape[0] = 1;
    return view;
  };
  const auto check = [&] {
    const TestTensor out(describe(kFloat32, {2, 19, 2, 3}));
    multilevel_roi_align(std::vector<ConstTensorView>(maps.begin(), maps.end()), boxes, levels,
                         options, out);
    const std::vector<TestTensor> gradients{TestTensor(maps[0].desc()), TestTensor(maps[1].desc()),
                                            TestTensor(maps[2].desc())};
    multilevel_roi_align_backward(out, boxes, levels, options,
                                  std::vector<TensorView>(gradients.begin(), gradients.end()));
    const TestTensor expected(out.desc());
    for (const int k : {0, 1}) {
      const int level = 1 - k;
      const RoiAlignOptions single{.output_size = options.output_size,
                                   .spatial_scale = options.spatial_scales[level],
                                   .aligned = true};
      roi_align(maps[level], row(boxes, k), single, row(expected, k));
      const TestTensor gradient(maps[level].desc());
      roi_align_backward(row(out, k), row(boxes, k), single, gradient);
      EXPECT_TRUE(same_values(gradients[level], gradient));
    }
    EXPECT_TRUE(same_values(out, expected));
    EXPECT_TRUE(same_values(gradients[2], filled(maps[2].desc().shape, 0)));
  };
  for_each_target(check, /*with_reference=*/true);
}

TEST(Pyramid, ARunNeedsAnAddressForEachLevel) {
  const TestTensor map = ramp({1, 1, 4, 4});
  const TestTensor boxes = filled({1, 5}, 0);
  const MultilevelRoiAlignPlan plan(std::vector(4, map.desc()), boxes.desc(), {}, kFourLevels);
  const TestTensor out(plan.output());
  const std::vector<const void*> too_many(9, map.data());
  EXPECT_TRUE(refuses([&] { plan.run(too_many, boxes.data(), {}, out.data(), Workspace(plan)); },
                      {"the number of feature maps is 9, but must be 4 as planned"}));
  EXPECT_TRUE(out.is_untouched());
}

}  // namespace
}  // namespace poolkit::test
