// Tensors of more than 2^31 elements give what their slices give one by one. A slice is too small
// for a 32-bit offset to overflow, and is computed by the reference.
#include <algorithm>
#include <cstring>
#include <functional>
#include <vector>

#include "support/harness.h"

namespace poolkit::test {
namespace {

constexpr DType kHalf = DType::kFloat16;
constexpr int64_t kImages = 129;
const Dims kMaps{kImages, 64, 512, 512};  // The last image starts at element 2^31.
const Dims kVolumes{kImages, 64, 16, 128, 128};
constexpr int64_t kBoxes = (1 << 17) + 1;  // Likewise the last box, at 2^14 results a box.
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

// A gradient of these holds no -0.
Tensor positive_noise(const TensorDesc& desc) {
  Tensor tensor = noise(desc);
  for (int64_t i = 0; i < desc.element_count(); ++i) tensor.data<uint16_t>()[i] &= 0x7FFF;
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

using Row = std::vector<float>;

// Box k is on image k % images, and has the numbers of box_of(its side).
Tensor boxes_of(int64_t count, int64_t images, const std::function<Row(float)>& box_of) {
  const int64_t columns = 1 + std::ssize(box_of(0));
  Tensor boxes(describe(DType::kFloat32, {count, columns}));
  for (int64_t k = 0; k < count; ++k) {
    float* const row = boxes.data<float>() + columns * k;
    row[0] = static_cast<float>(k % images);
    std::ranges::copy(box_of(static_cast<float>(4 + k % 11)), row + 1);
  }
  return boxes;
}

// Boxes of each kind, at the last cell of a map whose height and width are `end`.
auto upright_at(float end) {
  return [=](float side) { return Row{end - side, end - side, end, end}; };
}
auto rotated_at(float end) {
  return [=](float side) { return Row{end - 1.25F, end - 1.25F, side, side, 9 * side}; };
}
auto cuboid_at(float depth, float end) {
  return [=](float side) { return Row{end - side, end - side, depth - 3, end, end, depth}; };
}

struct Huge : testing::TestWithParam<Layout> {
  TensorDesc halves(const Dims& shape) const { return describe(kHalf, shape, GetParam()); }
};

INSTANTIATE_TEST_SUITE_P(Layouts, Huge, testing::Values(Layout::kPlanar, Layout::kChannelsLast));

template <class Options>
using IntoResult = void (*)(const ConstTensorView&, const ConstTensorView&, const Options&,
                            const TensorView&);

// One box an image. With one bin and one sample, a gradient has one term a cell.
template <class Options>
void expect_huge_maps(IntoResult<Options> forward, IntoResult<Options> backward,
                      const Options& options, const TensorDesc& maps, const TensorDesc& bins,
                      const std::function<Row(float)>& box_of) {
  Tensor x = noise(maps);
  Tensor pooled(bins);
  const Tensor boxes = boxes_of(kImages, kImages, box_of);
  Tensor on_first_image = boxes_of(kImages, 1, box_of);
  forward(x, boxes, options, pooled);
  expect_slices(pooled, [&](int64_t n, Tensor& out) {
    forward(slice(x, n), slice(on_first_image, n), for_reference(options), out);
  });

  Tensor& gradient = x;
  pooled = positive_noise(bins);
  backward(pooled, boxes, options, gradient);
  expect_slices(gradient, [&](int64_t n, Tensor& out) {
    backward(slice(pooled, n), slice(on_first_image, n), for_reference(options), out);
  });
}

template <class Options>
void expect_huge_result(IntoResult<Options> forward, const Options& options, const TensorDesc& maps,
                        const TensorDesc& bins, const std::function<Row(float)>& box_of) {
  const Tensor x = noise(maps);
  Tensor boxes = boxes_of(kBoxes, maps.shape[0], box_of);
  Tensor pooled(bins);
  forward(x, boxes, options, pooled);
  expect_slice(pooled, kBoxes - 1, [&](Tensor& out) {
    forward(x, slice(boxes, kBoxes - 1), for_reference(options), out);
  });
}

TEST_P(Huge, RoiAlignMaps) {
  expect_huge_maps<RoiAlignOptions>(roi_align, roi_align_backward,
                                    {.output_size = {1, 1}, .sampling_ratio = 1}, halves(kMaps),
                                    halves({kImages, 64, 1, 1}), upright_at(512));
}

TEST_P(Huge, RotatedMaps) {
  expect_huge_maps<RoiAlignRotatedOptions>(
      roi_align_rotated, roi_align_rotated_backward, {.output_size = {1, 1}, .sampling_ratio = 1},
      halves(kMaps), halves({kImages, 64, 1, 1}), rotated_at(512));
}

TEST_P(Huge, RoiVolumes) {
  expect_huge_maps<RoiAlign3dOptions>(
      roi_align3d, roi_align3d_backward, {.output_size = {1, 1, 1}, .sampling_ratio = 1},
      halves(kVolumes), halves({kImages, 64, 1, 1, 1}), cuboid_at(16, 128));
}

TEST_P(Huge, RoiPoolMaps) {
  Tensor x = noise(halves(kMaps));
  Tensor boxes = boxes_of(kImages, kImages, upright_at(512));
  Tensor on_first_image = boxes_of(kImages, 1, upright_at(512));
  const RoiPoolOptions pool{.output_size = {3, 3}};
  Tensor pooled(halves({kImages, 64, 3, 3}));
  Tensor indices(describe(DType::kInt64, pooled.desc().shape));
  roi_pool(x, boxes, {.output_size = {3, 3}, .return_indices = true}, pooled, indices);
  expect_slices(pooled, [&](int64_t n, Tensor& out) {
    roi_pool(slice(x, n), slice(on_first_image, n), for_reference(pool), out);
  });

  Tensor& gradient = x;
  roi_pool_backward(pooled, boxes, indices, pool, gradient);
  expect_slices(gradient, [&](int64_t n, Tensor& out) {
    roi_pool_backward(slice(pooled, n), slice(on_first_image, n), slice(indices, n),
                      for_reference(pool), out);
  });
}

TEST_P(Huge, RoiResults) {
  const TensorDesc maps = halves({2, 64, 16, 16});
  const TensorDesc bins = halves({kBoxes, 64, 16, 16});
  expect_huge_result<RoiAlignOptions>(roi_align, {.output_size = {16, 16}}, maps, bins,
                                      upright_at(16));
  expect_huge_result<RoiPoolOptions>([](const auto& x, const auto& boxes, const auto& options,
                                        const auto& out) { roi_pool(x, boxes, options, out); },
                                     {.output_size = {16, 16}}, maps, bins, upright_at(16));
}

TEST_P(Huge, RotatedAnd3dResults) {
  expect_huge_result<RoiAlignRotatedOptions>(roi_align_rotated, {.output_size = {16, 16}},
                                             halves({2, 64, 16, 16}), halves({kBoxes, 64, 16, 16}),
                                             rotated_at(16));
  expect_huge_result<RoiAlign3dOptions>(
      roi_align3d, {.output_size = {4, 8, 8}, .sampling_ratio = 1}, halves({2, 64, 4, 16, 16}),
      halves({kBoxes, 64, 4, 8, 8}), cuboid_at(4, 16));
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
