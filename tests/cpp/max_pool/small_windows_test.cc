// The kernels for small square windows. A NaN sends a whole call to the general kernels, so most of
// these inputs have none.
#include <gtest/gtest.h>

#include <algorithm>
#include <cfenv>
#include <cmath>
#include <cstdint>
#include <limits>
#include <thread>
#include <utility>
#include <vector>

#include "max_pool/checks.h"
#include "support/harness.h"

namespace poolkit::test {
namespace {

struct Square {
  int64_t kernel, stride;
};
constexpr Square kSquares[] = {{2, 2}, {3, 2}, {3, 1}, {5, 1}};

Case random_square_case(Random& random, int64_t channels, int64_t height, int64_t width,
                        Layout layout) {
  const auto [kernel, stride] = kSquares[random.integer(0, 3)];
  const int64_t slices = random.integer(1, 3);
  const Dims kernels{slices, kernel, kernel};
  const Dims sizes{random.pick<int64_t>({1, 1, 2, 5}), height, width};
  Dims before = kernels;
  Dims after = kernels;
  for (int axis = 0; axis < 3; ++axis) {
    before[axis] = random.integer(0, kernels[axis] / 2);
    after[axis] = std::max(random.integer(0, (kernels[axis] + 1) / 2),
                           kernels[axis] - sizes[axis] - before[axis]);
  }
  Case c = dense_case(random.tuned_dtype(), layout,
                      {random.integer(1, 2), channels, sizes[0], height, width},
                      {.kernel_size = kernels,
                       .stride = {random.integer(1, 3), stride, stride},
                       .pad_before = before,
                       .pad_after = after,
                       .ceil_mode = random.chance(0.3)});
  if (random.chance(0.1)) c.pooled = random.layout();
  c.contents =
      random.chance(0.1) ? Contents::kSpecials : random.pick({Contents::kNormal, Contents::kTies});
  return c;
}

// Otherwise the tests below could pass without meeting them.
TEST(SmallWindows, HaveKernelsOfTheirOwn) {
  for_each_target([] {
    for (const Layout layout : kDenseLayouts) {
      for (const auto [kernel, stride] : kSquares) {
        const Case c =
            dense_case(DType::kFloat16, layout, {1, 32, 2, 32, 64},
                       {.kernel_size = {1, kernel, kernel}, .stride = {1, stride, stride}});
        const MaxPoolOptions indexed = c.with(IndexKind::kWindow);
        expect_kernel(MaxPoolPlan(c.x(), c.options), "sliding");
        expect_kernel(MaxPoolPlan(describe(DType::kFloat32, c.shape, layout), c.options),
                      kernel == 2 ? "halving" : "sliding");
        for (const DType dtype : kValueTypes) {
          const bool has_two_lanes = dtype == DType::kFloat64 && !simd_target().starts_with("avx");
          expect_kernel(
              MaxPoolPlan(describe(dtype, {1, 64, 2, 8, 128}, layout), c.options),
              has_two_lanes && kernel == 5 && layout == Layout::kPlanar ? "separable" : "sliding");
        }
        if (layout == Layout::kPlanar) {
          expect_kernel(MaxPoolPlan(c.x(), indexed), "sliding_indexed");
          expect_kernel(MaxPool3dGradPlan(c.x(), c.out(c.dtype), c.options),
                        kernel == 2 ? "halving" : "sliding_scatter");
        }
        if (kernel == 5) continue;
        expect_kernel(MaxPoolBackwardPlan(c.out(c.dtype), c.out(DType::kUInt8), c.x(), indexed),
                      layout == Layout::kPlanar ? "gather" : "direct");
      }
    }
  });
}

TEST(SmallWindows, PlanesOfEveryWidth) {
  Random random(1);
  for (int64_t width = 1; width <= 140 && !HasFailure(); ++width) {
    for (int i = 0; i < 2; ++i) {
      check_all_kernels(random_square_case(random, random.integer(1, 3), random.integer(1, 9),
                                           width, Layout::kPlanar),
                        random);
    }
  }
}

// A vector holds up to 64 of them.
TEST(SmallWindows, WideRowsOfBytes) {
  Random random(9);
  for (int64_t width = 120; width <= 400 && !HasFailure(); ++width) {
    check_values_as(random.pick({DType::kUInt8, DType::kInt8}),
                    random_square_case(random, 1, random.integer(2, 5), width, Layout::kPlanar),
                    random);
  }
}

TEST(SmallWindows, PixelsOfEverySize) {
  Random random(2);
  for (int64_t channels = 1; channels <= 140 && !HasFailure(); ++channels) {
    check_all_kernels(
        random_square_case(random, channels, random.integer(1, 7),
                           random.integer(1, 7) + 300 / (channels + 4), Layout::kChannelsLast),
        random);
  }
}

TEST(SmallWindows, ManyTilesAndThreads) {
  Random random(3);
  for (int i = 0; i < 3 && !HasFailure(); ++i) {
    check_all_kernels(random_square_case(random, 1, 90, 210, Layout::kPlanar), random);
    check_all_kernels(random_square_case(random, 130, 14, 15, Layout::kPlanar), random);
    check_all_kernels(random_square_case(random, 33, 40, 19, Layout::kChannelsLast), random);
    check_all_kernels(random_square_case(random, 195, 3, 130, Layout::kChannelsLast), random);
  }
}

TEST(SmallWindows, ThatHalveTheInput) {
  Random random(4);
  for (const DType dtype : kTunedTypes) {
    for (const Layout layout : kDenseLayouts) {
      for (const int64_t run : {4, 8, 16, 19, 37}) {
        const int64_t slices = random.integer(1, 2);
        const Dims shape =
            layout == Layout::kPlanar ? Dims{2, 3, 4, 6, 2 * run} : Dims{2, run, 4, 6, 4};
        const Case c = dense_case(dtype, layout, shape, {.kernel_size = {slices, 2, 2}});
        SCOPED_TRACE(testing::Message() << c);
        const TestTensor x = random.tensor(c.x(), Contents::kTies);
        check_forward(c, x, IndexKind::kNone, DType::kInt64);
        check_grad(c, x, random.tensor(c.out(dtype)), layout);
        check_grad(c, x, random.tensor(c.out(dtype), Contents::kSpecials), layout);
      }
    }
  }
}

// A sum starts from zero, even that of one window.
TEST(SmallWindows, GiveNoNegativeZero) {
  for (const int64_t kernel : {2, 3}) {
    const Case c = dense_case(DType::kFloat32, Layout::kChannelsLast, {1, 64, 2, 4, 12},
                              {.kernel_size = {1, kernel, kernel}, .stride = {1, 2, 2}});
    const TestTensor grad_output = filled(c.out(c.dtype).shape, -0.0).as(c.out(c.dtype));
    for_each_target([&] {
      const TestTensor grad_input(c.x());
      max_pool3d_grad(ramp(c.shape).as(c.x()), grad_output, c.options, grad_input);
      for (const double value : grad_input.values()) ASSERT_FALSE(std::signbit(value));
    });
  }
}

// A gradient that is not finite must reach the chosen cell alone.
TEST(SmallWindows, GatherAnyGradient) {
  Random random(5);
  for (const Layout layout : kDenseLayouts) {
    for (const int64_t kernel : {1, 2, 3, 4}) {
      for (const int64_t stride : {1, 2}) {
        const Case c = dense_case(random.tuned_dtype(), layout, {1, 17, 9, 75},
                                  {.kernel_size = {random.integer(1, 3), kernel},
                                   .stride = {random.integer(1, 2), stride},
                                   .pad_before = {0, random.integer(0, kernel - 1)},
                                   .pad_after = {random.integer(0, 5)}});
        SCOPED_TRACE(testing::Message() << c);
        const TestTensor taps(c.out(DType::kUInt8));
        const int64_t last = c.options.kernel_size[0] * kernel - 1;
        taps.generate([&] { return static_cast<double>(random.integer(0, last)); });
        check_backward(c, random.tensor(c.out(c.dtype), Contents::kSpecials), taps,
                       IndexKind::kWindow);
      }
    }
  }
}

TEST(SmallWindows, PaddingNeverWinsOverNegativeInfinity) {
  for (const Layout layout : kDenseLayouts) {
    for (const auto [kernel, stride] : kSquares) {
      for (const int64_t width : {9, 70}) {
        const Case c = dense_case(DType::kFloat32, layout, {1, 16, 2, 4, width},
                                  {.kernel_size = {3, kernel, kernel},
                                   .stride = {1, stride, stride},
                                   .pad_before = {1, kernel / 2, kernel / 2}});
        SCOPED_TRACE(testing::Message() << c);
        const TestTensor x = filled(c.shape, -std::numeric_limits<double>::infinity()).as(c.x());
        check_forward(c, x, IndexKind::kWindow, DType::kUInt8);
      }
    }
  }
}

void check_a_nan_in_each_cell(const Case& c) {
  const auto count = static_cast<size_t>(c.x().element_count());
  const TestTensor grad_output = ramp(c.out(c.dtype).shape).as(c.out(c.dtype));
  const bool has_gradient = c.options.kernel_size[1] == 2;
  // Every cell of a plane, and a varying few of each pixel's channels.
  for (size_t at = 0; at < count && !testing::Test::HasFailure(); at += c.shape[1] > 1 ? 37 : 1) {
    SCOPED_TRACE(testing::Message() << c << ", NaN at " << at);
    std::vector<double> values(count, 1);
    values[at] = std::numeric_limits<double>::quiet_NaN();
    const TestTensor x(c.x());
    x.assign(values);
    check_forward(c, x, IndexKind::kNone, DType::kInt64);
    check_forward(c, x, IndexKind::kPlane, DType::kInt64);
    if (has_gradient) check_grad(c, x, grad_output, c.input);
  }
}

TEST(SmallWindows, NoticeALoneNanAnywhere) {
  for (const auto [kernel, stride] : kSquares) {
    for (const int64_t pad : {int64_t{0}, kernel / 2}) {
      const MaxPoolOptions options{.kernel_size = {1, kernel, kernel},
                                   .stride = {1, stride, stride},
                                   .pad_before = {0, pad, pad}};
      for (const int64_t width : {14, 70}) {
        check_a_nan_in_each_cell(
            dense_case(DType::kFloat32, Layout::kPlanar, {1, 1, 1, kernel, width}, options));
      }
      check_a_nan_in_each_cell(
          dense_case(DType::kFloat32, Layout::kChannelsLast, {1, 65, 1, kernel, 12}, options));
    }
  }
}

// The flag that reports a NaN belongs to the thread that met it.
TEST(SmallWindows, NoticeANanOnAnyThread) {
  const Case c = dense_case(DType::kFloat32, Layout::kPlanar, {1, 16, 128, 128},
                            {.kernel_size = {3, 3}, .stride = {2}, .pad_before = {1}});
  const TestTensor x = Random(6).tensor(c.x());
  static_cast<float*>(x.data())[c.x().element_count() - 1] =
      std::numeric_limits<float>::quiet_NaN();
  const auto on_another_thread = [](void*, int count, Executor::Work work, void* argument) {
    for (int slot = 0; slot < count; ++slot) std::thread(work, argument, slot).join();
  };
  for_each_target([&] {
    const MaxPoolPlan plan(c.x(), c.options);
    const TestTensor out(plan.output());
    plan.run(x.data(), out.data(), nullptr,
             Workspace(plan, {.slots = 4, .launch = on_another_thread}));
    EXPECT_TRUE(std::isnan(out.values().back()));
  });
}

// A false alarm would give the right result, from a second kernel and so a second launch.
TEST(SmallWindows, RaiseTheAlarmOnlyForANan) {
  const auto counting = [](void* launches, int count, Executor::Work work, void* argument) {
    ++*static_cast<int*>(launches);
    for (int slot = 0; slot < count; ++slot) work(argument, slot);
  };
  for (const Layout layout : kDenseLayouts) {
    for (const auto [kernel, stride] : kSquares) {
      const Case c = dense_case(DType::kFloat32, layout, {1, 16, 64, 80},
                                {.kernel_size = {kernel, kernel}, .stride = {stride}});
      SCOPED_TRACE(testing::Message() << c);
      const TestTensor x = Random(8).tensor(c.x());
      const TestTensor nans = filled(c.shape, std::numeric_limits<double>::quiet_NaN()).as(c.x());
      static_cast<float*>(x.data())[0] = std::numeric_limits<float>::infinity();
      static_cast<float*>(x.data())[16] = -std::numeric_limits<float>::infinity();
      for_each_target([&] {
        int launches = 0;
        const MaxPoolPlan plan(c.x(), c.options);
        const Workspace workspace(plan, {.slots = 2, .launch = counting, .context = &launches});
        const RunContext context = workspace;
        std::ranges::fill(context.workspace, std::byte{0xFF});  // NaN
        const auto launches_on = [&](const TestTensor& input) {
          plan.run(input.data(), TestTensor(plan.output()).data(), nullptr, context);
          return std::exchange(launches, 0);
        };
        std::feraiseexcept(FE_INVALID);
        EXPECT_EQ(launches_on(x), 1);
        EXPECT_EQ(launches_on(nans), 2);
      });
    }
  }
}

TEST(SmallWindows, LeaveTheCallersInvalidFlagAsItWas) {
  const Case c = dense_case(DType::kFloat32, Layout::kPlanar, {1, 1, 9, 40},
                            {.kernel_size = {3, 3}, .stride = {1}});
  const TestTensor x = Random(7).tensor(c.x());
  const TestTensor out(c.out(c.dtype));
  for_each_target([&] {
    for (const int flag : {0, FE_INVALID}) {
      std::feclearexcept(FE_INVALID);
      std::feraiseexcept(flag);
      max_pool(x, c.options, out);
      EXPECT_EQ(std::fetestexcept(FE_INVALID), flag);
    }
  });
}

}  // namespace
}  // namespace poolkit::test
