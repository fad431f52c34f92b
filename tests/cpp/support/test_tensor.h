// Tensors for tests. Each lies against an inaccessible page and starts out poisoned, so a kernel
// that reads or writes past an end crashes, and one that skips an element fails a comparison.
#pragma once

#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <random>
#include <span>
#include <vector>

#include "poolkit/poolkit.h"

namespace poolkit::test {

/// Poisoned bytes that end at a guard page or, in every other such buffer, start at one.
class GuardedBytes {
 public:
  static constexpr std::byte kPoison{0xCB};

  explicit GuardedBytes(size_t size);
  std::span<std::byte> bytes() const { return bytes_; }

 private:
  std::shared_ptr<std::byte> mapping_;
  std::span<std::byte> bytes_;
};

enum class Layout {
  kPlanar,
  kChannelsLast,
  kPlanarSlice,        ///< Gaps after each row, plane and image.
  kChannelsLastSlice,  ///< Gaps after each pixel, row and image.
  kScattered,          ///< No axis has stride 1, and every other axis runs backwards.
};

TensorDesc describe(DType dtype, const Dims& shape, Layout layout = Layout::kPlanar);

/// Copies share their memory.
class TestTensor {
 public:
  /// `misalignment` shifts the data by that many bytes.
  explicit TestTensor(const TensorDesc& desc, size_t misalignment = 0);
  /// Planar, from values in logical order.
  TestTensor(DType dtype, const Dims& shape, const std::vector<double>& values);

  const TensorDesc& desc() const { return view_.desc; }
  void* data() const { return view_.data; }
  operator TensorView() const { return view_; }
  operator ConstTensorView() const { return view_; }

  /// In logical order. Assigned values are rounded to the element type.
  std::vector<double> values() const;
  void assign(const std::vector<double>& values) const;
  void generate(const std::function<double()>& next) const;

  /// The same values in another description of the same shape.
  TestTensor as(const TensorDesc& desc) const;

  bool is_untouched() const;
  /// Whether the bytes between the elements of a view are still poison.
  bool gaps_are_untouched() const;

 private:
  std::vector<int64_t> offsets() const;

  GuardedBytes memory_;
  TensorView view_;
};

/// 1, 2, 3... in logical order.
TestTensor ramp(const Dims& shape, DType dtype = DType::kFloat32);
TestTensor filled(const Dims& shape, double value, DType dtype = DType::kFloat32);

/// Equal shapes and values, where NaN equals NaN and 0 equals -0, and no gap of `actual` written.
testing::AssertionResult same_values(const TestTensor& actual, const TestTensor& expected);

}  // namespace poolkit::test
