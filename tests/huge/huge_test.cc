// Tensors of more than 2^31 elements give what their slices give one by one. A slice is too small
// for a 32-bit offset to overflow, and is computed by the reference.
#include <cstring>

#include "support/harness.h"

namespace poolkit::test {
namespace {

constexpr DType kHalf = DType::kFloat16;
constexpr int64_t kImages = 129;
const Dims kMaps{kImages, 64, 512, 512};  // The last image starts at element 2^31.
const Dims kVolumes{kImages, 64, 16, 128, 128};
constexpr int64_t kSlices[] = {0, kImages / 2, kImages - 1};

// Finite numbers of both signs with no period.
Tensor noise(const TensorDesc& desc) {
  Tensor tensor(desc);
  auto* const bits = tensor.data<uint16_t>();
  for (uint64_t i = 0, count = desc.element_count(); i < count; ++i) {
    bits[i] =
        static_cast<uint16_t>((i * (i + 0x9E3779B97F4A7C15) * 0xD1B54A32D192ED03) >> 48 | 0x2000) &
        0xBFFF;
  }
  return tensor;
}

TensorView slice(TensorView view, int64_t index) {
  view.data =
      static_cast<char*>(view.data) + index * view.desc.strides[0] * size_of(view.desc.dtype);
  view.desc.shape[0] = 1;
  return view;
}

// That `compute` gives the bytes of one slice of `whole`.
template <class Compute>
void expect_slice(Tensor& whole, int64_t index, const Compute& compute) {
  const TensorView actual = slice(whole, index);
  Tensor expected(actual.desc);
  compute(expected);
  const auto size = static_cast<size_t>(actual.desc.element_count() * size_of(actual.desc.dtype));
  EXPECT_EQ(std::memcmp(actual.data, expected.data(), size), 0) << "slice " << index;
}

// The same of the first, a middle and the last image.
void expect_slices(Tensor& whole, const auto& compute) {
  for (const int64_t n : kSlices) {
    expect_slice(whole, n, [&](Tensor& out) { compute(n, out); });
  }
}

template <class Options>
Options for_reference(Options options) {
  options.implementation = Implementation::kReference;
  return options;
}

// Box k is on image k % images, and holds the last cell of a map with this side.
Tensor corner_boxes(int64_t count, int64_t images, float side) {
  Tensor boxes(describe(DType::kFloat32, {count, 5}));
  for (int64_t k = 0; k < count; ++k) {
    const float start = side - static_cast<float>(4 + k % 11);
    const float row[] = {static_cast<float>(k % images), start, start, side, side};
    std::memcpy(boxes.data<float>() + 5 * k, row, sizeof(row));
  }
  return boxes;
}

struct Huge : testing::TestWithParam<Layout> {
  TensorDesc halves(const Dims& shape) const { return describe(kHalf, shape, GetParam()); }
};

INSTANTIATE_TEST_SUITE_P(Layouts, Huge, testing::Values(Layout::kPlanar, Layout::kChannelsLast));

TEST_P(Huge, RoiMaps) {
  Tensor x = noise(halves(kMaps));
  Tensor boxes = corner_boxes(kImages, kImages, 512);
  Tensor on_first_image = corner_boxes(kImages, 1, 512);
  // With one bin and one sample, every order of summing a gradient gives the same bits.
  const RoiAlignOptions align{.output_size = {1, 1}, .sampling_ratio = 1};
  const RoiPoolOptions pool{.output_size = {3, 3}};
  Tensor aligned = roi_align(x, boxes, align);
  Tensor pooled(halves({kImages, 64, 3, 3}));
  Tensor indices(describe(DType::kInt64, pooled.desc().shape));
  roi_pool(x, boxes, {.output_size = {3, 3}, .return_indices = true}, pooled, indices);
  expect_slices(aligned, [&](int64_t n, Tensor& out) {
    roi_align(slice(x, n), slice(on_first_image, n), for_reference(align), out);
  });
  expect_slices(pooled, [&](int64_t n, Tensor& out) {
    roi_pool(slice(x, n), slice(on_first_image, n), for_reference(pool), out);
  });

  Tensor& gradient = x;
  roi_pool_backward(pooled, boxes, indices, pool, gradient);
  expect_slices(gradient, [&](int64_t n, Tensor& out) {
    roi_pool_backward(slice(pooled, n), slice(on_first_image, n), slice(indices, n),
                      for_reference(pool), out);
  });
  aligned = noise(aligned.desc());
  for (int64_t i = 0; i < kImages * 64; ++i) aligned.data<uint16_t>()[i] &= 0x7FFF;  // No -0.
  roi_align_backward(aligned, boxes, align, gradient);
  expect_slices(gradient, [&](int64_t n, Tensor& out) {
    roi_align_backward(slice(aligned, n), slice(on_first_image, n), for_reference(align), out);
  });
}

TEST_P(Huge, RoiResults) {
  constexpr int64_t kBoxes = (1 << 17) + 1;
  const Tensor x = noise(halves({2, 64, 16, 16}));
  Tensor boxes = corner_boxes(kBoxes, 2, 16);
  Tensor pooled(halves({kBoxes, 64, 16, 16}));
  const RoiAlignOptions align{.output_size = {16, 16}};
  const RoiPoolOptions pool{.output_size = {16, 16}};
  roi_align(x, boxes, align, pooled);
  expect_slice(pooled, kBoxes - 1, [&](Tensor& out) {
    roi_align(x, slice(boxes, kBoxes - 1), for_reference(align), out);
  });
  roi_pool(x, boxes, pool, pooled);
  expect_slice(pooled, kBoxes - 1, [&](Tensor& out) {
    roi_pool(x, slice(boxes, kBoxes - 1), for_reference(pool), out);
  });
}

TEST_P(Huge, MaxPoolInputAndResult) {
  Tensor x = noise(halves(kMaps));
  const MaxPoolOptions options{.kernel_size = {2, 2}, .stride = {1}, .padding = Padding::kSame};
  Tensor pooled = max_pool(x, options);
  expect_slices(
      pooled, [&](int64_t n, Tensor& out) { max_pool(slice(x, n), for_reference(options), out); });
}

TEST_P(Huge, MaxPoolGradients) {
  Tensor x = noise(halves(kVolumes));
  const MaxPoolOptions options{.kernel_size = {2, 4, 4}, .indices = IndexKind::kWindow};
  const MaxPoolPlan plan(x.desc(), options);
  Tensor pooled(plan.output());
  Tensor indices(*plan.indices());
  max_pool(x, options, pooled, indices);
  Tensor gradient(x.desc());
  const auto check_and_spoil = [&] {
    expect_slices(gradient, [&](int64_t n, Tensor& out) {
      max_pool3d_grad(slice(x, n), slice(pooled, n), for_reference(options), out);
    });
    for (const int64_t n : kSlices) {
      std::memset(slice(gradient, n).data, 1, gradient.desc().strides[0] * size_of(kHalf));
    }
  };
  max_pool3d_grad(x, pooled, options, gradient);
  check_and_spoil();
  max_pool_backward(pooled, indices, options, gradient);
  check_and_spoil();
}

TEST_P(Huge, Averages) {
  Tensor x = noise(halves(kMaps));
  const AvgPoolOptions options{.kernel_size = {2, 2}, .stride = {1}, .padding = Padding::kSame};
  Tensor pooled = avg_pool(x, options);
  expect_slices(
      pooled, [&](int64_t n, Tensor& out) { avg_pool(slice(x, n), for_reference(options), out); });
  avg_pool_backward(pooled, options, x);
  expect_slices(x, [&](int64_t n, Tensor& out) {
    avg_pool_backward(slice(pooled, n), for_reference(options), out);
  });
}

TEST_P(Huge, AdaptiveAverages) {
  for (const Dims& size : {Dims{1, 1}, Dims{50, 70}}) {
    Tensor x = noise(halves(kMaps));
    const AdaptivePoolOptions options{.output_size = size};
    Tensor pooled = adaptive_avg_pool(x, options);
    expect_slices(pooled, [&](int64_t n, Tensor& out) {
      adaptive_avg_pool(slice(x, n), for_reference(options), out);
    });
    adaptive_avg_pool_backward(pooled, options, x);
    expect_slices(x, [&](int64_t n, Tensor& out) {
      adaptive_avg_pool_backward(slice(pooled, n), for_reference(options), out);
    });
  }
}

TEST_P(Huge, AdaptiveMaximaAndUnpooling) {
  Tensor x = noise(halves(kMaps));
  const AdaptivePoolOptions options{.output_size = {50, 70}, .return_indices = true};
  Tensor pooled(halves({kImages, 64, 50, 70}));
  Tensor indices(describe(DType::kInt64, pooled.desc().shape, GetParam()));
  adaptive_max_pool(x, options, pooled, indices);
  expect_slices(indices, [&](int64_t n, Tensor& out) {
    Tensor values(slice(pooled, n).desc);
    adaptive_max_pool(slice(x, n), for_reference(options), values, out);
  });
  const MaxUnpoolOptions unpool{.kernel_size = {1, 1}, .output_size = {512, 512}};
  Tensor picked(pooled.desc());
  max_unpool_backward(x, indices, unpool, picked);
  expect_slices(picked, [&](int64_t n, Tensor& out) {
    max_unpool_backward(slice(x, n), slice(indices, n), for_reference(unpool), out);
  });
  max_unpool(pooled, indices, unpool, x);
  expect_slices(x, [&](int64_t n, Tensor& out) {
    max_unpool(slice(pooled, n), slice(indices, n), for_reference(unpool), out);
  });
  adaptive_max_pool_backward(picked, indices, options, x);
  expect_slices(x, [&](int64_t n, Tensor& out) {
    adaptive_max_pool_backward(slice(picked, n), slice(indices, n), for_reference(options), out);
  });
}

TEST(HugePlane, IndicesPass32Bits) {
  constexpr int64_t kWidth = 1 << 16;
  constexpr int64_t kFirstOfLastRows = int64_t{1} << 31;
  Tensor x = noise(describe(kHalf, {1, 1, (1 << 15) + 16, kWidth}));
  constexpr int64_t kPeak = kFirstOfLastRows + 16 * kWidth - 3;
  x.data<uint16_t>()[kPeak] = 0x7C00;  // Infinity.

  const MaxPoolOptions options{.kernel_size = {16, 16}, .indices = IndexKind::kPlane};
  const MaxPoolPlan plan(x.desc(), options);
  Tensor pooled(plan.output());
  Tensor indices(*plan.indices());
  max_pool(x, options, pooled, indices);
  EXPECT_EQ(indices.data<int64_t>()[indices.desc().element_count() - 1], kPeak);

  const TestTensor box(DType::kFloat32, {1, 5}, {0, kWidth - 9, 1 << 15, kWidth, (1 << 15) + 16});
  const TestTensor index(describe(DType::kInt64, {1, 1, 1, 1}));
  roi_pool(x, box, {.output_size = {1, 1}, .return_indices = true},
           TestTensor(describe(kHalf, {1, 1, 1, 1})), index);
  EXPECT_EQ(index.values()[0], kPeak);

  const TestTensor peak(describe(kHalf, {1, 1, 1, 1}));
  const TestTensor place(index.desc());
  adaptive_max_pool(x, {.output_size = {1, 1}, .return_indices = true}, peak, place);
  EXPECT_EQ(place.values()[0], kPeak);
  peak.generate([] { return 2.0; });
  max_unpool(peak, place, {.kernel_size = {1, 1}, .output_size = x.desc().shape}, x);
  EXPECT_EQ(x.data<uint16_t>()[kPeak], 0x4000);
  EXPECT_EQ(x.data<uint16_t>()[kPeak - 1], 0);
}

}  // namespace
}  // namespace poolkit::test
