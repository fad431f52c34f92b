#include "max_pool/checks.h"

#include <gtest/gtest.h>

#include <optional>
#include <ostream>

#include "support/harness.h"

namespace poolkit::test {
namespace {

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

DType random_index_dtype(const Case& c, IndexKind kind, Random& random) {
  return kind == IndexKind::kPlane && random.chance(0.5) ? DType::kInt32 : c.index_dtype(kind);
}

}  // namespace

std::ostream& operator<<(std::ostream& stream, const Case& c) {
  return stream << c.x() << " into layout " << static_cast<int>(c.pooled) << ", kernel "
                << c.options.kernel_size << ", stride " << c.options.stride << ", pads "
                << c.options.pad_before << c.options.pad_after << ", dilation "
                << c.options.dilation << ", ceil " << c.options.ceil_mode;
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

}  // namespace poolkit::test
