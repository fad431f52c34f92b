// The tuned ROI kernels against the reference, on every target and with 1, 2 and 5 threads.
#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <optional>

#include "roi/random_regions.h"
#include "support/harness.h"

namespace poolkit::test {
namespace {

constexpr int kSeeds = 200;

using Check = std::function<void(Random&, const RandomRegions&)>;

void for_each_problem(const Check& check) {
  for (int seed = 0; seed < kSeeds && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    check(random, random_regions(random));
  }
  Random random(kSeeds);
  for (const RandomRegions& regions : oversized_regions(random)) {
    SCOPED_TRACE(regions.map);
    check(random, regions);
  }
}

// Calls run(plan, context) for a fresh plan on each target, and each thread count.
template <class MakePlan, class Run>
void for_each_tuned_run(const MakePlan& make_plan, const Run& run) {
  for_each_target([&] {
    const auto plan = make_plan();
    ASSERT_NE(plan.kernel_name(), "reference");
    for (const int threads : kThreadCounts) {
      SCOPED_TRACE(threads);
      run(plan, TestContext(plan, threads));
    }
  });
}

template <class Options>
Options on_reference(Options options) {
  options.implementation = Implementation::kReference;
  return options;
}

RoiAlignOptions random_align_options(Random& random, const RandomRegions& regions) {
  return {.output_size = regions.bins,
          .spatial_scale = regions.scale,
          .sampling_ratio = random.pick({0, 0, 1, 2, 2, 3}),
          .aligned = random.chance(0.5)};
}

TEST(RoiAlign, GivesTheBitsOfTheReference) {
  for_each_problem([](Random& random, const RandomRegions& regions) {
    using enum RoiAlignMode;
    RoiAlignOptions options = random_align_options(random, regions);
    options.mode = random.pick({kAverage, kAverage, kAverage, kMax, kMaxCorner});
    const TestTensor x =
        random.tensor(describe(regions.dtype, regions.map, random.layout()),
                      random.chance(0.2) ? Contents::kSpecials : Contents::kNormal);
    const TestTensor expected(describe(regions.dtype, regions.pooled(), random.layout()));
    roi_align(x, regions.boxes, on_reference(options), expected);
    for_each_tuned_run(
        [&] { return RoiAlignPlan(x.desc(), regions.boxes.desc(), options, expected.desc()); },
        [&](const RoiAlignPlan& plan, const RunContext& context) {
          const TestTensor out(expected.desc());
          plan.run(x.data(), regions.boxes.data(), out.data(), context);
          EXPECT_TRUE(same_values(out, expected));
        });
  });
}

// Summing in another order may cost a few ulps of the terms' magnitudes, and the result is then
// rounded once to its type.
testing::AssertionResult within_rounding(const TestTensor& actual, const TestTensor& expected,
                                         const TestTensor& magnitudes) {
  const DType dtype = actual.desc().dtype;
  const double rounding = dtype == DType::kFloat16    ? 0x1p-11
                          : dtype == DType::kBFloat16 ? 0x1p-8
                                                      : 0;
  const double subnormal = dtype == DType::kFloat16 ? 0x1p-25 : 0;
  const auto got = actual.values();
  const auto wanted = expected.values();
  const auto sizes = magnitudes.values();
  for (size_t i = 0; i < got.size(); ++i) {
    const double bound = sizes[i] * 0x1p-18 + std::abs(wanted[i]) * rounding + subnormal;
    if (std::abs(got[i] - wanted[i]) <= bound) continue;
    return testing::AssertionFailure() << "element " << i << " of " << actual.desc() << " is "
                                       << got[i] << " instead of " << wanted[i];
  }
  return testing::AssertionSuccess();
}

TEST(RoiAlignBackward, IsWithinRoundingOfTheReferenceAndAlwaysHasTheSameBits) {
  for_each_problem([](Random& random, const RandomRegions& regions) {
    const RoiAlignOptions options = random_align_options(random, regions);
    const TestTensor gradient =
        random.tensor(describe(regions.dtype, regions.pooled(), random.layout()));
    const auto reference_for = [&](const std::vector<double>& values) {
      TestTensor result(describe(DType::kFloat32, regions.map));
      roi_align_backward(TestTensor(DType::kFloat32, regions.pooled(), values), regions.boxes,
                         on_reference(options), result);
      return result;
    };
    std::vector<double> values = gradient.values();
    const TestTensor expected = reference_for(values);
    for (double& value : values) value = std::abs(value);
    const TestTensor magnitudes = reference_for(values);

    std::optional<TestTensor> first;
    for_each_tuned_run(
        [&] {
          return RoiAlignBackwardPlan(gradient.desc(), regions.boxes.desc(),
                                      describe(regions.dtype, regions.map, random.layout()),
                                      options);
        },
        [&](const RoiAlignBackwardPlan& plan, const RunContext& context) {
          const TestTensor out(plan.output());
          plan.run(gradient.data(), regions.boxes.data(), out.data(), context);
          if (!first) {
            EXPECT_TRUE(within_rounding(out, expected, magnitudes));
            first = out;
          }
          EXPECT_TRUE(same_values(out, *first));
        });
  });
}

TEST(RoiPool, GivesTheValuesIndicesAndGradientOfTheReference) {
  for_each_problem([](Random& random, const RandomRegions& regions) {
    const RoiPoolOptions options{
        .output_size = regions.bins,
        .spatial_scale = {regions.scale, regions.scale * random.pick({1.0, 0.75})},
        .return_indices = true};
    const TensorDesc& boxes = regions.boxes.desc();
    const TestTensor x =
        random.tensor(describe(regions.dtype, regions.map, random.layout()),
                      random.pick({Contents::kNormal, Contents::kTies, Contents::kSpecials}));
    const TestTensor values(describe(regions.dtype, regions.pooled(), random.layout()));
    const TestTensor indices(
        describe(random.pick({DType::kInt32, DType::kInt64}), regions.pooled(), random.layout()));
    roi_pool(x, regions.boxes, on_reference(options), values, indices);
    for_each_tuned_run(
        [&] { return RoiPoolPlan(x.desc(), boxes, options, values.desc(), indices.desc()); },
        [&](const RoiPoolPlan& plan, const RunContext& context) {
          const TestTensor out(values.desc());
          const TestTensor chosen(indices.desc());
          plan.run(x.data(), regions.boxes.data(), out.data(), chosen.data(), context);
          EXPECT_TRUE(same_values(out, values));
          EXPECT_TRUE(same_values(chosen, indices));
        });
    for_each_tuned_run(
        [&] {
          return RoiPoolPlan(x.desc(), boxes, {options.output_size, options.spatial_scale},
                             values.desc());
        },
        [&](const RoiPoolPlan& plan, const RunContext& context) {
          const TestTensor out(values.desc());
          plan.run(x.data(), regions.boxes.data(), out.data(), nullptr, context);
          EXPECT_TRUE(same_values(out, values));
        });

    const TestTensor gradient = random.tensor(values.desc());
    const TestTensor expected(x.desc());
    roi_pool_backward(gradient, regions.boxes, indices, on_reference(options), expected);
    for_each_tuned_run(
        [&] {
          return RoiPoolBackwardPlan(gradient.desc(), boxes, indices.desc(), x.desc(), options);
        },
        [&](const RoiPoolBackwardPlan& plan, const RunContext& context) {
          const TestTensor out(x.desc());
          plan.run(gradient.data(), regions.boxes.data(), indices.data(), out.data(), context);
          EXPECT_TRUE(same_values(out, expected));
        });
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
