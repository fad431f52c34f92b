// Large max pooling problems keep a tuned kernel and a small workspace. Only plans are made.
#include <gtest/gtest.h>

#include <cstddef>

#include "poolkit/poolkit.h"
#include "support/harness.h"

namespace poolkit::test {
namespace {

constexpr size_t kMebibyte = 1 << 20;

void expect_tuned_within(const Plan& plan, size_t mebibytes) {
  EXPECT_NE(plan.kernel_name(), "reference");
  EXPECT_LT(plan.workspace_size(Executor{}), mebibytes * kMebibyte);
}

void expect_all_within(size_t mebibytes, const Dims& shape, MaxPoolOptions options) {
  for_each_target([&] {
    for (const Layout layout : {Layout::kPlanar, Layout::kChannelsLast}) {
      const TensorDesc x = describe(DType::kFloat16, shape, layout);
      SCOPED_TRACE(testing::Message() << x);
      options.indices = IndexKind::kNone;
      const MaxPoolPlan values(x, options);
      expect_tuned_within(values, mebibytes);
      if (options.kernel_size.size() == 3) {
        expect_tuned_within(MaxPool3dGradPlan(x, values.output(), options), mebibytes);
      }
      options.indices = IndexKind::kPlane;
      const MaxPoolPlan indexed(x, options);
      expect_tuned_within(indexed, mebibytes);
      expect_tuned_within(MaxPoolBackwardPlan(values.output(), *indexed.indices(), x, options),
                          mebibytes);
    }
  });
}

TEST(MaxPoolWorkspace, DoesNotGrowWithTheInput) {
  expect_all_within(4, {8, 2048, 1000, 1000}, {.kernel_size = {3, 3}, .stride = {2}});
  expect_all_within(8, {1, 2, 20'000, 20'000}, {.kernel_size = {31, 31}, .stride = {1}});
  expect_all_within(4, {1, 64, 500'000'000}, {.kernel_size = {400}, .stride = {160}});
  expect_all_within(4, {1, 64, 8, 112, 112},
                    {.kernel_size = {3, 3, 3}, .stride = {1}, .pad_before = {1}});
}

TEST(MaxPoolWorkspace, IsBoundedForWideVolumes) {
  for (const int64_t width : {128, 256, 512}) {
    expect_all_within(5, {1, 90, 4, 16, width},
                      {.kernel_size = {3, 5, 5}, .stride = {1}, .padding = Padding::kSame});
    expect_all_within(5, {1, 90, 4, 16, width}, {.kernel_size = {3, 3, 3}, .stride = {2}});
  }
}

TEST(MaxPoolWorkspace, IsBoundedForHugeWindows) {
  expect_all_within(17, {1, 16, 512, 512}, {.kernel_size = {257, 257}, .stride = {1}});
  expect_all_within(4, {1, 64, 257, 257}, {.kernel_size = {257, 257}, .stride = {1}});
}

TEST(MaxPoolWorkspace, FollowsThePlaneForWindowsBeyondAnyTile) {
  for (const int64_t size : {601, 1025, 2001, 9001}) {
    expect_all_within(80, {1, 1, 2048, 2048},
                      {.kernel_size = {size, size}, .stride = {1}, .padding = Padding::kSame});
  }
}

TEST(MaxPoolWorkspace, IsNotSpentOnPadding) {
  for_each_target([] {
    const MaxPoolPlan plan(describe(DType::kFloat32, {1, 8, 5, 5}),
                           {.kernel_size = {40'000, 40'000}, .pad_before = {20'000}});
    EXPECT_EQ(plan.workspace_size(Executor{}), 0U);
  });
}

}  // namespace
}  // namespace poolkit::test
