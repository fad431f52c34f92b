// Small inputs on which other libraries go wrong, for averages, adaptive pooling and unpooling.
#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <vector>

#include "poolkit/poolkit.h"
#include "support/harness.h"

namespace poolkit::test {
namespace {

using Values = std::vector<double>;
using enum DType;

TestTensor row(const Values& values, DType dtype = kFloat32) {
  return {dtype, {1, std::ssize(values)}, values};
}

// On the reference and on every target. `call` writes a tensor of this shape.
void expect(const Dims& shape, const Values& values,
            const std::function<void(const TestTensor&)>& call, DType dtype = kFloat32) {
  for_each_target(
      [&] {
        const TestTensor out(describe(dtype, shape));
        call(out);
        EXPECT_TRUE(same_values(out, {dtype, shape, values}));
      },
      /*with_reference=*/true);
}

void expect_averages(const TestTensor& x, const AvgPoolOptions& options, const Values& values) {
  expect(
      AvgPoolPlan(x.desc(), options).output().shape, values,
      [&](auto& out) { avg_pool(x, options, out); }, x.desc().dtype);
}

void expect_bins(const TestTensor& x, const Dims& size, const Values& values) {
  expect(
      AdaptiveAvgPoolPlan(x.desc(), {size}).output().shape, values,
      [&](auto& out) { adaptive_avg_pool(x, {size}, out); }, x.desc().dtype);
}

TEST(AverageCases, TheOverhangOfCeilModeIsNeverCounted) {
  expect_averages(ramp({1, 4}),
                  {.kernel_size = {3}, .stride = {2}, .pad_before = {1}, .ceil_mode = true},
                  {1, 3, 2});
  expect_averages(ramp({1, 3}), {.kernel_size = {2}, .ceil_mode = true}, {1.5, 3});
  expect_averages(
      ramp({1, 3}),
      {.kernel_size = {2}, .pad_before = {1}, .ceil_mode = true, .count_include_pad = false},
      {1, 2.5});
}

TEST(AverageCases, Divisors) {
  expect_averages(ramp({1, 2, 2, 2}),
                  {.kernel_size = {2, 2, 2}, .stride = {1}, .pad_before = {0}, .pad_after = {1}},
                  {4.5, 2.5, 2.75, 1.5, 3.25, 1.75, 1.875, 1});
  expect_averages(
      ramp({1, 2, 2}),
      {.kernel_size = {2, 2}, .pad_before = {1}, .count_include_pad = false, .divisor_override = 2},
      {0.5, 1, 1.5, 2});
  expect_averages(ramp({1, 2, 2, 2}), {.kernel_size = {3, 3, 3}, .stride = {1}, .pad_before = {1}},
                  Values(8, 36.0 / 27));
}

TEST(AverageCases, SamePadding) {
  expect_averages(ramp({1, 3}),
                  {.kernel_size = {2}, .padding = Padding::kSame, .count_include_pad = false},
                  {1.5, 3});
  expect_averages(ramp({1, 3}),
                  {.kernel_size = {2}, .padding = Padding::kSameLower, .count_include_pad = false},
                  {1, 2.5});
  expect_averages(ramp({1, 8}), {.kernel_size = {1}, .stride = {4}, .padding = Padding::kSame},
                  {1, 5});
}

TEST(AverageCases, Dilation) {
  AvgPoolOptions options{
      .kernel_size = {2}, .stride = {1}, .padding = Padding::kSame, .dilation = {2}};
  expect_averages(ramp({1, 5}), options, {1, 2, 3, 4, 2});
  options.count_include_pad = false;
  expect_averages(ramp({1, 5}), options, {2, 2, 3, 4, 4});
  expect_averages(ramp({1, 1}), options, {0});
  // Windows {0, 4}, {6, 10} and {12, 16}; then {0, 3}, {2, 5} and {4, 7}.
  expect({1, 17}, {1, 0, 0, 0, 1, 0, 2, 0, 0, 0, 2, 0, 3, 0, 0, 0, 3}, [](auto& out) {
    avg_pool_backward(row({2, 4, 6}), {.kernel_size = {2}, .stride = {6}, .dilation = {4}}, out);
  });
  expect({1, 8}, {1, 0, 2, 1, 3, 2, 0, 3}, [](auto& out) {
    avg_pool_backward(row({2, 4, 6}), {.kernel_size = {2}, .stride = {2}, .dilation = {3}}, out);
  });
}

TEST(AverageCases, HalvesAreSummedInFloat32) {
  expect_bins(filled({1, 64, 64}, 1, kFloat16), {1, 1}, {1});
  expect_bins(filled({1, 64, 64, 64}, 1, kBFloat16), {2, 2, 2}, Values(8, 1));
  const TestTensor gradient(describe(kFloat16, {1, 41, 41}));
  avg_pool_backward(filled({1, 21, 21}, 1, kFloat16), {.kernel_size = {21, 21}, .stride = {1}},
                    gradient);
  EXPECT_EQ(gradient.values()[20 * 41 + 20], 1);
}

TEST(AverageCases, ALargeSumStaysAccurate) {
  for (const Dims& shape : {Dims{1, 1, 1'000'003}, Dims{1, 1023, 999}}) {
    const Tensor mean = adaptive_avg_pool(filled(shape, 0.1), {{1, 1}});
    EXPECT_NEAR(*mean.data<float>(), 0.1, 0.1 * 0x1p-19);
  }
}

TEST(AverageCases, AHugeValueSpoilsOnlyItsOwnWindows) {
  for (const double huge : {1e30, double{INFINITY}}) {
    Values cells(700, 1), means(401, 1);
    cells[0] = huge;
    means[0] = static_cast<float>(huge) / 300;
    expect_averages(row(cells), {.kernel_size = {300}, .stride = {1}}, means);
  }
}

TEST(AverageCases, APaddedChannelsLastGradient) {
  const TensorDesc pixels = describe(kFloat32, {1, 2, 2, 2}, Layout::kChannelsLast);
  const TestTensor gradient =
      TestTensor(kFloat32, pixels.shape, {4, 8, 12, 16, 20, 24, 28, 32}).as(pixels);
  const TestTensor out(pixels);
  avg_pool_backward(gradient, {.kernel_size = {2, 2}, .pad_before = {1}}, out);
  EXPECT_TRUE(same_values(out, ramp(pixels.shape)));
}

TEST(AdaptiveCases, BinsEndAtCeilings) {
  expect_bins(ramp({1, 5}), {3}, {1.5, 3, 4.5});
  expect_bins(ramp({1, 2}), {3}, {1, 1.5, 2});
  expect_bins(ramp({1, 6}), {4}, {1.5, 2.5, 4.5, 5.5});
  expect_bins(ramp({1, 2, 2}), {kKeepAxis, 1}, {1.5, 3.5});
  expect({1, 3}, {2, 4, 5}, [](auto& out) { adaptive_max_pool(ramp({1, 5}), {{3}}, out); });
}

TEST(AdaptiveCases, AGlobalMaximumHasNoSentinel) {
  expect({1, 1}, {NAN}, [](auto& out) { adaptive_max_pool(row({3, NAN, 1, 2}), {{1}}, out); });
  expect({1, 1}, {-INFINITY}, [](auto& out) {
    adaptive_max_pool(filled({1, 3}, -INFINITY), {{1}}, out);
  });
}

TEST(AdaptiveCases, GradientsOfOverlappingBinsAddUp) {
  const TestTensor ones = filled({1, 3}, 1), indices(describe(kInt64, {1, 3}));
  const float third = 1.0F / 3;
  expect({1, 5}, {0.5, 0.5F + third, third, third + 0.5F, 0.5},
         [&](auto& out) { adaptive_avg_pool_backward(ones, {{3}}, out); });
  adaptive_max_pool(row({0, 9, 0, 1, 0}), {{3}, true}, TestTensor(ones.desc()), indices);
  expect({1, 5}, {0, 2, 0, 1, 0},
         [&](auto& out) { adaptive_max_pool_backward(ones, indices, {{3}}, out); });
}

TEST(AdaptiveCases, NoBinsGiveAZeroGradient) {
  constexpr int64_t kLong = 1 << 24;
  for (const Dims& bins : {Dims{2, 2, 0}, Dims{kLong, kLong, 0}, Dims{0, kLong, kLong}}) {
    const Dims shape{1, bins[0], bins[1], bins[2]};
    const ConstTensorView none{nullptr, TensorDesc::planar(kFloat32, shape)};
    const ConstTensorView no_indices{nullptr, TensorDesc::planar(kInt64, shape)};
    expect({1, 1, 1, 2}, {0, 0}, [&](auto& out) { adaptive_avg_pool_backward(none, {bins}, out); });
    expect({1, 1, 1, 2}, {0, 0},
           [&](auto& out) { adaptive_max_pool_backward(none, no_indices, {bins}, out); });
  }
}

TEST(UnpoolCases, TheLastOfEqualIndicesWinsAndAloneHasAGradient) {
  const MaxUnpoolOptions options{.kernel_size = {2}, .stride = {1}};
  const TestTensor indices = row({1, 1}, kInt64);
  expect({1, 3}, {0, 7, 0}, [&](auto& out) { max_unpool(row({5, 7}), indices, options, out); });
  expect({1, 2}, {0, 1}, [&](auto& out) {
    max_unpool_backward(filled({1, 3}, 1), indices, options, out);
  });
}

TEST(UnpoolCases, AnySizeThatHoldsTheIndicesServes) {
  const TestTensor index(kInt32, {1, 1, 1}, {3});
  expect({1, 3, 3}, {0, 0, 0, 9, 0, 0, 0, 0, 0}, [&](auto& out) {
    max_unpool(filled({1, 1, 1}, 9), index, {.kernel_size = {2, 2}, .output_size = {3, 3}}, out);
  });
  expect({1, 4}, {0, 0, 3, 4}, [](auto& out) {
    max_unpool(row({3, 4}), row({2, 3}, kInt64),
               {.kernel_size = {2}, .stride = {1}, .output_size = {1, 4}}, out);
  });
}

TEST(SpanRules, BadInputIsNamedAndNothingIsWritten) {
  const TestTensor x = row({5, 7}), out(describe(kFloat32, {1, 4})),
                   one(describe(kFloat32, {1, 1}));
  const auto unpool = [&](const TestTensor& indices, const MaxUnpoolOptions& options = {{2}}) {
    return [=] { max_unpool(x, indices, options, out); };
  };
  const TestTensor legal = row({0, 3}, kInt64);
  for (const DType dtype : {kInt64, kInt32}) {
    EXPECT_TRUE(refuses(unpool(row({0, -1}, dtype)),
                        {"max_unpool: indices[0, 1] is -1, but must be from 0 to 3"}));
    EXPECT_TRUE(refuses(unpool(row({0, 4}, dtype)), {"indices[0, 1] is 4"}));
  }
  EXPECT_TRUE(refuses(unpool(row({0, 0x1p32 + 1}, kInt64)), {"is 4294967297"}));
  EXPECT_TRUE(refuses(unpool(row({0}, kInt64)), {"indices has shape [1, 1]"}));
  EXPECT_TRUE(refuses(unpool(row({0, 1})), {"indices has type float32"}, ErrorCode::kInvalidType));
  EXPECT_TRUE(refuses(unpool(legal, {.kernel_size = {2}, .padding = {2}}), {"padding is [2]"}));
  EXPECT_TRUE(
      refuses(unpool(legal, {.kernel_size = {2}, .output_size = {0}}), {"output_size is [0]"}));
  EXPECT_TRUE(
      refuses(unpool(legal, {.kernel_size = {2}, .output_size = {1, 1, 4}}), {"1 or 2 entries"}));
  EXPECT_TRUE(refuses([&] { max_unpool(x, legal, {.kernel_size = {2}, .output_size = {3}}); },
                      {"is 3, but must be from 0 to 2"}));
  EXPECT_TRUE(refuses(
      [&] {
        adaptive_max_pool_backward(x, row({0, 4}, kInt64), {{2}}, out);
      },
      {"indices[0, 1] is 4"}));
  EXPECT_TRUE(refuses([&] { avg_pool(x, {.kernel_size = {2}, .divisor_override = 0}, one); },
                      {"avg_pool: divisor_override is 0"}));
  EXPECT_TRUE(refuses([&] { avg_pool(legal, {.kernel_size = {2}}); }, {"x has type int64"},
                      ErrorCode::kInvalidType));
  EXPECT_TRUE(refuses([&] { avg_pool_backward(one, {.kernel_size = {2}}, out); },
                      {"grad_output has shape [1, 1]"}));
  EXPECT_TRUE(refuses([&] { adaptive_avg_pool(x, {{-1}}, one); }, {"output_size is [-1]"}));
  EXPECT_TRUE(refuses([&] { adaptive_avg_pool(x, {{INT64_MAX}}); }, {"below 2^60"}));
  EXPECT_TRUE(refuses([&] { adaptive_max_pool(x, {}); }, {"output_size is []"}));
  EXPECT_TRUE(out.is_untouched() && one.is_untouched());
}

}  // namespace
}  // namespace poolkit::test
