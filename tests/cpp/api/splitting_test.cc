// Work splits finely enough for a large machine, also where an obvious axis has one element.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>

#include "poolkit/poolkit.h"
#include "support/harness.h"

namespace poolkit::test {
namespace {

constexpr int kCores = 64;
constexpr Layout kLayouts[] = {Layout::kPlanar, Layout::kChannelsLast};

Tensor zeros(const TensorDesc& desc) {
  Tensor tensor(desc);
  std::memset(tensor.data(), 0, desc.element_count() * size_of(desc.dtype));
  return tensor;
}

// How many threads the last stage of a run asks for. None of its work is done.
template <class Run>
int threads_of(const Plan& plan, const Run& run) {
  int threads = 1;
  const auto count = [](void* result, int slots, Executor::Work /*work*/, void* /*argument*/) {
    *static_cast<int*>(result) = slots;
  };
  run(Workspace(plan, {.slots = kCores, .launch = count, .context = &threads}));
  return threads;
}

void expect_pooling_to_fill_the_cores(const Dims& shape, const MaxPoolOptions& options) {
  for (const Layout layout : kLayouts) {
    const TensorDesc desc = describe(DType::kFloat32, shape, layout);
    SCOPED_TRACE(testing::Message() << desc);
    Tensor x = zeros(desc);
    Tensor grad_input(desc);
    for_each_target([&] {
      const MaxPoolPlan forward(desc, options);
      Tensor y = zeros(forward.output());
      EXPECT_EQ(kCores, threads_of(forward, [&](const RunContext& context) {
                  forward.run(x.data(), y.data(), nullptr, context);
                }));
      const MaxPool3dGradPlan backward(desc, y.desc(), options);
      EXPECT_EQ(kCores, threads_of(backward, [&](const RunContext& context) {
                  backward.run(x.data(), y.data(), grad_input.data(), context);
                }));
    });
  }
}

TEST(Splitting, MaxPoolingOfOneImage) {
  expect_pooling_to_fill_the_cores({1, 64, 2, 160, 160}, {.kernel_size = {2, 2, 2}});
  expect_pooling_to_fill_the_cores({1, 64, 2, 160, 160},
                                   {.kernel_size = {3, 3, 3}, .stride = {2}, .pad_before = {1}});
}

TEST(Splitting, MaxPoolingOfOneChannel) {
  expect_pooling_to_fill_the_cores(
      {1, 1, 1, 1600, 1600}, {.kernel_size = {1, 3, 3}, .stride = {1}, .pad_before = {0, 1, 1}});
}

TEST(Splitting, MaxPoolingOfOneLongRow) {
  const Tensor x = zeros(describe(DType::kFloat32, {1, 1, 2, 2'000'000}));
  for_each_target([&] {
    const MaxPoolPlan plan(x.desc(), {.kernel_size = {2, 2}});
    Tensor out(plan.output());
    EXPECT_EQ(kCores, threads_of(plan, [&](const RunContext& context) {
                plan.run(x.data(), out.data(), nullptr, context);
              }));
  });
}

TEST(Splitting, AFewBoxesOnOneChannel) {
  const Tensor x = zeros(describe(DType::kFloat32, {1, 1, 512, 512}));
  Tensor boxes = zeros(describe(DType::kFloat32, {2, 5}));
  const float whole_map[] = {0, 0, 0, 511, 511, 0, 0, 0, 511, 511};
  std::ranges::copy(whole_map, static_cast<float*>(boxes.data()));
  for_each_target([&] {
    const RoiAlignPlan plan(x.desc(), boxes.desc(), {.output_size = {256, 256}});
    Tensor out(plan.output());
    EXPECT_EQ(kCores, threads_of(plan, [&](const RunContext& context) {
                plan.run(x.data(), boxes.data(), out.data(), context);
              }));
  });
}

}  // namespace
}  // namespace poolkit::test
