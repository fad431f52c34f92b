// The direct kernels of channels-last tensors, and the small planes that are transposed for them.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <limits>
#include <vector>

#include "max_pool/checks.h"
#include "support/harness.h"

namespace poolkit::test {
namespace {

// Any stride, dilation and padding that leave each window a real cell.
Case random_direct_case(Random& random, Layout layout, const Dims& shape) {
  std::vector<int64_t> kernel, stride, dilation, before, after;
  for (int axis = 2; axis < shape.size(); ++axis) {
    kernel.push_back(random.integer(1, shape.size() == 5 ? 3 : 4));
    stride.push_back(random.pick({1, 2, 2, 3, 5}));
    dilation.push_back(std::min(random.pick<int64_t>({1, 1, 2, 3}), shape[axis]));
    const int64_t span = (kernel.back() - 1) * dilation.back() + 1;
    before.push_back(random.integer(0, span / 2));
    after.push_back(std::max(random.integer(0, span / 2), span - shape[axis] - before.back()));
  }
  Case c = dense_case(random.tuned_dtype(), layout, shape,
                      {.kernel_size = Dims(kernel),
                       .stride = Dims(stride),
                       .pad_before = Dims(before),
                       .pad_after = Dims(after),
                       .dilation = Dims(dilation),
                       .ceil_mode = random.chance(0.3)});
  c.contents = random.chance(0.1) ? Contents::kSpecials : Contents::kTies;
  return c;
}

// For tensors too large to check on every target and thread count. `call` fills a dense result.
void expect_reference_bits(const Case& c, const auto& call) {
  const TestTensor tuned(c.x()), reference(c.x());
  MaxPoolOptions options = c.options;
  call(options, tuned);
  options.implementation = Implementation::kReference;
  call(options, reference);
  const auto bytes = static_cast<size_t>(c.x().element_count() * size_of(c.dtype));
  EXPECT_EQ(std::memcmp(tuned.data(), reference.data(), bytes), 0);
}

// Otherwise the tests below could pass without meeting them.
TEST(ChannelLanes, HaveKernelsOfTheirOwn) {
  for_each_target([] {
    const auto expect_all = [](const Case& c, const char* values, const char* indexed) {
      const MaxPoolOptions options = c.with(IndexKind::kWindow);
      for (const DType dtype : {DType::kFloat32, DType::kInt8}) {
        expect_kernel(MaxPoolPlan(describe(dtype, c.shape, c.input), c.options), values);
      }
      expect_kernel(MaxPoolPlan(c.x(), options), indexed);
      expect_kernel(MaxPoolBackwardPlan(c.out(c.dtype), c.out(DType::kUInt8), c.x(), options),
                    values);
    };
    const MaxPoolOptions options{.kernel_size = {2, 3}, .stride = {2}};
    expect_all(dense_case(DType::kFloat16, Layout::kChannelsLast, {1, 64, 9, 9}, options), "direct",
               "direct_indexed");
    expect_all(dense_case(DType::kFloat16, Layout::kPlanar, {4, 300, 4, 3}, options), "transposed",
               "transposed");
  });
}

TEST(ChannelLanes, PixelsOfEverySize) {
  Random random(1);
  for (int64_t channels = 4; channels <= 270 && !HasFailure(); channels += 1 + channels / 40) {
    const Dims shape = random.chance(0.7)
                           ? Dims{2, channels, random.integer(1, 7), random.integer(1, 9)}
                           : Dims{1, channels, random.integer(1, 4), 3, random.integer(1, 6)};
    Case c = random_direct_case(random, Layout::kChannelsLast, shape);
    if (random.chance(0.2)) c.input = Layout::kChannelsLastSlice;
    if (random.chance(0.2)) c.pooled = Layout::kChannelsLastSlice;
    check_all_kernels(c, random);
  }
}

// Steps of up to eight vectors, the last of which overlaps.
TEST(ChannelLanes, ValuesOfEveryNumberOfVectors) {
  Random random(6);
  for (int64_t channels = 16; channels <= 1100 && !HasFailure(); channels += 1 + channels / 16) {
    const Case c = dense_case(random.tuned_dtype(), Layout::kChannelsLast, {1, channels, 7},
                              {.kernel_size = {3}, .stride = {2}});
    SCOPED_TRACE(testing::Message() << c);
    check_forward(c, random.tensor(c.x()), IndexKind::kNone, DType::kInt64);
    for (const DType dtype : kValueTypes) check_values_as(dtype, c, random);
  }
}

TEST(ChannelLanes, RowsThatAreCutIntoTiles) {
  Random random(2);
  for (int i = 0; i < 8 && !HasFailure(); ++i) {
    const Dims shape{1, 130, random.integer(1, 2), random.integer(400, 700)};
    check_all_kernels(random_direct_case(random, Layout::kChannelsLast, shape), random);
  }
}

// Each tile of it is cleared before it is summed.
TEST(ChannelLanes, AGradientBeyondTheCache) {
  const Case c = dense_case(DType::kFloat32, Layout::kChannelsLast, {1, 64, 3, 22'000},
                            {.kernel_size = {2, 3}, .stride = {9, 40}});
  Random random(3);
  const TestTensor taps(c.out(DType::kUInt8));
  taps.generate([&] { return static_cast<double>(random.integer(0, 5)); });
  const TestTensor grad_output = random.tensor(c.out(c.dtype));
  expect_reference_bits(c, [&](MaxPoolOptions options, const TestTensor& grad_input) {
    options.indices = IndexKind::kWindow;
    max_pool_backward(grad_output, taps, options, grad_input);
  });
}

// Its indices are kept for only a few of them at a time.
TEST(ChannelLanes, MaxPool3dGradOfManyImages) {
  const Case c = dense_case(DType::kBFloat16, Layout::kChannelsLast, {5, 64, 1, 1, 10'001},
                            {.kernel_size = {1, 1, 2}, .stride = {1}});
  for_each_target(
      [&] { expect_kernel(MaxPool3dGradPlan(c.x(), c.out(c.dtype), c.options), "direct"); });
  Random random(5);
  const auto repeated = [&](const TensorDesc& desc) {  // Quicker to draw than every element.
    const TestTensor tensor(desc);
    auto* const bits = static_cast<uint16_t*>(tensor.data());
    for (int64_t i = 0; i < desc.element_count(); ++i) {
      bits[i] = i < 1009 ? static_cast<uint16_t>(random.integer(0x3F00, 0x4000)) : bits[i - 1009];
    }
    return tensor;
  };
  const TestTensor x = repeated(c.x()), grad_output = repeated(c.out(c.dtype));
  expect_reference_bits(c, [&](const MaxPoolOptions& options, const TestTensor& grad_input) {
    max_pool3d_grad(x, grad_output, options, grad_input);
  });
}

// With too few planes for a group, with whole groups, and with a remainder.
TEST(ChannelLanes, SmallPlanesInAnyNumber) {
  Random random(4);
  for (int i = 0; i < 60 && !HasFailure(); ++i) {
    const int64_t planes = random.pick<int64_t>({15, 64, 67, 256, 333});
    const int64_t batch = planes > 100 ? random.integer(1, 4) : 1;
    const int64_t side = planes * batch > 300 ? 4 : 9;
    const Dims shape = i % 4 == 0
                           ? Dims{batch, planes, 2, random.integer(1, 3), random.integer(2, side)}
                           : Dims{batch, planes, random.integer(1, side), random.integer(2, side)};
    check_all_kernels(random_direct_case(random, Layout::kPlanar, shape), random);
  }
}

TEST(ChannelLanes, NoticeALoneNan) {
  for (const Layout layout : kDenseLayouts) {
    for (const DType dtype : {DType::kFloat32, DType::kFloat64}) {
      const Case c =
          dense_case(dtype, layout, {2, 70, 4, 3}, {.kernel_size = {2, 3}, .stride = {1}});
      const auto count = static_cast<size_t>(c.x().element_count());
      for (size_t at = 0; at < count; at += 73) {
        SCOPED_TRACE(testing::Message() << c << ", NaN at " << at);
        std::vector<double> values(count, 1);
        values[at] = std::numeric_limits<double>::quiet_NaN();
        const TestTensor x(c.x());
        x.assign(values);
        check_forward(c, x, IndexKind::kNone, DType::kInt64);
        if (dtype == DType::kFloat32) check_forward(c, x, IndexKind::kPlane, DType::kInt32);
      }
    }
  }
}

}  // namespace
}  // namespace poolkit::test
