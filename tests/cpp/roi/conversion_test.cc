// Every float16 and bfloat16 pattern through the scalar and the vector conversions. The expected
// values come from the formats' definitions, not from the library's conversions.
#include <gtest/gtest.h>

#include <cmath>
#include <cstdint>
#include <limits>

#include "core/element.h"
#include "support/harness.h"

namespace poolkit::test {
namespace {

constexpr int64_t kPatterns = 1 << 16;

struct Format {
  DType dtype;
  int fraction_bits;

  int infinity() const { return 0x7FFF >> fraction_bits << fraction_bits; }
  bool is_nan(int bits) const { return (bits & 0x7FFF) > infinity(); }

  double value(int bits) const {
    const int exponent = (bits & 0x7FFF) >> fraction_bits;
    const int fraction = bits & ((1 << fraction_bits) - 1);
    const int bias = (1 << (14 - fraction_bits)) - 1;
    const double size = (bits & 0x7FFF) == infinity() ? std::numeric_limits<double>::infinity()
                        : exponent == 0 ? std::ldexp(fraction, 1 - bias - fraction_bits)
                                        : std::ldexp(fraction + (1 << fraction_bits),
                                                     exponent - bias - fraction_bits);
    return bits < 0x8000 ? size : -size;
  }
};

constexpr Format kFormats[] = {{DType::kFloat16, 10}, {DType::kBFloat16, 7}};

uint16_t* bits_of(const TestTensor& tensor) { return static_cast<uint16_t*>(tensor.data()); }

TEST(HalfTypes, WidenExactly) {
  for (const Format format : kFormats) {
    for (int bits = 0; bits < kPatterns; ++bits) {
      const auto stored = static_cast<uint16_t>(bits);
      const float wide =
          format.dtype == DType::kFloat16 ? widen(Float16{stored}) : widen(BFloat16{stored});
      ASSERT_TRUE(format.is_nan(bits) ? std::isnan(wide) : wide == format.value(bits)) << bits;
    }
  }
}

TEST(HalfTypes, SurviveATripThroughFloat32) {
  const TestTensor box(DType::kFloat32, {1, 5}, {0, 0, 0, 0, 0});
  for (const Format format : kFormats) {
    const TestTensor x(describe(format.dtype, {1, kPatterns, 1, 1}));
    for (int bits = 0; bits < kPatterns; ++bits) bits_of(x)[bits] = static_cast<uint16_t>(bits);
    for_each_target(
        [&] {
          const TestTensor out(x.desc());
          roi_pool(x, box, {.output_size = {1, 1}}, out);
          for (int bits = 0; bits < kPatterns; ++bits) {
            const int got = bits_of(out)[bits];
            ASSERT_TRUE(format.is_nan(bits) ? format.is_nan(got) : got == bits) << bits;
          }
        },
        /*with_reference=*/true);
  }
}

TEST(HalfTypes, RoundToNearestEven) {
  // One sample a quarter, half and three quarters of the way from each pattern to the next.
  const TestTensor boxes(DType::kFloat32, {3, 5},
                         {0, -0.25, -0.5, 0.75, 0.5, 0, 0, -0.5, 1, 0.5, 0, 0.25, -0.5, 1.25, 0.5});
  for (const Format format : kFormats) {
    const TestTensor x(describe(format.dtype, {1, kPatterns, 1, 2}));
    for (int i = 0; i < 2 * kPatterns; ++i) bits_of(x)[i] = static_cast<uint16_t>((i + 1) / 2);
    for_each_target(
        [&] {
          const TestTensor out(describe(format.dtype, {3, kPatterns, 1, 1}));
          roi_align(x, boxes, {.output_size = {1, 1}, .sampling_ratio = 1}, out);
          for (int bits = 0; bits < kPatterns; ++bits) {
            // Nothing lies between the largest value and infinity.
            if ((bits & 0x7FFF) + 1 >= format.infinity()) continue;
            ASSERT_EQ(bits_of(out)[bits], bits);
            ASSERT_EQ(bits_of(out)[kPatterns + bits], bits + bits % 2);
            ASSERT_EQ(bits_of(out)[2 * kPatterns + bits], bits + 1);
          }
        },
        /*with_reference=*/true);
  }
}

TEST(HalfTypes, OverflowToInfinityFromHalfAStepAboveTheLargest) {
  const TestTensor boxes = filled({2, 5}, 0);
  const TestTensor indices = filled({2, 16, 1, 1}, 0, DType::kInt32);
  for (const Format format : kFormats) {
    const double largest = format.value(format.infinity() - 1);
    const double step = largest - format.value(format.infinity() - 2);
    for (const double addend : {step / 4, step / 2, largest}) {
      const TestTensor gradient(describe(format.dtype, indices.desc().shape));
      gradient.generate([&, i = 0]() mutable { return i++ < 16 ? largest : addend; });
      for_each_target(
          [&] {
            const TestTensor sum(describe(format.dtype, {1, 16, 1, 1}));
            roi_pool_backward(gradient, boxes, indices, {.output_size = {1, 1}}, sum);
            EXPECT_EQ(bits_of(sum)[9], format.infinity() - (addend < step / 2 ? 1 : 0));
          },
          /*with_reference=*/true);
    }
  }
}

}  // namespace
}  // namespace poolkit::test
