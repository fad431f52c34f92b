// The tuned max pooling kernels against the reference, on every target and thread count.
#include <gtest/gtest.h>

#include <algorithm>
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

TEST(MaxPoolKernels, SmallRandomProblems) { check_random_cases(0, 600, 3000); }

TEST(MaxPoolKernels, RandomProblemsOfManyTilesAndThreads) { check_random_cases(1000, 40, 170'000); }

}  // namespace
}  // namespace poolkit::test
