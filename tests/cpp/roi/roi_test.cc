// The tuned ROI kernels against the reference, on every target and with 1, 2 and 5 threads.
#include <gtest/gtest.h>

#include <cmath>
#include <functional>

#include "roi/random_regions.h"
#include "support/calls.h"
#include "support/harness.h"

namespace poolkit::test {
namespace {

constexpr int kSeeds = 200;

using Check = std::function<void(Random&, const RandomRegions&)>;

void for_each_problem(const Check& check_problem) {
  for (int seed = 0; seed < kSeeds && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    check_problem(random, random_regions(random));
  }
  Random random(kSeeds);
  for (const RandomRegions& regions : oversized_regions(random)) {
    SCOPED_TRACE(regions.map);
    check_problem(random, regions);
  }
}

MultilevelRoiAlignOptions random_align_options(Random& random, const RandomRegions& regions) {
  return {.output_size = regions.bins,
          .spatial_scales = {regions.scale},
          .sampling_ratio = random.pick({0, 0, 1, 2, 2, 3}),
          .aligned = random.chance(0.5)};
}

TEST(RoiAlign, GivesTheBitsOfTheReference) {
  for_each_problem([](Random& random, const RandomRegions& regions) {
    using enum RoiAlignMode;
    MultilevelRoiAlignOptions options = random_align_options(random, regions);
    options.mode = random.pick({kAverage, kAverage, kAverage, kMax, kMaxCorner});
    const TestTensor x =
        random.tensor(describe(regions.dtype, regions.map, random.layout()),
                      random.chance(0.2) ? Contents::kSpecials : Contents::kNormal);
    check(roi_align_trial(options, {x}, {regions.boxes},
                          describe(regions.dtype, regions.pooled(), random.layout())));
  });
}

TEST(RoiAlignBackward, IsWithinRoundingOfTheReferenceAndAlwaysHasTheSameBits) {
  for_each_problem([](Random& random, const RandomRegions& regions) {
    const MultilevelRoiAlignOptions options = random_align_options(random, regions);
    const TestTensor gradient =
        random.tensor(describe(regions.dtype, regions.pooled(), random.layout()));
    const Trial trial =
        roi_align_backward_trial(options, gradient, {regions.boxes},
                                 {describe(regions.dtype, regions.map, random.layout())}, 0x1p-18);
    check(trial, [&](Trial varied, const Report& report) {
      on_cpus(varied, report);
      varied.results = {describe(regions.dtype, regions.map, random.layout())};
      on_cpus(varied, report);
    });
  });
}

TEST(RoiPool, GivesTheValuesIndicesAndGradientOfTheReference) {
  for_each_problem([](Random& random, const RandomRegions& regions) {
    const RoiPoolOptions options{
        .output_size = regions.bins,
        .spatial_scale = {regions.scale, regions.scale * random.pick({1.0, 0.75})}};
    const TestTensor x =
        random.tensor(describe(regions.dtype, regions.map, random.layout()),
                      random.pick({Contents::kNormal, Contents::kTies, Contents::kSpecials}));
    const TensorDesc values = describe(regions.dtype, regions.pooled(), random.layout());
    const TensorDesc indices =
        describe(random.pick({DType::kInt32, DType::kInt64}), regions.pooled(), random.layout());
    const Trial indexed = roi_pool_trial(options, x, regions.boxes, {values, indices});
    check(indexed);
    check(roi_pool_trial(options, x, regions.boxes, {values}));
    check(roi_pool_backward_trial(options, random.tensor(values), regions.boxes,
                                  reference_results(indexed)[1], x.desc()));
  });
}

TEST(RoiWorkspace, IsAFractionOfALargeManyChannelMap) {
  const TensorDesc x = describe(DType::kFloat32, {1, 64, 1080, 1920});
  const TensorDesc boxes = describe(DType::kFloat32, {100, 5});
  const TensorDesc pooled = describe(DType::kFloat32, {100, 64, 7, 7});
  const size_t most = x.element_count() * sizeof(float) / 16;
  for_each_target([&] {
    EXPECT_LT(RoiAlignPlan(x, boxes, {{7, 7}}).workspace_size({}), most);
    EXPECT_LT(RoiAlignBackwardPlan(pooled, boxes, x, {{7, 7}}).workspace_size({}), most);
    EXPECT_LT(RoiPoolPlan(x, boxes, {{7, 7}}).workspace_size({}), most);
  });
}

TEST(RoiPool, FindsALoneNaNInAnyChannelAndColumn) {
  const TestTensor box(DType::kFloat32, {1, 5}, {0, 0, 0, 18, 0});
  for (const int64_t channels : {1, 35}) {
    const Dims shape{1, channels, 1, 19};
    for (int64_t at = 0; at < channels * 19; ++at) {
      std::vector<double> cells(channels * 19, 1.0);
      std::vector<double> maxima(channels, 1.0);
      cells[at] = maxima[at / 19] = std::nan("");
      for_each_target([&] {
        const TestTensor out(describe(DType::kFloat32, {1, channels, 1, 1}));
        roi_pool(TestTensor(DType::kFloat32, shape, cells), box, {.output_size = {1, 1}}, out);
        ASSERT_TRUE(same_values(out, {DType::kFloat32, out.desc().shape, maxima}));
      });
    }
  }
}

}  // namespace
}  // namespace poolkit::test
