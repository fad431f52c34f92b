// ROIAlign against the reference, through the pyramid's plans: one map is a pyramid of one level.
#include <cmath>
#include <string>

#include "roi_problem.h"

namespace poolkit::test {
namespace {

struct Variation {
  int64_t sampling_ratio = 0;
  bool aligned = false;
  RoiAlignMode mode = RoiAlignMode::kAverage;
  int level_count = 1;
  std::vector<double> levels;  // Empty for the FPN rule.
  // What the GPU alone is given in place of some boxes, which must then give NaN and no gradient.
  std::vector<int64_t> bad_rows;
  std::vector<double> gpu_boxes, gpu_levels;
};

// The boxes, and their levels if there are any.
Tensors box_tensors(const RoiProblem& problem, const std::vector<double>& boxes,
                    const std::vector<double>& levels) {
  Tensors tensors{{problem.box_dtype, {problem.box_count(), 5}, boxes}};
  if (levels.empty()) return tensors;
  tensors.push_back(
      {levels.size() % 2 == 0 ? DType::kInt32 : DType::kInt64, {std::ssize(levels)}, levels});
  return tensors;
}

class CudaRoiAlign : public testing::Test {
 protected:
  // Checks both directions, and returns the forward kernel's name.
  std::string check(const RoiProblem& problem, const Variation& variation = {}) {
    MultilevelRoiAlignOptions options{
        .output_size = problem.output_size,
        .sampling_ratio = variation.sampling_ratio,
        .aligned = variation.aligned,
        .mode = variation.mode,
        .canonical_size = 4 / problem.scale,
        .canonical_level = static_cast<int64_t>(1 - std::log2(problem.scale))};
    Tensors maps;
    Descs gradients;
    for (int level = 0; level < variation.level_count; ++level) {
      Dims shape = problem.shape;
      for (const int axis : {2, 3}) shape[axis] = (shape[axis] >> level) + (level > 0 ? 1 : 0);
      maps.push_back(random_.tensor(problem.desc(shape), problem.contents));
      gradients.push_back(problem.desc(shape));
      options.spatial_scales.push_back(std::ldexp(problem.scale, -level));
    }
    const auto& bad_rows = variation.bad_rows;
    const Tensors legal = box_tensors(problem, problem.boxes, variation.levels);
    const Tensors given =
        bad_rows.empty() ? legal : box_tensors(problem, variation.gpu_boxes, variation.gpu_levels);
    const Hardware gpu = on_gpu(problem.place);

    if (variation.mode == RoiAlignMode::kAverage) {
      const TestTensor gradient =
          random_.tensor(problem.desc(problem.pooled_shape()), problem.contents);
      check_as(roi_align_backward_trial(options, with_rows(gradient, bad_rows, 0), legal, gradients,
                                        kReordering),
               roi_align_backward_trial(options, gradient, given, gradients, kReordering), gpu);
    }
    const TensorDesc out = problem.desc(problem.pooled_shape());
    return check_as(
        roi_align_trial(options, maps, legal, out), roi_align_trial(options, maps, given, out), gpu,
        [&](Tensors& expected) { expected[0] = with_rows(expected[0], bad_rows, NAN); });
  }

  static void check_backward(const RoiProblem& problem, const TestTensor& grad_output) {
    test::check(roi_align_backward_trial({problem.output_size, {problem.scale}}, grad_output,
                                         {problem.box_tensor()}, {problem.desc(problem.shape)},
                                         kReordering),
                on_gpu());
  }

  Random random_{11};
};

TEST_F(CudaRoiAlign, RandomBoxesModesAndPyramids) {
  int tuned = 0;
  for (int i = 0; i < 120 && !HasFailure(); ++i) {
    SCOPED_TRACE(i);
    const RoiProblem problem = RoiProblem::random(random_);
    Variation variation{.sampling_ratio = random_.pick({0, 0, 1, 2, 3}),
                        .aligned = random_.chance(0.5),
                        .mode = i % 4 != 0
                                    ? RoiAlignMode::kAverage
                                    : random_.pick({RoiAlignMode::kMax, RoiAlignMode::kMaxCorner}),
                        .level_count = random_.pick({1, 1, 1, 3, kMaxPyramidLevels})};
    for (int64_t k = 0; k < problem.box_count() && i % 3 == 0; ++k) {
      variation.levels.push_back(
          static_cast<double>(random_.integer(0, variation.level_count - 1)));
    }
    tuned += check(problem, variation) == "cuda/channel_lanes" ? 1 : 0;
  }
  EXPECT_GT(tuned, 60);
  EXPECT_LT(tuned, 105);
}

TEST_F(CudaRoiAlign, MoreBoxesOnATileThanItsListHolds) {
  for (const bool is_sorted : {false, true}) {
    RoiProblem problem{.shape = {2, 4, 5, 9}, .output_size = {1, 2}};
    problem.scatter_boxes(random_, 1300);
    for (int k = 0; k < 1300 && is_sorted; ++k) problem.boxes[5 * k] = k < 700 ? 0 : 1;
    check(problem, {.sampling_ratio = 1});
  }
}

TEST_F(CudaRoiAlign, TilesOfManyChannelsOrManyCells) {
  const std::pair<DType, Dims> maps[] = {{DType::kFloat32, {270, 131, 1, 2}},
                                         {DType::kFloat16, {1, 150, 9, 3}},
                                         {DType::kFloat32, {270, 1, 33, 3}},
                                         {DType::kFloat64, {270, 1, 3, 33}}};
  for (const auto& [dtype, shape] : maps) {
    RoiProblem problem{.dtype = dtype, .shape = shape, .output_size = {shape[1] == 1 ? 16 : 2, 2}};
    problem.scatter_boxes(random_, shape[1] == 131 ? 270 : 20);
    check(problem, {.sampling_ratio = 1});
  }
}

TEST_F(CudaRoiAlign, MoreSamplesThanTheTableHolds) {
  const RoiProblem problem{.shape = {1, 4, 2, 300},
                           .boxes = {0, 0, 0, 256, 1, 0, 0, 0, 257, 1, 0, -1e7, -1e7, 1e7, 1e7},
                           .output_size = {1, 2}};
  check(problem);
  check({.shape = {1, 1, 40, 40}, .boxes = {0, 1, 1, 39, 38}, .output_size = {1, 7}},
        {.sampling_ratio = 37});
}

TEST_F(CudaRoiAlign, OffsetsAre32BitOnlyWhereTheyFit) {
  RoiProblem problem{.dtype = DType::kBFloat16,
                     .shape = {2, 8, 9, 9},
                     .boxes = {1, 0, 0, 5, 7, 0, 2, 1, 8, 8},
                     .output_size = {2, 2}};
  for (const std::string_view far : {"features[0]", "out", "grad_output", "grad_features[0]"}) {
    for (const int64_t stride : {kNearStride, kFarStride}) {
      problem.place = spreading(far, stride);
      const bool is_wide = stride == kFarStride && !far.starts_with("grad");
      EXPECT_EQ(check(problem), is_wide ? "cuda/general" : "cuda/channel_lanes");
    }
  }
}

TEST_F(CudaRoiAlign, ABadBoxOrLevelGivesNanAndNoGradient) {
  for (const int64_t channels : {1, 5}) {
    RoiProblem problem{.shape = {2, channels, 6, 6}, .output_size = {9, 2}};
    problem.scatter_boxes(random_, 20);
    Variation variation{.level_count = 2, .levels = std::vector(20, 1.0), .bad_rows = {0, 19}};
    variation.gpu_levels = variation.levels;
    variation.gpu_levels.front() = -1;
    variation.gpu_levels.back() = 2;
    variation.gpu_boxes = problem.boxes;
    for (const std::vector<double>& box : bad_boxes()) {
      variation.bad_rows.push_back(2 * std::ssize(variation.bad_rows));
      std::copy(box.begin(), box.end(),
                variation.gpu_boxes.begin() + 5 * variation.bad_rows.back());
    }
    check(problem, variation);
  }
}

TEST_F(CudaRoiAlign, NoBoxesGiveAZeroGradient) {
  const RoiProblem problem{.shape = {2, 5, 3, 3}, .output_size = {2, 2}};
  check_backward(problem, TestTensor(problem.desc(problem.pooled_shape())));
}

TEST_F(CudaRoiAlign, EveryBoxOfAnEmptyBatchIsBad) {
  const RoiProblem problem{.shape = {0, 5, 3, 3}, .boxes = {0, 0, 0, 1, 1}, .output_size = {2, 2}};
  on_gpu()(roi_align_trial({problem.output_size, {1}}, {TestTensor(problem.desc(problem.shape))},
                           {problem.box_tensor()}, problem.desc(problem.pooled_shape())),
           [&](std::string_view /*kernel*/, const Tensors& results) {
             EXPECT_TRUE(same_values(results[0], filled(problem.pooled_shape(), NAN)));
           });
}

TEST_F(CudaRoiAlign, TheGradientOfASumIsBroadcast) {
  RoiProblem problem{.shape = {1, 6, 7, 7}, .output_size = {3, 3}};
  problem.scatter_boxes(random_, 4);
  const TestTensor ones(TensorDesc{DType::kFloat32, problem.pooled_shape(), {0, 0, 0, 0}});
  ones.generate([] { return 1.0; });
  check_backward(problem, ones);
}

}  // namespace
}  // namespace poolkit::test
