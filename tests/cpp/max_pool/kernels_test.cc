// The tuned max pooling kernels against the reference, on every target and thread count.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

#include "max_pool/checks.h"
#include "poolkit/poolkit.h"
#include "support/harness.h"
#include "support/random.h"

namespace poolkit::test {
namespace {

// A problem of about `elements` inputs, or fewer.
Case random_case(Random& random, int64_t elements) {
  const auto rank = static_cast<size_t>(random.integer(1, 3));
  std::vector<int64_t> shape(rank + 2), kernel(rank), stride(rank), dilation(rank);
  std::vector<int64_t> before(rank), after(rank);
  shape[0] = random.integer(1, 2);
  shape[1] = random.chance(0.4) ? random.integer(1, 3) : random.size_near_vector(128);
  int64_t room = elements / (shape[0] * shape[1]);
  int64_t taps_left = elements > 10'000 ? 100 : 400;
  for (size_t i = rank; i-- > 0;) {
    int64_t& size = shape[i + 2];
    size = random.chance(0.5) ? random.size_near_vector() : random.integer(1, 40);
    if (size > room || (i == 0 && elements > 10'000)) size = std::max<int64_t>(room, 1);
    room /= size;
    kernel[i] = std::min(random.integer(1, random.pick({3, 3, 3, 7, 36})), taps_left);
    taps_left /= kernel[i];
    stride[i] = random.pick<int64_t>({1, 1, 1, 2, 2, 2, 3, 5, kernel[i]});
    dilation[i] = kernel[i] < 10 ? random.pick({1, 1, 1, 2, 3}) : 1;
    const int64_t span = (kernel[i] - 1) * dilation[i] + 1;
    before[i] = random.pick<int64_t>({0, 0, span / 2, span / 2, random.integer(0, span + 2)});
    after[i] = std::max(random.chance(0.7) ? before[i] : random.integer(0, span + 2),
                        span - size - before[i]);
  }
  const Layout input = random.layout();
  return {.dtype = random.tuned_dtype(),
          .shape = Dims(shape),
          .options = {.kernel_size = Dims(kernel),
                      .stride = Dims(stride),
                      .pad_before = Dims(before),
                      .pad_after = Dims(after),
                      .dilation = Dims(dilation),
                      .ceil_mode = random.chance(0.3)},
          .input = input,
          .pooled = random.chance(0.7) ? input : random.layout(),
          .contents = random.pick({Contents::kNormal, Contents::kTies, Contents::kSpecials})};
}

void check_random_cases(uint64_t first_seed, uint64_t count, int64_t elements) {
  for (uint64_t seed = first_seed; seed < first_seed + count; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    Case c = random_case(random, elements);
    while (c.out(c.dtype).element_count() > 3 * elements) c = random_case(random, elements);
    check_all_kernels(c, random);
    if (testing::Test::HasFailure()) return;
  }
}

TEST(MaxPoolKernels, SmallRandomProblems) { check_random_cases(0, 600, 3000); }

TEST(MaxPoolKernels, RandomProblemsOfManyTilesAndThreads) { check_random_cases(1000, 24, 100'000); }

// Every grid of taps that has code of its own, and the next size up, with and without each stride
// that has.
TEST(MaxPoolKernels, EverySmallWindow) {
  Random random(1);
  for (const DType dtype : kTunedTypes) {
    for (const Layout layout : kDenseLayouts) {
      for (const int64_t size : {1, 2, 3, 4, 5, 6}) {
        for (const int64_t stride : {1, 2, 4}) {
          const Dims shape = layout == Layout::kPlanar ? Dims{1, 2, 7, 70} : Dims{1, 33, 6, 7};
          Case c = dense_case(
              dtype, layout, shape,
              {.kernel_size = {size, size}, .stride = {stride}, .pad_before = {size / 2}});
          c.contents = random.pick({Contents::kTies, Contents::kSpecials});
          check_all_kernels(c, random);
        }
      }
    }
  }
}

// Blocks of running maxima: whole, cut short, in the padding, and longer than the axis.
TEST(MaxPoolKernels, LongWindowsOfStrideOne) {
  Random random(4);
  for (const Layout layout : kDenseLayouts) {
    for (const int64_t size : {5, 6, 7, 13, 32, 33, 45}) {
      for (const int64_t length : {int64_t{4}, size, size + 1, 2 * size + 3}) {
        const int64_t before = random.pick<int64_t>({0, size / 2, size - 1});
        const int64_t after = std::max(random.integer(0, size), size - length - before);
        const int64_t run = random.size_near_vector(80);
        const bool is_row = layout == Layout::kChannelsLast && random.chance(0.5);
        const auto along = [&](int64_t value, int64_t other) {
          return is_row ? Dims{other, value} : Dims{value, other};
        };
        const Dims plane = along(length, layout == Layout::kPlanar ? run : 3);
        Case c = dense_case(random.tuned_dtype(), layout,
                            {1, layout == Layout::kPlanar ? 2 : run, plane[0], plane[1]},
                            {.kernel_size = along(size, 4),
                             .stride = {1},
                             .pad_before = along(before, 2),
                             .pad_after = along(after, 1)});
        c.contents = Contents::kSpecials;
        SCOPED_TRACE(testing::Message() << c);
        for (const Contents contents : {Contents::kNormal, Contents::kSpecials}) {
          check_forward(c, random.tensor(c.x(), contents), IndexKind::kNone, DType::kInt64);
        }
        for (const DType dtype : kValueTypes) check_values_as(dtype, c, random);
      }
    }
  }
}

// One NaN, so that no other raises the alarm for it.
TEST(MaxPoolKernels, ALoneNanInEveryLane) {
  constexpr int64_t kSide = 35;
  for (const DType dtype : kTunedTypes) {
    for (const Layout layout : kDenseLayouts) {
      const Dims shape = layout == Layout::kPlanar ? Dims{1, 1, 2, kSide} : Dims{1, kSide, 2, 1};
      const Case c = dense_case(dtype, layout, shape,
                                {.kernel_size = {2, 2}, .stride = {1}, .pad_before = {0, 1}});
      for (size_t at = 0; at < 2 * kSide; ++at) {
        SCOPED_TRACE(testing::Message() << c << ", NaN at " << at);
        std::vector<double> values(2 * kSide, 1);
        values[at] = std::copysign(std::numeric_limits<double>::quiet_NaN(), at % 3 == 0 ? -1 : 1);
        const TestTensor x(c.x());
        x.assign(values);
        check_forward(c, x, IndexKind::kNone, DType::kInt64);
        check_forward(c, x, IndexKind::kPlane, DType::kInt64);
      }
    }
  }
}

// Halves are compared as integer keys, so pair every pattern with its neighbour and with another.
TEST(MaxPoolKernels, EveryHalfPattern) {
  constexpr int64_t kPatterns = 1 << 16;
  for (const DType dtype : {DType::kFloat16, DType::kBFloat16}) {
    const Case c = dense_case(dtype, Layout::kPlanar, {1, 1, 3, kPatterns},
                              {.kernel_size = {2, 1}, .stride = {1}});
    const TestTensor x(c.x());
    auto* const bits = static_cast<uint16_t*>(x.data());
    for (int64_t i = 0; i < kPatterns; ++i) {
      bits[i] = static_cast<uint16_t>(i + 1);
      bits[kPatterns + i] = static_cast<uint16_t>(i);
      bits[2 * kPatterns + i] = static_cast<uint16_t>(i * 40503);
    }
    check_forward(c, x, IndexKind::kNone, DType::kInt64);
  }
}

TEST(MaxPoolKernels, PaddingNeverWinsOverNegativeInfinity) {
  for (const Layout layout : kDenseLayouts) {
    const Case c = dense_case(DType::kFloat32, layout, {1, 9, 3, 10, 19},
                              {.kernel_size = {3, 9, 9}, .stride = {1}, .pad_before = {1, 4, 4}});
    const TestTensor x = filled(c.shape, -std::numeric_limits<double>::infinity()).as(c.x());
    check_forward(c, x, IndexKind::kWindow, DType::kUInt8);
    check_grad(c, x, ramp(c.shape), layout);
  }
}

// Any legal index may come back, though no forward pass would give it: a tap in the padding, or a
// cell far from its window and so in another task's band.
TEST(MaxPoolKernels, BackwardTakesIndicesThatNoForwardPassGives) {
  Random random(2);
  for (const DType dtype : {DType::kFloat32, DType::kBFloat16}) {
    for (const Layout layout : kDenseLayouts) {
      const Case c = dense_case(dtype, layout, {1, 2, 24, 40, 50},
                                {.kernel_size = {3, 2, 3}, .stride = {2}, .pad_before = {1}});
      const TestTensor grad_output = random.tensor(c.out(dtype));
      const TestTensor taps(c.out(DType::kUInt8));
      taps.generate([&] { return static_cast<double>(random.integer(0, 17)); });
      check_backward(c, grad_output, taps, IndexKind::kWindow);

      const TestTensor cells(c.out(DType::kInt64));
      max_pool(random.tensor(c.x()), c.with(IndexKind::kPlane), TestTensor(c.out(dtype)), cells);
      std::vector<double> values = cells.values();
      values[random.integer(0, 1000)] = 24 * 40 * 50 - 1;
      cells.assign(values);
      check_backward(c, grad_output, cells, IndexKind::kPlane);
    }
  }
}

TEST(MaxPoolKernels, BroadcastGradient) {
  Random random(3);
  for (const Layout layout : kDenseLayouts) {
    const Case c = dense_case(DType::kFloat32, layout, {2, 17, 4, 9, 20},
                              {.kernel_size = {3, 3, 3}, .stride = {2}, .pad_before = {1}});
    const TestTensor x = random.tensor(c.x());
    const TestTensor indices(c.out(DType::kInt64));
    max_pool(x, c.with(IndexKind::kPlane), TestTensor(c.out(c.dtype)), indices);
    const TestTensor ones(TensorDesc{c.dtype, indices.desc().shape, {0, 0, 0, 0, 0}});
    *static_cast<float*>(ones.data()) = 1;
    check_backward(c, ones, indices, IndexKind::kPlane);
    check_grad(c, x, ones, layout);
  }
}

// A tile holds only some of the channels that would fill its vectors.
TEST(MaxPoolKernels, WindowsTooLargeForTheCache) {
  const Case c = dense_case(DType::kFloat32, Layout::kChannelsLast, {1, 13, 301, 302},
                            {.kernel_size = {300, 300}, .stride = {1}});
  const TestTensor x = Random(6).tensor(c.x());
  check_forward(c, x, IndexKind::kNone, DType::kInt64);
  check_forward(c, x, IndexKind::kWindow, DType::kInt32);
}

TEST(MaxPoolKernels, GlobalPoolingWithAnyStride) {
  Random random(7);
  for (const Layout layout : kDenseLayouts) {
    for (const int64_t stride : {1, 40}) {
      const MaxPoolOptions options{.kernel_size = {2, 40, 36}, .stride = {stride}};
      check_all_kernels(dense_case(DType::kFloat32, layout, {1, 9, 2, 40, 36}, options), random);
    }
  }
}

}  // namespace
}  // namespace poolkit::test
