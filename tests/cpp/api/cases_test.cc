// Small inputs on which other pooling libraries have given wrong results. Each runs on the
// reference and on every SIMD target, in both layouts, with one channel and with several vectors of
// equal channels. Bad boxes are in roi_rules_test.cc, views and empty inputs in views_test.cc,
// hidden state in pyramid_test.cc, and 32-bit offsets in tests/huge.
#include <cmath>
#include <vector>

#include "api/breach.h"

namespace poolkit::test {
namespace {

using enum DType;
using Values = std::vector<double>;

// Turns one plane into an image of equal channels.
struct Variant {
  Layout layout;
  int64_t channels;

  TensorDesc desc(DType dtype, const Dims& plane) const {
    std::vector<int64_t> shape{1, channels};
    shape.insert(shape.end(), plane.begin(), plane.end());
    return describe(dtype, Dims(shape), layout);
  }

  TestTensor image(const TestTensor& plane) const {
    TestTensor result(desc(plane.desc().dtype, plane.desc().shape));
    const Values cells = plane.values();
    result.generate([&, i = size_t{0}]() mutable { return cells[i++ % cells.size()]; });
    return result;
  }
};

void for_each_variant(const std::function<void(const Variant&)>& body) {
  for_each_target(
      [&] {
        for (const Layout layout : {Layout::kPlanar, Layout::kChannelsLast}) {
          for (const int64_t channels : {1, 35}) body({layout, channels});
        }
      },
      /*with_reference=*/true);
}

TestTensor box(double x1, double y1, double x2, double y2) {
  return {kFloat32, {1, 5}, {0, x1, y1, x2, y2}};
}

void expect_align(const TestTensor& plane, const TestTensor& boxes, RoiAlignOptions options,
                  double expected) {
  options.output_size = {1, 1};
  for_each_variant([&](const Variant& variant) {
    const TestTensor out(variant.desc(plane.desc().dtype, {1, 1}));
    roi_align(variant.image(plane), boxes, options, out);
    EXPECT_TRUE(same_values(out, variant.image(filled({1, 1}, expected, plane.desc().dtype))));
  });
}

void expect_roi_pool(const TestTensor& plane, const TestTensor& boxes, double scale,
                     const Values& expected) {
  const Dims bins{1, std::ssize(expected)};
  for_each_variant([&](const Variant& variant) {
    const TestTensor out(variant.desc(kFloat32, bins));
    roi_pool(variant.image(plane), boxes, {{1, bins[1]}, scale}, out);
    EXPECT_TRUE(same_values(out, variant.image({kFloat32, bins, expected})));
  });
}

// With and without indices, since those are different kernels.
void expect_max_pool(const TestTensor& plane, MaxPoolOptions options, const Dims& shape,
                     const Values& maxima, const Values& places) {
  const DType dtype = plane.desc().dtype;
  for_each_variant([&](const Variant& variant) {
    for (const IndexKind kind : {IndexKind::kNone, IndexKind::kPlane}) {
      const TestTensor out(variant.desc(dtype, shape));
      const TestTensor indices(variant.desc(kInt64, shape));
      options.indices = kind;
      max_pool(variant.image(plane), options, out,
               kind == IndexKind::kNone ? std::nullopt : std::optional<TensorView>(indices));
      EXPECT_TRUE(same_values(out, variant.image({dtype, shape, maxima})));
      if (kind == IndexKind::kNone) continue;
      EXPECT_TRUE(same_values(indices, variant.image({kInt64, shape, places})));
    }
  });
}

// For an incoming gradient of ones, from the input and from both kinds of saved indices.
void expect_gradient(const TestTensor& volume, MaxPoolOptions options, const Values& expected) {
  const DType dtype = volume.desc().dtype;
  for_each_variant([&](const Variant& variant) {
    const TestTensor x = variant.image(volume);
    const TestTensor wanted = variant.image({dtype, volume.desc().shape, expected});
    for (const IndexKind kind : {IndexKind::kPlane, IndexKind::kWindow}) {
      options.indices = kind;
      const MaxPoolPlan forward(x.desc(), options);
      const TestTensor out(forward.output());
      const TestTensor indices(*forward.indices());
      forward.run(x.data(), out.data(), indices.data(), Workspace(forward));
      out.generate([] { return 1; });
      const TestTensor from_indices(x.desc());
      max_pool_backward(out, indices, options, from_indices);
      EXPECT_TRUE(same_values(from_indices, wanted));
      const TestTensor from_input(x.desc());
      max_pool3d_grad(x, out, options, from_input);
      EXPECT_TRUE(same_values(from_input, wanted));
    }
  });
}

TEST(Cases, HalvesAreSummedInFloat32) {
  expect_align(filled({64, 64}, 1, kFloat16), box(0, 0, 64, 64), {.sampling_ratio = 0}, 1);

  Values peak(343, 0);
  peak[171] = 344;  // 343 windows, rounded once.
  expect_gradient({kBFloat16, {7, 7, 7}, peak},
                  {.kernel_size = {7, 7, 7}, .stride = {1}, .pad_before = {3}}, peak);
}

TEST(Cases, BFloat16FeaturesTakeFloat32Boxes) {
  expect_align(ramp({4, 4}, kBFloat16), box(0, 0, 2, 2), {}, 6);
}

TEST(Cases, SamplesOffTheMapAreCountedButNotRead) {
  const TestTensor ones = filled({4, 4}, 1);
  expect_align(ones, box(0, 0, 8, 4), {.sampling_ratio = 2}, 0.5);
  *static_cast<float*>(ones.data()) = kInfinity;
  expect_align(ones, box(3, 3, 9, 9), {.sampling_ratio = 2}, 0);
}

TEST(Cases, AnInvertedBoxHasNoAdaptiveSamples) {
  expect_align(ramp({8, 8}), box(5, 1, 1, 5), {.sampling_ratio = 0, .aligned = true}, 0);
}

TEST(Cases, AHugeBoxCostsNoMoreThanTheMap) {
  const MemoryCap cap;
  expect_align(filled({4, 4}, 1), box(0, 0, 1e5, 1e5), {.sampling_ratio = 0}, 1.6e-9);
}

TEST(Cases, MaxModeInterpolatesFirstUnlessItIsOnnxs) {
  const TestTensor ones = filled({4, 4}, 1);
  expect_align(ones, box(1, 1, 2, 2), {.sampling_ratio = 1, .mode = RoiAlignMode::kMax}, 1);
  expect_align(ones, box(1, 1, 2, 2), {.sampling_ratio = 1, .mode = RoiAlignMode::kMaxCorner},
               0.25);
}

TEST(Cases, RoiPoolRoundsHalvesAwayFromZero) {
  expect_roi_pool(ramp({1, 8}), box(5, 0, 5, 0), 0.5, {4});
}

TEST(Cases, RoiPoolFindsBinEdgesInFloat32) {
  expect_roi_pool(ramp({1, 64}), box(0, 0, 56, 0), 1, {9, 17, 25, 33, 41, 49, 58});
}

TEST(Cases, NanWinsInEveryLane) {
  constexpr int kWindows = 35;
  for (const DType dtype : {kFloat32, kFloat16, kBFloat16}) {
    for (int lane = 0; lane < kWindows; ++lane) {
      Values row, maxima, places;
      for (int i = 0; i < kWindows; ++i) {
        row.insert(row.end(), {3, i == lane ? kNan : 0, 1, 2});
        maxima.push_back(i == lane ? kNan : 3);
        places.push_back(4 * i + (i == lane ? 1 : 0));
      }
      const TestTensor x(dtype, {4 * kWindows}, row);
      expect_max_pool(x, {.kernel_size = {4}}, {kWindows}, maxima, places);

      // The same windows as channels, so that the NaN is in one lane across them.
      for_each_variant([&](const Variant& variant) {
        const TestTensor channels(describe(dtype, {1, kWindows, 4}, variant.layout));
        channels.assign(row);
        const TestTensor out(describe(dtype, {1, kWindows, 1}, variant.layout));
        max_pool(channels, {.kernel_size = {4}}, out);
        EXPECT_TRUE(same_values(out, {dtype, {1, kWindows, 1}, maxima}));
      });
    }
  }
}

TEST(Cases, TheLastNanGivesTheIndex) {
  expect_max_pool({kFloat32, {4}, {kNan, 9, -kNan, kInfinity}}, {.kernel_size = {4}}, {1}, {kNan},
                  {2});
}

TEST(Cases, MinusInfinityIsAnOrdinaryValue) {
  const Values lowest{-kInfinity, -kInfinity};
  for (const DType dtype : {kFloat32, kFloat16, kBFloat16, kFloat64}) {
    expect_max_pool(filled({4}, -kInfinity, dtype), {.kernel_size = {2}}, {2}, lowest, {0, 2});
    expect_max_pool(filled({2, 4}, -kInfinity, dtype), {.kernel_size = {2, 2}}, {1, 2}, lowest,
                    {0, 2});
    expect_max_pool(filled({4, 2, 2}, -kInfinity, dtype), {.kernel_size = {2, 2, 2}}, {2, 1, 1},
                    lowest, {0, 8});
  }
  expect_roi_pool(filled({2, 4}, -kInfinity), box(0, 0, 3, 1), 1, lowest);
}

TEST(Cases, AWindowWithNoRealCellHasNoIndexAndNoGradient) {
  const MaxPoolOptions options{
      .kernel_size = {2, 1}, .stride = {1}, .pad_before = {1, 0}, .dilation = {2, 1}};
  expect_max_pool(ramp({1, 2}), options, {1, 2}, {-kInfinity, -kInfinity}, {-1, -1});
  expect_max_pool(ramp({1, 2}, kInt8), options, {1, 2}, {-128, -128}, {-1, -1});
  expect_gradient(
      ramp({1, 1, 2}),
      {.kernel_size = {1, 2, 1}, .stride = {1}, .pad_before = {0, 1, 0}, .dilation = {1, 2, 1}},
      {0, 0});
}

TEST(Cases, CeilModeDropsAWindowThatStartsPastTheData) {
  expect_max_pool(ramp({1, 3}),
                  {.kernel_size = {1, 2}, .stride = {2}, .pad_before = {0, 1}, .ceil_mode = true},
                  {1, 2}, {1, 3}, {0, 2});
}

TEST(Cases, SamePaddingIsNeverNegativeAndPutsTheOddCellLast) {
  expect_max_pool(ramp({1, 8}), {.kernel_size = {1, 1}, .stride = {4}, .padding = Padding::kSame},
                  {1, 2}, {1, 5}, {0, 4});
  expect_max_pool(ramp({3}), {.kernel_size = {2}, .padding = Padding::kSame}, {2}, {2, 3}, {1, 2});
  expect_max_pool(ramp({3}), {.kernel_size = {2}, .padding = Padding::kSameLower}, {2}, {1, 3},
                  {0, 2});
}

TEST(Cases, APadMayExceedHalfTheKernel) {
  Values maxima, places;
  for (const int row : {2, 3, 4, 3, 4}) {
    for (const int column : {2, 3, 4, 3, 4}) {
      places.push_back(5 * row + column);
      maxima.push_back(places.back() + 1);
    }
  }
  expect_max_pool(ramp({5, 5}),
                  {.kernel_size = {3, 3}, .stride = {1}, .pad_before = {2}, .dilation = {2}},
                  {5, 5}, maxima, places);
}

TEST(Cases, OnlyTheFirstOfEqualMaximaGetsTheGradient) {
  expect_gradient(filled({2, 2, 2}, 0), {.kernel_size = {2, 2, 2}}, {1, 0, 0, 0, 0, 0, 0, 0});
}

TEST(Cases, TheMapReachesFromMinusOneToItsLengthInclusive) {
  const TestTensor ones = filled({4, 4}, 1);
  expect_align(ones, box(-1.5, 0, -0.5, 2), {.sampling_ratio = 1}, 1);      // At -1.
  expect_align(ones, box(-1.625, 0, -0.625, 2), {.sampling_ratio = 1}, 0);  // At -1.125.
  expect_align(ones, box(-2.5, 0, -0.5, 2), {.sampling_ratio = 2}, 0.5);    // At -2 and -1.
  expect_align(ones, box(3.5, 0, 5.5, 2), {.sampling_ratio = 2}, 0.5);      // At 4 and 5.
}

TEST(Cases, APositionIsMultipliedBeforeItIsDivided) {
  // Dividing the bin by the grid first would give 0x1.c71c56p+4.
  expect_align({kFloat32, {1, 4}, {0, 0, 1024, 0}}, box(0, 0, 1.3, 1), {.sampling_ratio = 3},
               0x1.c71c80p+4);
}

TEST(Cases, NegativeHalvesRoundAwayFromZero) {
  expect_roi_pool(ramp({1, 8}), box(-2, 0, -0.5, 0), 1, {0});
}

}  // namespace
}  // namespace poolkit::test
