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
  for (const auto make : {oversized_regions, streamed_regions}) {
    for (const RandomRegions& regions : make(random)) {
      SCOPED_TRACE(regions.map);
      check_problem(random, regions);
    }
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

TEST(RoiAlign, TakesBytesAsTheirFloatsAndMayRoundTheResultToBytes) {
  for (int seed = 0; seed < kSeeds / 4 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const RandomRegions regions = random_regions(random);
    MultilevelRoiAlignOptions options = random_align_options(random, regions);
    if (random.chance(0.2)) options.mode = RoiAlignMode::kMax;
    const TestTensor image(describe(DType::kUInt8, regions.map, random.layout()));
    image.generate(
        [&] { return static_cast<double>(random.chance(0.3) ? 255 : random.integer(0, 255)); });
    const auto trial = [&](const TestTensor& x, DType result) {
      return roi_align_trial(options, {x}, {regions.boxes},
                             describe(result, regions.pooled(), random.layout()));
    };
    const TestTensor widened = image.as(describe(DType::kFloat32, regions.map));
    std::vector<double> expected = reference_results(trial(widened, DType::kFloat32))[0].values();
    for (const DType result : {DType::kFloat32, DType::kUInt8}) {
      check(trial(image, result));
      EXPECT_EQ(reference_results(trial(image, result))[0].values(), expected);
      for (double& value : expected) value = std::nearbyint(value);
    }
  }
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

// Enough tall boxes to cover the map are worth a narrower block, down to a lone channel.
TEST(RoiAlign, SharesRowsBetweenManyTallBoxes) {
  Random random(1);
  const RandomRegions regions = regions_of(random, {1, 5, 150, 140}, 200, {3, 3});
  for (const int64_t ratio : {0, 2}) {
    check(roi_align_trial({regions.bins, {1}, ratio},
                          {random.tensor(describe(regions.dtype, regions.map))}, {regions.boxes},
                          describe(regions.dtype, regions.pooled())));
  }
}

TEST(RoiPoolBackward, TakesIndicesFromAnywhereInABandedPlane) {
  Random random(2);
  for (const Dims& map : {Dims{1, 16, 270, 260}, Dims{1, 16, 2, 70'000}}) {
    const RandomRegions regions = regions_of(random, map, 5, {2, 3});
    const TestTensor indices(describe(DType::kInt32, regions.pooled()));
    indices.generate([&] {
      return static_cast<double>(random.chance(0.1) ? -1 : random.integer(0, map[2] * map[3] - 1));
    });
    check(roi_pool_backward_trial({regions.bins},
                                  random.tensor(describe(regions.dtype, regions.pooled())),
                                  regions.boxes, indices, describe(regions.dtype, map)));
  }
}

// The workspace of each ROI plan, for one thread.
std::vector<size_t> workspaces(const Dims& map, OutputSize bins, int64_t ratio,
                               bool with_gradients) {
  const TensorDesc x = describe(DType::kFloat32, map);
  const TensorDesc boxes = describe(DType::kFloat32, {16, 5});
  const RoiAlignOptions options{.output_size = bins, .sampling_ratio = ratio};
  const RoiPoolPlan pool(x, boxes, {.output_size = bins, .return_indices = true});
  std::vector sizes{pool.workspace_size({}), RoiAlignPlan(x, boxes, options).workspace_size({})};
  if (!with_gradients) return sizes;
  sizes.push_back(RoiAlignBackwardPlan(pool.output(), boxes, x, options).workspace_size({}));
  sizes.push_back(RoiPoolBackwardPlan(pool.output(), boxes, pool.indices().value_or(x), x, {bins})
                      .workspace_size({}));
  return sizes;
}

TEST(RoiWorkspace, IsAtMostEightMebibytes) {
  for_each_target([] {
    for (const int64_t channels : {1, 5, 64}) {
      for (const int64_t ratio : {0, 2, 256}) {
        const auto most = [&](int64_t height, int64_t width, int64_t bins, bool with_gradients) {
          return std::ranges::max(
              workspaces({1, channels, height, width}, {bins, bins}, ratio, with_gradients));
        };
        SCOPED_TRACE(testing::Message() << channels << " channels, ratio " << ratio);
        EXPECT_LE(most(1080, 1920, 7, true), 8U << 20);
        EXPECT_LE(most(20'000, 20'000, 7, true), 8U << 20);
        EXPECT_LE(most(kMaxCoordinate, 100, 2048, false), 8U << 20);
        EXPECT_LE(most(100, kMaxCoordinate, kMaxOutputSize, false), 8U << 20);
      }
    }
  });
}

TEST(RoiWorkspace, FollowsASmallerInput) {
  for_each_target([] {
    const size_t input = size_t{4} * 300 * 300 * sizeof(float);
    EXPECT_LT(std::ranges::max(workspaces({1, 4, 300, 300}, {7, 7}, 2, false)), input * 5 / 4);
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
