// Averages, adaptive maxima, unpooling and their gradients against the reference.
#include <map>
#include <string>
#include <vector>

#include "core/element.h"
#include "on_gpu.h"
#include "support/calls.h"
#include "support/random_spans.h"

namespace poolkit::test {
namespace {

class CudaSpans : public testing::Test {
 protected:
  // Mostly in the chosen layout.
  TensorDesc desc(const Dims& shape, std::optional<DType> dtype = {}) {
    return describe(dtype.value_or(dtype_), shape,
                    random_.chance(0.85) ? layout_ : random_.layout());
  }
  TestTensor tensor(const Dims& shape) {
    return random_.tensor(desc(shape),
                          random_.chance(0.15) ? Contents::kSpecials : Contents::kNormal);
  }
  TensorDesc index_desc(const Dims& shape) {
    return desc(shape, random_.pick({DType::kInt32, DType::kInt64}));
  }
  void maybe_choose_integers() {
    if (random_.chance(0.8)) return;
    dtype_ = random_.pick({DType::kUInt8, DType::kInt8, DType::kInt32, DType::kInt64});
  }
  // Integers of a type are drawn as int8, in which they tie.
  TestTensor of_any_type(const Dims& shape, Contents contents) {
    if (is_floating(dtype_)) return random_.tensor(desc(shape), contents);
    return random_.tensor(describe(DType::kInt8, shape), Contents::kTies).as(desc(shape));
  }

  void count(const Trial& trial) { ++served_[check(trial, on_gpu(place_))]; }

  template <class Forward, class Backward, class Options>
  void check_average(const Dims& shape, const Options& options) {
    const Dims pooled = Forward(describe(DType::kFloat32, shape), options).output().shape;
    SCOPED_TRACE(testing::Message() << shape << " to " << pooled);
    count(average_trial<Forward>(options, tensor(shape), desc(pooled)));
    Trial backward = average_backward_trial<Backward>(options, tensor(pooled), desc(shape));
    backward.reordering = kReordering;
    count(backward);
  }

  void check_windows(const Dims& shape, const AvgPoolOptions& options) {
    check_average<AvgPoolPlan, AvgPoolBackwardPlan>(shape, options);
  }

  void check_bins(const Dims& shape, AdaptivePoolOptions options) {
    check_average<AdaptiveAvgPoolPlan, AdaptiveAvgPoolBackwardPlan>(shape, options);
    maybe_choose_integers();
    const TestTensor x = of_any_type(shape, random_.pick({Contents::kTies, Contents::kSpecials}));
    const Dims pooled = AdaptiveMaxPoolPlan(x.desc(), options).output().shape;
    count(max_pool_trial<AdaptiveMaxPoolPlan>(options, x, {desc(pooled)}));
    options.return_indices = true;
    const Trial indexed =
        max_pool_trial<AdaptiveMaxPoolPlan>(options, x, {desc(pooled), index_desc(pooled)});
    count(indexed);
    if (!is_floating(dtype_)) return;
    count(max_pool_backward_trial<AdaptiveMaxPoolBackwardPlan>(
        options, tensor(pooled), reference_results(indexed)[1], desc(shape)));
  }

  // With indices anywhere in their planes, so that some are equal.
  void check_unpooling(const Dims& shape) {
    const MaxUnpoolOptions options{.kernel_size = shape.size() == 3   ? Dims{2}
                                                  : shape.size() == 4 ? Dims{1, 2}
                                                                      : Dims{2, 1, 1}};
    const TestTensor indices(index_desc(shape));
    const Dims whole = MaxUnpoolPlan(desc(shape), indices.desc(), options).output().shape;
    const int64_t cells = desc(whole).element_count() / (whole[0] * whole[1]);
    indices.generate([&] { return static_cast<double>(random_.integer(0, cells - 1)); });
    count(unpool_trial<MaxUnpoolBackwardPlan>(options, tensor(whole), indices, desc(shape)));
    maybe_choose_integers();
    count(unpool_trial<MaxUnpoolPlan>(options, of_any_type(shape, Contents::kNormal), indices,
                                      desc(whole)));
  }

  // Calls body(shape) for random problems of one to three axes.
  template <class Body>
  void for_each_shape(int count, int64_t elements, const Body& body) {
    for (int i = 0; i < count && !HasFailure(); ++i) {
      SCOPED_TRACE(i);
      dtype_ = i % 8 == 0 ? DType::kFloat64 : random_.tuned_dtype();
      layout_ = random_.layout();
      body(random_planes(random_, random_.pick({1, 2, 2, 2, 3}), elements, /*most_channels=*/16));
    }
  }

  Random random_{17};
  DType dtype_ = DType::kFloat32;
  Layout layout_ = Layout::kPlanar;
  Placer place_ = at_random(random_);
  std::map<std::string, int> served_;
};

TEST_F(CudaSpans, SmallWindows) {
  for_each_shape(150, 600, [&](const Dims& shape) {
    check_windows(shape, random_windows(random_, shape, random_.pick({2, 3, 3, 6})));
  });
  EXPECT_GT(served_["cuda/channel_lanes"], 100);
  EXPECT_GT(served_["cuda/general"], 50);
}

TEST_F(CudaSpans, LargeWindows) {
  for_each_shape(70, 800, [&](const Dims& shape) {
    const int rank = shape.size() - 2;
    check_windows(shape, random_windows(random_, shape, rank == 1 ? 400 : rank == 2 ? 30 : 9));
  });
  EXPECT_GT(served_["cuda/pairwise"], 40);
}

TEST_F(CudaSpans, Bins) {
  for_each_shape(120, 1500,
                 [&](const Dims& shape) { check_bins(shape, random_bins(random_, shape)); });
  for (const char* name : {"channel_lanes", "general", "staged", "pairwise", "teams"}) {
    EXPECT_GT(served_[std::string("cuda/") + name], 5) << name;
  }
}

TEST_F(CudaSpans, NoBinsGiveAZeroGradient) {
  const AdaptivePoolOptions none{{0, 2}};
  const TestTensor gradient(desc({1, 5, 0, 2})), indices(index_desc({1, 5, 0, 2}));
  count(average_backward_trial<AdaptiveAvgPoolBackwardPlan>(none, gradient, desc({1, 5, 3, 3})));
  count(max_pool_backward_trial<AdaptiveMaxPoolBackwardPlan>(none, gradient, indices,
                                                             desc({1, 5, 3, 3})));
}

TEST_F(CudaSpans, WidePlanarWindowsAreStaged) {
  const std::pair<Dims, AvgPoolOptions> problems[] = {
      {{2, 70, 7, 7}, {.kernel_size = {7, 7}}},
      {{1, 25, 16, 16}, {.kernel_size = {16, 16}}},
      {{1, 3, 600}, {.kernel_size = {5}, .pad_before = {7}, .count_include_pad = false}},
      {{1, 9, 4, 7, 30},
       {.kernel_size = {2, 7, 6}, .stride = {1, 1, 9}, .dilation = {2, 1, 2}, .ceil_mode = true}}};
  for (const auto& [shape, options] : problems) {
    dtype_ = random_.tuned_dtype();
    const TestTensor x = random_.tensor(describe(dtype_, shape));
    const TensorDesc out = desc(AvgPoolPlan(x.desc(), options).output().shape);
    EXPECT_EQ(check(average_trial<AvgPoolPlan>(options, x, out), on_gpu()), "cuda/staged");
  }
}

// Sums of parts of parts, along each axis.
TEST_F(CudaSpans, LongSpansKeepThePairwiseOrder) {
  for (const Dims& shape : {Dims{1, 1, 1, 5001}, Dims{1, 3, 2100, 1}, Dims{1, 1, 300, 2, 3}}) {
    for (const Layout layout : {Layout::kPlanar, Layout::kChannelsLast}) {
      dtype_ = DType::kFloat32;
      layout_ = layout;
      check_bins(shape, {shape.size() == 4 ? Dims{2, 1} : Dims{1, 2, 2}});
    }
  }
  dtype_ = DType::kFloat32;
  const AvgPoolOptions sliding{
      .kernel_size = {300}, .stride = {1}, .pad_before = {299}, .pad_after = {0}};
  const Dims shape{1, 4, 300};
  count(average_trial<AvgPoolPlan>(sliding, random_.tensor(desc(shape)), desc(shape)));
  // Windows in the padding fill the grid, so that a thread keeps a whole span.
  const AvgPoolOptions whole_spans{.kernel_size = {500}, .pad_before = {8'500'050}};
  const TestTensor x = random_.tensor(describe(dtype_, {1, 4, 1100}, Layout::kChannelsLast));
  count(average_trial<AvgPoolPlan>(whole_spans, x, AvgPoolPlan(x.desc(), whole_spans).output()));
}

TEST_F(CudaSpans, UnpoolingWithRepeatedIndices) {
  for_each_shape(60, 600, [&](const Dims& shape) { check_unpooling(shape); });
  EXPECT_GT(served_["cuda/channel_lanes"], 40);
  EXPECT_GT(served_["cuda/general"], 20);
  dtype_ = DType::kFloat32;
  layout_ = Layout::kChannelsLast;
  check_unpooling({2, 70, 9});  // In the emulator, slabs of some channels and then of some images.
  check_unpooling({25, 4, 3});
}

TEST_F(CudaSpans, AnIndexOutsideItsPlaneOrBinIsSkipped) {
  constexpr double kAliasOfOne = 0x1p32 + 1;
  for (const DType dtype : {DType::kFloat32, DType::kFloat64}) {
    const Dims pooled{1, 4, 2}, whole{1, 4, 3};
    const TestTensor indices(DType::kInt64, pooled, {2, 3, -1, 0, kAliasOfOne, 1, -1e18, 1e18});
    const auto expect = [&](const Trial& trial, const std::vector<double>& values) {
      on_gpu()(trial, [&](std::string_view /*kernel*/, const Tensors& results) {
        EXPECT_EQ(results[0].values(), values);
      });
    };
    const MaxUnpoolOptions options{.kernel_size = {2}, .output_size = {3}};
    expect(
        unpool_trial<MaxUnpoolPlan>(options, ramp(pooled, dtype), indices, describe(dtype, whole)),
        {0, 0, 1, 4, 0, 0, 0, 6, 0, 0, 0, 0});
    expect(unpool_trial<MaxUnpoolBackwardPlan>(options, ramp(whole, dtype), indices,
                                               describe(dtype, pooled)),
           {3, 0, 0, 4, 0, 8, 0, 0});
    expect(max_pool_backward_trial<AdaptiveMaxPoolBackwardPlan>(
               AdaptivePoolOptions{{2}}, ramp(pooled, dtype), indices, describe(dtype, whole)),
           {0, 0, 0, 0, 0, 0, 0, 6, 0, 0, 0, 0});
  }
}

TEST_F(CudaSpans, OffsetsAre32BitOnlyWhereTheyFit) {
  for (const std::string_view far : {"x", "out", "indices", "grad_output", "grad_input"}) {
    for (const int64_t stride : {kNearStride, kFarStride}) {
      if (stride == kNearStride && far != "x") continue;  // Gigabytes take long to reserve.
      place_ = spreading(far, stride);
      served_.clear();
      const auto planar = [&](const Dims& shape) {
        return random_.tensor(describe(DType::kFloat16, shape), Contents::kTies);
      };
      const Dims whole{2, 8, 5}, pooled{2, 8, 2};
      const TestTensor indices = filled(pooled, 2, DType::kInt32);
      const TensorDesc result = describe(DType::kFloat16, pooled),
                       gradient = describe(DType::kFloat16, whole);
      const AdaptivePoolOptions bins{{2}}, indexed{{2}, /*return_indices=*/true};
      const MaxUnpoolOptions unpooling{.kernel_size = {2}, .output_size = {5}};
      count(average_trial<AdaptiveAvgPoolPlan>(bins, planar(whole), result));
      count(max_pool_trial<AdaptiveMaxPoolPlan>(indexed, planar(whole), {result, indices.desc()}));
      count(max_pool_backward_trial<AdaptiveMaxPoolBackwardPlan>(bins, planar(pooled), indices,
                                                                 gradient));
      count(unpool_trial<MaxUnpoolPlan>(unpooling, planar(pooled), indices, gradient));
      count(unpool_trial<MaxUnpoolBackwardPlan>(unpooling, planar(whole), indices, result));
      const int operands = far == "indices" ? 4 : far.starts_with("grad") ? 2 : 3;
      EXPECT_EQ(served_["cuda/general"], stride == kFarStride ? operands : 0) << far;
    }
  }
}

}  // namespace
}  // namespace poolkit::test
