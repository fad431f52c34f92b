// The tuned kernels of averages, adaptive maxima and unpooling, against the reference.
#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "support/calls.h"
#include "support/harness.h"
#include "support/random_spans.h"

namespace poolkit::test {
namespace {

class SpanKernels : public testing::Test {
 protected:
  void SetUp() override {
    if (simd_targets().size() == 1) GTEST_SKIP() << "There is no SIMD target.";
  }

  void choose_storage() {
    dtype_ = random_.chance(0.6) ? DType::kFloat32 : random_.tuned_dtype();
    layout_ = random_.layout();
  }
  // Mostly in the chosen layout.
  TensorDesc desc(const Dims& shape, std::optional<DType> dtype = {}) {
    return describe(dtype.value_or(dtype_), shape,
                    random_.chance(1 - strays_) ? layout_ : random_.layout());
  }
  TestTensor tensor(const Dims& shape) {
    return random_.tensor(desc(shape),
                          random_.chance(0.15) ? Contents::kSpecials : Contents::kNormal);
  }

  void count(const Trial& trial) {
    const std::string name = check(trial);
    ++served_[name.substr(name.find('/') + 1)];
  }

  template <class Forward, class Backward, class Options>
  void check_average(const Dims& shape, const Options& options) {
    const Dims pooled = Forward(describe(DType::kFloat32, shape), options).output().shape;
    SCOPED_TRACE(testing::Message() << shape << " to " << pooled);
    count(average_trial<Forward>(options, tensor(shape), desc(pooled)));
    count(average_backward_trial<Backward>(options, tensor(pooled), desc(shape)));
  }

  void check_windows(const Dims& shape, const AvgPoolOptions& options) {
    SCOPED_TRACE(testing::Message()
                 << "kernel " << options.kernel_size << ", stride " << options.stride << ", pads "
                 << options.pad_before << options.pad_after << ", dilation " << options.dilation);
    check_average<AvgPoolPlan, AvgPoolBackwardPlan>(shape, options);
  }

  void check_dense(const Dims& shape, Layout layout, const AvgPoolOptions& options) {
    layout_ = layout;
    strays_ = 0;
    check_windows(shape, options);
  }

  void check_bins(const Dims& shape, AdaptivePoolOptions options) {
    check_average<AdaptiveAvgPoolPlan, AdaptiveAvgPoolBackwardPlan>(shape, options);
    const TestTensor x =
        random_.tensor(desc(shape), random_.pick({Contents::kTies, Contents::kSpecials}));
    const Dims pooled = AdaptiveMaxPoolPlan(x.desc(), options).output().shape;
    Trial values = max_pool_trial<AdaptiveMaxPoolPlan>(options, x, {desc(pooled)});
    options.return_indices = true;
    Trial indexed =
        max_pool_trial<AdaptiveMaxPoolPlan>(options, x, {desc(pooled), desc(pooled, index_type())});
    Trial backward = max_pool_backward_trial<AdaptiveMaxPoolBackwardPlan>(
        options, tensor(pooled), reference_results(indexed)[1], desc(shape));
    // Plain windows on scattered cells, and planes with gaps, have no tuned kernel.
    values.may_fall_to_reference = indexed.may_fall_to_reference =
        x.desc() == describe(dtype_, shape, Layout::kScattered);
    backward.may_fall_to_reference = true;
    for (const Trial& trial : {values, indexed, backward}) count(trial);
  }

  DType index_type() { return random_.pick({DType::kInt32, DType::kInt64}); }

  // Calls body(shape) for random problems of one to three axes.
  template <class Body>
  void for_each_shape(int count, int64_t elements, const Body& body) {
    for (int i = 0; i < count && !HasFailure(); ++i) {
      SCOPED_TRACE(i);
      choose_storage();
      body(random_planes(random_, random_.pick({1, 2, 2, 2, 3}), elements));
    }
  }

  Random random_{1};
  DType dtype_ = DType::kFloat32;
  Layout layout_ = Layout::kPlanar;
  double strays_ = 0.15;  // The chance of a tensor in another layout.
  std::map<std::string, int> served_;
};

TEST_F(SpanKernels, SmallWindows) {
  for_each_shape(500, 3000, [&](const Dims& shape) {
    check_windows(shape, random_windows(random_, shape, random_.pick({2, 3, 3, 6})));
  });
  EXPECT_GT(served_["row_lanes"], 100);
  EXPECT_GT(served_["channel_lanes"], 100);
}

// Rows that share their loads, and gradients that look their terms up, at every width.
TEST_F(SpanKernels, SquareWindowsOnRowsOfEveryWidth) {
  for (int64_t width = 1; width <= 70 && !HasFailure(); ++width) {
    for (const int64_t stride : {int64_t{1}, int64_t{2}, random_.integer(3, 20)}) {
      choose_storage();
      const int64_t size = random_.integer(2, 5);
      const int64_t pad = width < size ? size / 2 : random_.pick<int64_t>({0, size / 2});
      check_windows({1, random_.integer(1, 3), 13, width}, {.kernel_size = {size, size},
                                                            .stride = {stride},
                                                            .pad_before = {pad},
                                                            .ceil_mode = random_.chance(0.3),
                                                            .count_include_pad = false});
    }
  }
  EXPECT_GT(served_["row_lanes"], 200);
}

// Dense float32 is read in place, and short rows run on into the next plane's results.
TEST_F(SpanKernels, SmallWindowsOnManyDensePlanes) {
  for (int i = 0; i < 400 && !HasFailure(); ++i) {
    SCOPED_TRACE(i);
    const int64_t size = random_.pick({2, 3, 3, 3, 5}), stride = random_.integer(1, 2);
    const int64_t before = random_.integer(0, size / 2), after = random_.integer(0, size - 1);
    const int64_t least = std::max<int64_t>(size - before - after, 1);
    const int64_t width = random_.integer(least, random_.pick({9, 20, 40, 150}));
    const int64_t planes = random_.integer(1, 600 / width), depth = random_.pick({1, 1, 1, 2});
    const Dims shape{1, planes, depth * random_.integer(1, 2), random_.integer(least, 7), width};
    check_dense(shape, Layout::kPlanar,
                {.kernel_size = {depth, size, size},
                 .stride = {depth, stride, stride},
                 .pad_before = {0, before, before},
                 .pad_after = {0, after, after},
                 .ceil_mode = random_.chance(0.3),
                 .count_include_pad = random_.chance(0.3)});
  }
  EXPECT_GT(served_["row_lanes"], 500);
}

// Strips between the ends of a row go together, as do the patches of a tall window.
TEST_F(SpanKernels, WindowsOfEveryHeightOnLongRows) {
  for (int64_t height = 1; height <= 16 && !HasFailure(); ++height) {
    for (const Layout layout : {Layout::kPlanar, Layout::kChannelsLast}) {
      const int64_t taps = random_.chance(0.5) ? height : random_.integer(2, 16);
      check_dense({1, 3, height == 1 ? 1 : height + 2, random_.integer(200, 330)}, layout,
                  {.kernel_size = {height, taps},
                   .stride = {height <= 3 ? random_.integer(1, std::min<int64_t>(taps, 2)) : 1},
                   .pad_before = {height / 2, taps / 2},
                   .count_include_pad = false});
    }
  }
  EXPECT_GT(served_["row_lanes"], 55);
}

// Two rows of results share their loads, in blocks of two, four and eight vectors.
TEST_F(SpanKernels, OverlappingWindowsOnWidePixels) {
  for (int i = 0; i < 60 && !HasFailure(); ++i) {
    SCOPED_TRACE(i);
    dtype_ = random_.tuned_dtype();
    const int64_t size = random_.pick({3, 3, 2, 5});
    check_dense({1, random_.integer(32, 230), random_.integer(5, 8), random_.integer(5, 8)},
                Layout::kChannelsLast,
                {.kernel_size = {size, size},
                 .stride = {random_.integer(1, 2)},
                 .pad_before = {random_.integer(0, size / 2)},
                 .ceil_mode = random_.chance(0.3),
                 .count_include_pad = random_.chance(0.5)});
  }
  EXPECT_GT(served_["channel_lanes"], 100);
}

// Narrow pixels are read past their ends, which is safe only where every axis runs forwards.
TEST_F(SpanKernels, FewChannelsWithAReversedAxis) {
  const AvgPoolOptions options{.kernel_size = {3, 3, 3}, .stride = {3}};
  for (const int64_t channels : {1, 2, 3, 7}) {
    for (int axis = 2; axis < 5; ++axis) {
      TensorDesc x = describe(dtype_, {1, channels, 3, 6, 6}, Layout::kChannelsLast);
      x.strides[axis] *= -1;
      const TensorDesc pooled = AvgPoolPlan(x, options).output();
      for (const TestTensor& beside_either_guard : {random_.tensor(x), random_.tensor(x)})
        count(average_trial<AvgPoolPlan>(options, beside_either_guard, pooled));
    }
  }
  EXPECT_EQ(served_["channel_lanes"], 24);
}

TEST_F(SpanKernels, LargeWindows) {
  for_each_shape(90, 4000, [&](const Dims& shape) {
    const int rank = shape.size() - 2;
    check_windows(shape, random_windows(random_, shape, rank == 1 ? 600 : rank == 2 ? 40 : 12));
  });
  EXPECT_GT(served_["pairwise"], 50);
}

TEST_F(SpanKernels, LongWindowsThatSlideFar) {
  for (const int64_t size : {11, 24, 31, 32, 45}) {
    choose_storage();
    check_windows({1, random_.pick({1, 3}), 30, 500}, {.kernel_size = {size == 11 ? 11 : 13, size},
                                                       .stride = {1},
                                                       .pad_before = {5},
                                                       .dilation = {1, random_.integer(1, 2)}});
  }
}

// Their lengths have each digit in base four, on either axis.
TEST_F(SpanKernels, LongWindowsThatShareBlocks) {
  for (const int64_t size : {17, 22, 31, 32, 47, 130}) {
    choose_storage();
    const int64_t across = 300 / size + 1, far = 3 * size;
    for (const bool is_tall : {true, false}) {
      check_windows({1, random_.pick({1, 2}), is_tall ? far : 20, is_tall ? 20 : far},
                    {.kernel_size = is_tall ? Dims{size, across} : Dims{across, size},
                     .stride = {1},
                     .pad_before = is_tall ? Dims{size / 2, 1} : Dims{1, size / 2},
                     .count_include_pad = false});
    }
  }
  EXPECT_GE(served_["pairwise"], 12);
}

// A row's lanes would meet every tap of these windows, though only two lie over any cell.
TEST_F(SpanKernels, TheGradientOfTwoWindowsAsLongAsTheirRow) {
  check_dense({1, 1, 1000}, Layout::kPlanar, {.kernel_size = {999}, .stride = {1}});
  EXPECT_EQ(served_["channel_lanes"], 1);
}

TEST_F(SpanKernels, WindowsOverWholeFrames) {
  for_each_shape(20, 1, [&](const Dims& /*shape*/) {
    check_windows({2, random_.size_near_vector(), 6, 3, 4},
                  {.kernel_size = {random_.integer(1, 3), 3, 4},
                   .stride = {random_.integer(1, 2)},
                   .pad_before = {1, 0, 0},
                   .count_include_pad = random_.chance(0.5)});
  });
}

TEST_F(SpanKernels, Bins) {
  for_each_shape(300, 5000,
                 [&](const Dims& shape) { check_bins(shape, random_bins(random_, shape)); });
  for (const char* name : {"global", "pairwise", "channel_lanes", "scatter", "widened_scatter"})
    EXPECT_GT(served_[name], 10) << name;
}

TEST_F(SpanKernels, WholePlanesOfEveryHeightAndVeryLongRows) {
  for (int64_t height = 1; height <= 70 && !HasFailure(); ++height) {
    choose_storage();
    const int64_t width =
        height <= 4 ? random_.pick({2047, 2049, 4100, 9000}) : random_.integer(52, 70);
    layout_ = random_.pick({Layout::kPlanar, Layout::kPlanarSlice});
    const int64_t channels = height % 16 == 5 ? 150 : 3;
    check_average<AdaptiveAvgPoolPlan, AdaptiveAvgPoolBackwardPlan>({2, channels, height, width},
                                                                    AdaptivePoolOptions{{1, 1}});
  }
  EXPECT_GT(served_["plane_sums"], 40);
}

TEST_F(SpanKernels, NarrowPlanesOfEveryHeight) {
  layout_ = Layout::kPlanar;
  for (int64_t height = 9; height <= 66 && !HasFailure(); ++height) {
    dtype_ = random_.tuned_dtype();
    check_average<AdaptiveAvgPoolPlan, AdaptiveAvgPoolBackwardPlan>(
        {1, 3, height, random_.integer(height < 17 ? 29 : 16, 33)}, AdaptivePoolOptions{{1, 1}});
  }
  EXPECT_GT(served_["plane_sums"], 40);
}

TEST_F(SpanKernels, WholeRowsOfEveryLength) {
  for (int64_t width = 257; width <= 540 && !HasFailure(); width += 7) {
    choose_storage();
    layout_ = Layout::kPlanar;
    check_average<AdaptiveAvgPoolPlan, AdaptiveAvgPoolBackwardPlan>({1, 3, 1, width},
                                                                    AdaptivePoolOptions{{1, 1}});
  }
  EXPECT_GT(served_["plane_sums"], 20);
}

TEST_F(SpanKernels, ManyTilesAndThreads) {
  for_each_shape(12, 120'000, [&](const Dims& shape) {
    check_windows(shape,
                  random_windows(random_, shape, random_.pick({3, 3, shape.size() == 4 ? 24 : 8})));
    check_bins(shape, random_bins(random_, shape));
  });
}

// More cells than are in hand at once: along the width, the height and the depth.
TEST_F(SpanKernels, HugeBins) {
  for (const Dims& shape :
       {Dims{1, 1, 3, 50'000}, Dims{1, 2, 2500, 33}, Dims{1, 1, 700, 9, 20}, Dims{1, 70, 3, 700}}) {
    for (const Layout layout : {Layout::kPlanar, Layout::kChannelsLast}) {
      dtype_ = random_.pick({DType::kFloat32, DType::kFloat16});
      layout_ = layout;
      check_bins(shape, {shape.size() == 4 ? Dims{2, 3} : Dims{1, 2, 3}});
    }
  }
}

// Maxima meet such a row in parts, and its half-precision gradient is summed in bands.
TEST_F(SpanKernels, BinsOfVeryLongRows) {
  dtype_ = DType::kFloat16;
  for (const Layout layout : {Layout::kPlanar, Layout::kChannelsLast}) {
    layout_ = layout;
    check_bins({1, 2, 2, 200'001}, {{1, 2}});
    check_bins({1, 17, 3, 20'001}, {{2, 2}});
  }
}

TEST_F(SpanKernels, UnpoolingWithRepeatedIndices) {
  const auto check_shape = [&](const Dims& shape) {
    MaxUnpoolOptions options{.kernel_size = shape.size() == 3   ? Dims{2}
                                            : shape.size() == 4 ? Dims{1, 2}
                                                                : Dims{2, 1, 1}};
    const TestTensor indices(desc(shape, index_type()));
    const Dims whole = MaxUnpoolPlan(desc(shape), indices.desc(), options).output().shape;
    const int64_t cells = desc(whole).element_count() / (whole[0] * whole[1]);
    indices.generate([&] { return static_cast<double>(random_.integer(0, cells - 1)); });
    std::vector trials{
        unpool_trial<MaxUnpoolBackwardPlan>(options, tensor(whole), indices, desc(shape))};
    if (random_.chance(0.3)) dtype_ = random_.pick({DType::kInt8, DType::kInt64, DType::kFloat64});
    trials.push_back(unpool_trial<MaxUnpoolPlan>(
        options, random_.tensor(desc(shape), Contents::kTies), indices, desc(whole)));
    for (Trial& trial : trials) {
      trial.may_fall_to_reference = true;  // For planes with gaps.
      count(trial);
    }
  };
  for_each_shape(80, 2000, check_shape);
  for_each_shape(6, 60'000, check_shape);
  EXPECT_GT(served_["scatter"], 40);
  EXPECT_GT(served_["gather"], 40);
}

TEST(SpanWorkspace, IsUnderAMebibyteAThread) {
  const auto expect_small = [](const Plan& plan) {
    EXPECT_NE(plan.kernel_name(), "reference");
    EXPECT_LT(plan.workspace_size({}), 1U << 20) << plan.kernel_name();
  };
  for_each_target([&] {
    for (const Layout layout : {Layout::kPlanar, Layout::kChannelsLast}) {
      for (const Dims& shape :
           {Dims{8, 2048, 1, 1000, 1000}, Dims{1, 3, 1, 5000, 5000}, Dims{2, 64, 200, 200, 200}}) {
        const TensorDesc x = describe(DType::kFloat16, shape, layout);
        for (const int64_t size : {2, 3, 6, 16, 31, 101}) {
          SCOPED_TRACE(testing::Message() << x << ", " << size);
          const int64_t depth = std::min(size, shape[2]);
          for (const int64_t stride : {int64_t{1}, size}) {
            const AvgPoolOptions windows{.kernel_size = {depth, size, size}, .stride = {stride}};
            const AvgPoolPlan plan(x, windows);
            expect_small(plan);
            expect_small(AvgPoolBackwardPlan(plan.output(), x, windows));
          }
          const AdaptivePoolOptions bins{{depth, size, size}};
          const AdaptiveAvgPoolPlan plan(x, bins);
          expect_small(plan);
          expect_small(AdaptiveAvgPoolBackwardPlan(plan.output(), x, bins));
          expect_small(AdaptiveMaxPoolPlan(x, {{depth, size + 1, 7}, /*return_indices=*/true}));
        }
      }
    }
  });
}

TEST(SpanWorkspace, DoesNotMultiplyAHugeBinByTheThreads) {
  const Executor many = thread_executor(64);
  constexpr size_t kCells = 100'000'000;
  for_each_target([&] {
    for (const Dims& shape : {Dims{1, 1, 1, kCells}, Dims{1, 1, kCells, 1}}) {
      const TensorDesc x = describe(DType::kFloat16, shape);
      EXPECT_LT(AdaptiveAvgPoolPlan(x, {{1, 1}}).workspace_size(many), 5 * kCells);
      const AdaptivePoolOptions bins{{1, 1}, /*return_indices=*/true};
      const AdaptiveMaxPoolPlan maxima(x, bins);
      EXPECT_LT(maxima.workspace_size(many), 64U << 20);
      const TensorDesc indices = describe(DType::kInt64, maxima.output().shape);
      EXPECT_LT(AdaptiveMaxPoolBackwardPlan(maxima.output(), indices, x, bins).workspace_size(many),
                1U << 20);
    }
  });
}

// Products of such extents overflow, which the sanitizers report.
TEST(SpanWorkspace, StaysInProportionOnEnormousAxes) {
  const auto check = [](const TensorDesc& x, int64_t bins) {
    SCOPED_TRACE(testing::Message() << x << ", " << bins);
    const auto expect_in_proportion = [&](const Plan& plan) {
      const auto elements = static_cast<size_t>(x.element_count() * bins * bins * bins);
      EXPECT_LT(plan.workspace_size(thread_executor(2)), 64 * elements) << plan.kernel_name();
    };
    const AdaptivePoolOptions options{{bins, bins, bins}};
    const AdaptiveAvgPoolPlan means(x, options);
    expect_in_proportion(means);
    expect_in_proportion(AdaptiveAvgPoolBackwardPlan(means.output(), x, options));
    expect_in_proportion(AdaptiveMaxPoolPlan(x, options));
    expect_in_proportion(AdaptiveMaxPoolPlan(x, {options.output_size, /*return_indices=*/true}));
    const TensorDesc indices = describe(DType::kInt64, means.output().shape);
    expect_in_proportion(AdaptiveMaxPoolBackwardPlan(means.output(), indices, x, options));
    for (const int64_t kernel : {3, 31}) {
      const AvgPoolOptions windows{
          .kernel_size = {kernel, kernel, kernel}, .stride = {bins}, .padding = Padding::kSame};
      const AvgPoolPlan plan(x, windows);
      expect_in_proportion(plan);
      expect_in_proportion(AvgPoolBackwardPlan(plan.output(), x, windows));
    }
  };
  for_each_target([&] {
    for (const int64_t rest : {1, 4}) {
      for (int axis = 0; axis < 5; ++axis) {
        for (const int64_t length : {int64_t{1} << 32, (int64_t{1} << 42) + 1}) {
          Dims shape{rest, rest, rest, rest, rest};
          shape[axis] = length;
          for (const Layout layout : {Layout::kPlanar, Layout::kChannelsLast}) {
            for (const DType dtype : {DType::kFloat32, DType::kFloat16}) {
              for (const int64_t bins : {1, 2, 3}) check(describe(dtype, shape, layout), bins);
            }
          }
        }
      }
    }
  });
}

}  // namespace
}  // namespace poolkit::test
