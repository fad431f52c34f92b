#include "max_pool/checks.h"

#include <gtest/gtest.h>

#include <ostream>

#include "support/calls.h"

namespace poolkit::test {
namespace {

// Small windows on an input with no stride of 1 have no tuned kernel.
void check_on_input(const Case& c, Trial trial) {
  trial.may_fall_to_reference = c.input == Layout::kScattered;
  check(trial);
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

void expect_kernel(const Plan& plan, std::string_view name) {
  EXPECT_EQ(plan.kernel_name().substr(plan.kernel_name().find('/') + 1), name);
}

void check_forward(const Case& c, const TestTensor& x, IndexKind kind, DType index_dtype) {
  Descs results{c.out(c.dtype)};
  if (kind != IndexKind::kNone) results.push_back(c.out(index_dtype));
  check_on_input(c, max_pool_trial(c.with(kind), x, results));
}

void check_backward(const Case& c, const TestTensor& grad_output, const TestTensor& indices,
                    IndexKind kind) {
  check(max_pool_backward_trial(c.with(kind), grad_output, indices, c.x()));
}

void check_grad(const Case& c, const TestTensor& x, const TestTensor& grad_output, Layout layout) {
  check_on_input(
      c, max_pool3d_grad_trial(c.options, x, grad_output, describe(c.dtype, c.shape, layout)));
}

// Bytes lie at one end of their range or across all of it, since padding must lose to the lowest.
void check_values_as(DType dtype, Case c, Random& random) {
  c.dtype = dtype;
  SCOPED_TRACE(testing::Message() << c);
  const TestTensor x =
      dtype == DType::kFloat64 ? random.tensor(c.x(), c.contents) : TestTensor(c.x());
  if (dtype != DType::kFloat64) {
    const int64_t lowest = dtype == DType::kInt8 ? -128 : 0;
    const int64_t highest = lowest + random.pick({1, 255, 255});
    x.generate([&] { return static_cast<double>(random.integer(lowest, highest)); });
  }
  Trial trial = max_pool_trial(c.options, x, {c.out(dtype)});
  // Values need both tensors in one layout, and an input one cell wide may count as either.
  trial.may_fall_to_reference =
      c.input == Layout::kScattered || c.pooled != c.input || c.shape[c.shape.size() - 1] == 1;
  check(trial);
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
  check_values_as(kValueTypes[random.integer(0, 2)], c, random);
}

}  // namespace poolkit::test
