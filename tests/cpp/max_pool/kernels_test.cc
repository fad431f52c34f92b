// The tuned max pooling kernels against the reference, on every target and thread count.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <ostream>
#include <vector>

#include "poolkit/poolkit.h"
#include "support/harness.h"
#include "support/random.h"

namespace poolkit::test {
namespace {

struct Case {
  DType dtype = DType::kFloat32;
  Dims shape;
  MaxPoolOptions options;
  Layout input = Layout::kPlanar;   // Of x and its gradient.
  Layout pooled = Layout::kPlanar;  // Of the output, its indices and its gradient.
  Contents contents = Contents::kTies;

  TensorDesc x() const { return describe(dtype, shape, input); }
  TensorDesc out(DType type) const {
    return describe(type, MaxPoolPlan(x(), options).output().shape, pooled);
  }
  MaxPoolOptions with(IndexKind kind,
                      Implementation implementation = Implementation::kTuned) const {
    MaxPoolOptions result = options;
    result.indices = kind;
    result.implementation = implementation;
    return result;
  }
  DType index_dtype(IndexKind kind) const {
    return MaxPoolPlan(x(), with(kind)).indices().value_or(TensorDesc{DType::kInt64}).dtype;
  }
};

std::ostream& operator<<(std::ostream& stream, const Case& c) {
  return stream << c.x() << " into layout " << static_cast<int>(c.pooled) << ", kernel "
                << c.options.kernel_size << ", stride " << c.options.stride << ", pads "
                << c.options.pad_before << c.options.pad_after << ", dilation "
                << c.options.dilation << ", ceil " << c.options.ceil_mode;
}

// Calls check(plan, context) on every target and thread count.
template <class MakePlan, class Check>
void for_each_run(bool must_be_tuned, const MakePlan& make_plan, const Check& check) {
  for_each_target([&] {
    const auto plan = make_plan();
    EXPECT_TRUE(!must_be_tuned || plan.kernel_name() != "reference");
    for (const int threads : kThreadCounts) {
      SCOPED_TRACE(testing::Message() << plan.kernel_name() << " on " << threads << " threads");
      check(plan, TestContext(plan, threads));
    }
  });
}

void check_forward(const Case& c, const TestTensor& x, IndexKind kind, DType index_dtype) {
  const bool indexed = kind != IndexKind::kNone;
  const TestTensor out(c.out(c.dtype));
  const TestTensor indices(c.out(index_dtype));
  const auto make_plan = [&](Implementation implementation = Implementation::kTuned) {
    return MaxPoolPlan(x.desc(), c.with(kind, implementation), out.desc(),
                       indexed ? std::optional(indices.desc()) : std::nullopt);
  };
  make_plan(Implementation::kReference)
      .run(x.data(), out.data(), indexed ? indices.data() : nullptr, {});
  for_each_run(
      c.input != Layout::kScattered, make_plan,
      [&](const MaxPoolPlan& plan, const RunContext& context) {
        const TestTensor actual(out.desc());
        const TestTensor actual_indices(indices.desc());
        plan.run(x.data(), actual.data(), indexed ? actual_indices.data() : nullptr, context);
        EXPECT_TRUE(same_values(actual, out));
        EXPECT_TRUE(indexed ? same_values(actual_indices, indices) : testing::AssertionSuccess());
      });
}

void check_backward(const Case& c, const TestTensor& grad_output, const TestTensor& indices,
                    IndexKind kind) {
  const TestTensor expected(c.x());
  max_pool_backward(grad_output, indices, c.with(kind, Implementation::kReference), expected);
  for_each_run(
      true,
      [&] { return MaxPoolBackwardPlan(grad_output.desc(), indices.desc(), c.x(), c.with(kind)); },
      [&](const MaxPoolBackwardPlan& plan, const RunContext& context) {
        const TestTensor actual(c.x());
        plan.run(grad_output.data(), indices.data(), actual.data(), context);
        EXPECT_TRUE(same_values(actual, expected));
      });
}

void check_grad(const Case& c, const TestTensor& x, const TestTensor& grad_output, Layout layout) {
  const TestTensor expected(describe(c.dtype, c.shape, layout));
  max_pool3d_grad(x, grad_output, c.with(IndexKind::kNone, Implementation::kReference), expected);
  for_each_run(
      c.input != Layout::kScattered,
      [&] { return MaxPool3dGradPlan(x.desc(), grad_output.desc(), c.options, expected.desc()); },
      [&](const MaxPool3dGradPlan& plan, const RunContext& context) {
        const TestTensor actual(expected.desc());
        plan.run(x.data(), grad_output.data(), actual.data(), context);
        EXPECT_TRUE(same_values(actual, expected));
      });
}

DType random_index_dtype(const Case& c, IndexKind kind, Random& random) {
  return kind == IndexKind::kPlane && random.chance(0.5) ? DType::kInt32 : c.index_dtype(kind);
}

// Gradients are standard normal, so a sum in the wrong order has other bits.
void check_all_kernels(const Case& c, Random& random) {
  SCOPED_TRACE(testing::Message() << c);
  const TestTensor x = random.tensor(c.x(), c.contents);
  check_forward(c, x, IndexKind::kNone, DType::kInt64);
  const IndexKind reported =
      random.pick({IndexKind::kPlane, IndexKind::kPlane, IndexKind::kWindow, IndexKind::kWindow,
                   IndexKind::kTensor, IndexKind::kTensorColumnMajor});
  check_forward(c, x, reported, random_index_dtype(c, reported, random));

  const TestTensor grad_output = random.tensor(c.out(c.dtype));
  const IndexKind saved = random.pick({IndexKind::kPlane, IndexKind::kWindow});
  const TestTensor indices(c.out(random_index_dtype(c, saved, random)));
  max_pool(x, c.with(saved), TestTensor(grad_output.desc()), indices);
  check_backward(c, grad_output, indices, saved);
  if (c.options.kernel_size.size() == 3) {
    check_grad(c, x, grad_output, random.chance(0.8) ? c.input : random.layout());
  }
}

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

constexpr DType kTunedTypes[] = {DType::kFloat32, DType::kFloat16, DType::kBFloat16};
constexpr Layout kDenseLayouts[] = {Layout::kPlanar, Layout::kChannelsLast};

Case dense_case(DType dtype, Layout layout, const Dims& shape, const MaxPoolOptions& options) {
  return {.dtype = dtype, .shape = shape, .options = options, .input = layout, .pooled = layout};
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

// Unpadded pairs are read straight from the input, except by the tile at its end.
TEST(MaxPoolKernels, HalvedPlanesOfManyTiles) {
  Random random(4);
  for (const int64_t width : {16, 18, 32, 35, 64, 66}) {
    for (const int64_t rows : {1, 2}) {
      Case c = dense_case(DType::kFloat32, Layout::kPlanar, {2, 3, 7, width},
                          {.kernel_size = {rows, 2}, .pad_before = {random.integer(0, 2), 0}});
      c.contents = random.pick({Contents::kNormal, Contents::kSpecials});
      SCOPED_TRACE(testing::Message() << c);
      check_forward(c, random.tensor(c.x(), c.contents), IndexKind::kNone, DType::kInt64);
    }
  }
}

// Vectors run across the ends of such rows.
TEST(MaxPoolKernels, NarrowPlanesThatKeepTheirWidth) {
  Random random(5);
  for (const DType dtype : kTunedTypes) {
    for (int64_t width = 1; width <= 34; ++width) {
      const Case c = dense_case(dtype, Layout::kPlanar, {1, 3, 2, random.integer(1, 20), width},
                                {.kernel_size = {random.integer(1, 3), random.pick({1, 3, 9}), 3},
                                 .stride = {1, random.integer(1, 2), 1},
                                 .padding = Padding::kSame});
      SCOPED_TRACE(testing::Message() << c);
      check_forward(c, random.tensor(c.x()), IndexKind::kNone, DType::kInt64);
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
