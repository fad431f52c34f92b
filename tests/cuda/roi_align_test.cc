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

template <class Element, class Field>
auto each(const std::vector<DeviceTensor>& tensors, Field field) {
  std::vector<Element> fields;
  fields.reserve(tensors.size());
  for (const DeviceTensor& tensor : tensors) fields.push_back((tensor.*field)());
  return fields;
}

std::optional<TestTensor> level_tensor(const std::vector<double>& levels) {
  if (levels.empty()) return std::nullopt;
  return TestTensor(levels.size() % 2 == 0 ? DType::kInt32 : DType::kInt64, {std::ssize(levels)},
                    levels);
}

class Comparison {
 public:
  Comparison(const RoiProblem& problem, const Variation& variation, Random& random)
      : problem_(problem),
        bad_rows_(variation.bad_rows),
        boxes_(problem.box_tensor()),
        levels_(level_tensor(variation.levels)),
        gpu_boxes_(variation.gpu_boxes.empty()
                       ? boxes_
                       : TestTensor(problem.box_dtype, boxes_.desc().shape, variation.gpu_boxes)),
        options_{.output_size = problem.output_size,
                 .sampling_ratio = variation.sampling_ratio,
                 .aligned = variation.aligned,
                 .mode = variation.mode,
                 .canonical_size = 4 / problem.scale,
                 .canonical_level = static_cast<int64_t>(1 - std::log2(problem.scale))} {
    const auto levels = variation.gpu_levels.empty() ? levels_ : level_tensor(variation.gpu_levels);
    if (levels) gpu_levels_.emplace(*levels);
    for (int level = 0; level < variation.level_count; ++level) {
      Dims shape = problem.shape;
      for (const int axis : {2, 3}) shape[axis] = (shape[axis] >> level) + (level > 0 ? 1 : 0);
      maps_.push_back(random.tensor(problem.desc(shape), problem.contents));
      options_.spatial_scales.push_back(std::ldexp(problem.scale, -level));
    }
  }

  // Returns the kernel's name.
  std::string check_forward() const {
    const TestTensor expected(describe(problem_.dtype, problem_.pooled_shape()));
    multilevel_roi_align(std::vector<ConstTensorView>(maps_.begin(), maps_.end()), boxes_, levels_,
                         on_reference(), expected);
    std::vector<DeviceTensor> maps;
    maps.reserve(maps_.size());
    for (const TestTensor& map : maps_) maps.push_back(problem_.to_gpu(map));
    const DeviceTensor out = problem_.blank(problem_.dtype, problem_.pooled_shape());
    const MultilevelRoiAlignPlan plan(each<TensorDesc>(maps, &DeviceTensor::desc),
                                      gpu_boxes_.desc(), levels_desc(), options_, out.desc());
    const auto actual = run_on_gpu(plan, {out}, [&](const RunContext& context) {
      plan.run(each<const void*>(maps, &DeviceTensor::data), gpu_boxes_.data(), levels_data(),
               out.data(), context);
    });
    EXPECT_TRUE(same_values(actual[0], with_rows(expected, bad_rows_, NAN))) << maps_[0].desc();
    return std::string(plan.kernel_name());
  }

  void check_backward(const TestTensor& grad_output) const {
    const DeviceTensor gradient = problem_.to_gpu(grad_output);
    std::vector<DeviceTensor> results;
    results.reserve(maps_.size());
    for (const TestTensor& map : maps_) {
      results.push_back(problem_.blank(problem_.dtype, map.desc().shape));
    }
    const MultilevelRoiAlignBackwardPlan plan(gradient.desc(), gpu_boxes_.desc(), levels_desc(),
                                              each<TensorDesc>(results, &DeviceTensor::desc),
                                              options_);
    const auto actual = run_on_gpu(plan, results, [&](const RunContext& context) {
      plan.run(gradient.data(), gpu_boxes_.data(), levels_data(),
               each<void*>(results, &DeviceTensor::data), context);
    });
    const TestTensor counted = with_rows(grad_output, bad_rows_, 0);
    const auto expected = reference_gradient(counted);
    const auto magnitudes = reference_gradient(absolute(counted));
    for (size_t level = 0; level < maps_.size(); ++level) {
      EXPECT_TRUE(within_rounding(actual[level], expected[level], magnitudes[level]));
    }
  }

 private:
  MultilevelRoiAlignOptions on_reference() const {
    MultilevelRoiAlignOptions options = options_;
    options.implementation = Implementation::kReference;
    return options;
  }

  std::optional<TensorDesc> levels_desc() const {
    return gpu_levels_ ? std::optional(gpu_levels_->desc()) : std::nullopt;
  }
  const void* levels_data() const { return gpu_levels_ ? gpu_levels_->data() : nullptr; }

  std::vector<TestTensor> reference_gradient(const TestTensor& grad_output) const {
    std::vector<TestTensor> gradients;
    gradients.reserve(maps_.size());
    for (const TestTensor& map : maps_) gradients.emplace_back(map.desc());
    multilevel_roi_align_backward(grad_output, boxes_, levels_, on_reference(),
                                  std::vector<TensorView>(gradients.begin(), gradients.end()));
    return gradients;
  }

  const RoiProblem& problem_;
  std::vector<int64_t> bad_rows_;
  TestTensor boxes_;
  std::optional<TestTensor> levels_;
  DeviceTensor gpu_boxes_;
  std::optional<DeviceTensor> gpu_levels_;
  MultilevelRoiAlignOptions options_;
  std::vector<TestTensor> maps_;
};

class CudaRoiAlign : public testing::Test {
 protected:
  std::string check(const RoiProblem& problem, const Variation& variation = {}) {
    const Comparison comparison(problem, variation, random_);
    std::string name = comparison.check_forward();
    if (variation.mode == RoiAlignMode::kAverage) {
      comparison.check_backward(
          random_.tensor(problem.desc(problem.pooled_shape()), problem.contents));
    }
    return name;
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
  for (int far = 0; far < 4; ++far) {  // The map, the result, and their gradients.
    for (const int64_t stride : {kNearStride, kFarStride}) {
      problem.placement = [far, stride, next = 0]() mutable {
        return Placement{.first_stride = next++ == far ? stride : 0};
      };
      EXPECT_EQ(check(problem),
                far < 2 && stride == kFarStride ? "cuda/general" : "cuda/channel_lanes");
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
  Comparison(problem, {}, random_).check_backward(TestTensor(problem.desc(problem.pooled_shape())));
}

TEST_F(CudaRoiAlign, EveryBoxOfAnEmptyBatchIsBad) {
  const RoiProblem problem{.shape = {0, 5, 3, 3}, .boxes = {0, 0, 0, 1, 1}, .output_size = {2, 2}};
  const DeviceTensor x = problem.blank(problem.dtype, problem.shape), boxes(problem.box_tensor());
  const DeviceTensor out = problem.blank(problem.dtype, problem.pooled_shape());
  const RoiAlignPlan plan(x.desc(), boxes.desc(), {.output_size = problem.output_size}, out.desc());
  const auto actual = run_on_gpu(plan, {out}, [&](const RunContext& context) {
    plan.run(x.data(), boxes.data(), out.data(), context);
  });
  EXPECT_TRUE(same_values(actual[0], filled(problem.pooled_shape(), NAN)));
}

TEST_F(CudaRoiAlign, TheGradientOfASumIsBroadcast) {
  RoiProblem problem{.shape = {1, 6, 7, 7}, .output_size = {3, 3}};
  problem.scatter_boxes(random_, 4);
  const TestTensor ones(TensorDesc{DType::kFloat32, problem.pooled_shape(), {0, 0, 0, 0}});
  ones.generate([] { return 1.0; });
  Comparison(problem, {}, random_).check_backward(ones);
}

}  // namespace
}  // namespace poolkit::test
