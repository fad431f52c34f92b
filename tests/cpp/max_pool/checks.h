// Checks the tuned max pooling kernels against the reference, on every target and thread count.
#pragma once

#include <iosfwd>
#include <string_view>

#include "poolkit/poolkit.h"
#include "support/random.h"

namespace poolkit::test {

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
  MaxPoolOptions with(IndexKind kind) const {
    MaxPoolOptions result = options;
    result.indices = kind;
    return result;
  }
  DType index_dtype(IndexKind kind) const {
    return MaxPoolPlan(x(), with(kind)).indices().value_or(TensorDesc{DType::kInt64}).dtype;
  }
};

std::ostream& operator<<(std::ostream& stream, const Case& c);

inline constexpr DType kTunedTypes[] = {DType::kFloat32, DType::kFloat16, DType::kBFloat16};
inline constexpr DType kValueTypes[] = {DType::kFloat64, DType::kUInt8, DType::kInt8};
inline constexpr Layout kDenseLayouts[] = {Layout::kPlanar, Layout::kChannelsLast};

inline Case dense_case(DType dtype, Layout layout, const Dims& shape,
                       const MaxPoolOptions& options) {
  return {.dtype = dtype, .shape = shape, .options = options, .input = layout, .pooled = layout};
}

void expect_kernel(const Plan& plan, std::string_view name);

void check_forward(const Case& c, const TestTensor& x, IndexKind kind, DType index_dtype);
void check_backward(const Case& c, const TestTensor& grad_output, const TestTensor& indices,
                    IndexKind kind);
/// `layout` is that of the result.
void check_grad(const Case& c, const TestTensor& x, const TestTensor& grad_output, Layout layout);

/// The values alone, on a random input of a type that has no other tuned kernel.
void check_values_as(DType dtype, Case c, Random& random);

/// All of them, on random tensors and with random kinds of indices.
void check_all_kernels(const Case& c, Random& random);

}  // namespace poolkit::test
