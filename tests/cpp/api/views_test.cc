// Unusual tensors: strided, broadcast, unaligned, interleaved and empty.
#include <vector>

#include "support/harness.h"
#include "support/random.h"

namespace poolkit::test {
namespace {

using enum DType;
using Tensors = std::vector<TestTensor>;

// An operator with its usual operands. The last tensor is the result.
struct Operator {
  const char* name;
  Tensors tensors;
  void (*run)(const Tensors&);
};

constexpr RoiAlignOptions kAlign{.output_size = {3, 2}};
const RoiPoolOptions kPool{.output_size = {3, 2}};
const MaxPoolOptions kWindows{.kernel_size = {2, 2, 3}, .stride = {1, 2, 2}};

std::vector<Operator> operators(int64_t batch, int64_t box_count) {
  Random random(1);
  const auto input = [&](const Dims& shape) { return random.tensor(describe(kFloat32, shape)); };
  const auto result = [](const Dims& shape) { return TestTensor(describe(kFloat32, shape)); };
  const auto indices = [&](const Dims& shape) {
    TestTensor tensor(describe(kInt64, shape));
    tensor.generate([&] { return static_cast<double>(random.integer(-1, 41)); });
    return tensor;
  };
  const TestTensor boxes(describe(kFloat32, {box_count, 5}));
  boxes.generate([&, i = 0]() mutable { return random.real(0, i++ % 5 == 0 ? 1.9 : 8); });
  const Dims map{batch, 17, 6, 7};
  const Dims bins{box_count, 17, 3, 2};
  const Dims volume{batch, 17, 3, 4, 9};
  const Dims windows{batch, 17, 2, 2, 4};
  return {
      {"roi_align",
       {input(map), boxes, result(bins)},
       [](const Tensors& t) { roi_align(t[0], t[1], kAlign, t[2]); }},
      {"roi_pool",
       {input(map), boxes, result(bins)},
       [](const Tensors& t) { roi_pool(t[0], t[1], kPool, t[2]); }},
      {"max_pool",
       {input(volume), result(windows)},
       [](const Tensors& t) { max_pool(t[0], kWindows, t[1]); }},
      {"roi_align_backward",
       {input(bins), boxes, result(map)},
       [](const Tensors& t) { roi_align_backward(t[0], t[1], kAlign, t[2]); }},
      {"roi_pool_backward",
       {input(bins), boxes, indices(bins), result(map)},
       [](const Tensors& t) { roi_pool_backward(t[0], t[1], t[2], kPool, t[3]); }},
      {"max_pool_backward",
       {input(windows), indices(windows), result(volume)},
       [](const Tensors& t) {
         MaxPoolOptions options = kWindows;
         options.indices = IndexKind::kPlane;
         max_pool_backward(t[0], t[1], options, t[2]);
       }},
      {"max_pool3d_grad",
       {input(volume), input(windows), result(volume)},
       [](const Tensors& t) { max_pool3d_grad(t[0], t[1], kWindows, t[2]); }},
  };
}

// Each operand in turn becomes view_of(its description), and the result must be that of the view's
// dense copy.
void expect_results_of_dense_copies(TestTensor (*view_of)(TensorDesc), bool results_too = true) {
  for (const Operator& op : operators(2, 5)) {
    for (size_t i = 0; i < op.tensors.size() - (results_too ? 0 : 1); ++i) {
      SCOPED_TRACE(testing::Message() << op.name << ", operand " << i);
      const auto compare = [&] {
        Tensors dense = op.tensors;
        Tensors viewed = op.tensors;
        viewed.back() = TestTensor(dense.back().desc());
        viewed[i] = view_of(dense[i].desc());
        if (i + 1 < dense.size()) {
          viewed[i].assign(dense[i].values());
          dense[i] = viewed[i].as(dense[i].desc());
        }
        // Unaligned data is left to the reference, which sums ROIAlign's gradient in its own order.
        const std::string_view target = simd_target();
        if (reinterpret_cast<uintptr_t>(viewed[i].data()) % 2 == 1) set_simd_target("none");
        op.run(dense);
        set_simd_target(target);
        op.run(viewed);
        EXPECT_TRUE(same_values(viewed.back(), dense.back()));
      };
      for_each_target(compare, /*with_reference=*/true);
    }
  }
}

TEST(Views, Transposed) {
  expect_results_of_dense_copies([](TensorDesc desc) {
    const int last = desc.rank() - 1;
    desc.strides[last] = desc.shape[last - 1];
    desc.strides[last - 1] = 1;
    return TestTensor(desc);
  });
}

TEST(Views, SlicedAndReversed) {
  expect_results_of_dense_copies([](TensorDesc desc) {
    return TestTensor(describe(desc.dtype, desc.shape, Layout::kScattered));
  });
}

TEST(Views, Unaligned) {
  expect_results_of_dense_copies([](TensorDesc desc) { return TestTensor(desc, 1); });
}

template <int kAxisFromEnd>
TestTensor broadcast(TensorDesc desc) {
  desc.strides[desc.rank() == 2 ? 0 : desc.rank() - kAxisFromEnd] = 0;  // Boxes repeat whole.
  return TestTensor(desc);
}

TEST(Views, Broadcast) {
  for (const auto view_of : {broadcast<1>, broadcast<2>, broadcast<3>, broadcast<4>}) {
    expect_results_of_dense_copies(view_of, /*results_too=*/false);
  }
}

TEST(Views, NoImagesOrNoBoxesGiveEmptyResultsAndZeroGradients) {
  const auto check = [] {
    for (const Operator& op : operators(0, 0)) {
      EXPECT_NO_THROW(op.run(op.tensors)) << op.name;
    }
    for (const Operator& op : operators(2, 0)) {
      if (!std::string_view(op.name).starts_with("roi")) continue;
      op.run(op.tensors);
      const TestTensor& result = op.tensors.back();
      EXPECT_TRUE(same_values(result, filled(result.desc().shape, 0))) << op.name;
    }
    const Tensor none = roi_align({nullptr, describe(kFloat32, {0, 3, 4, 4})},
                                  {nullptr, describe(kFloat32, {0, 5})}, kAlign);
    EXPECT_EQ(none.desc().shape, (Dims{0, 3, 3, 2}));
  };
  for_each_target(check, /*with_reference=*/true);
}

TEST(Views, MaxPoolKeepsTheLayoutAndRoiResultsArePlanar) {
  const TensorDesc x = describe(kFloat16, {2, 3, 4, 6}, Layout::kChannelsLastSlice);
  EXPECT_EQ(MaxPoolPlan(x, {.kernel_size = {2, 2}}).output(),
            describe(kFloat16, {2, 3, 2, 3}, Layout::kChannelsLast));
  EXPECT_EQ(RoiAlignPlan(x, describe(kFloat32, {4, 5}), kAlign).output(),
            describe(kFloat16, {4, 3, 3, 2}));
}

// As when a network concatenates a tensor with its own pooling.
TEST(Views, ChannelRangesOfOneBufferMayInterleaveButNotMeet) {
  const MaxPoolOptions options{.kernel_size = {3}, .stride = {1}, .padding = Padding::kSame};
  for (const Layout layout : {Layout::kPlanar, Layout::kChannelsLast}) {
    const TestTensor whole(describe(kFloat32, {2, 2, 3}, layout));
    const auto channels = [&](int64_t first, int64_t count) {
      TensorView view = whole;
      view.data = static_cast<float*>(view.data) + first * view.desc.strides[1];
      view.desc.shape[1] = count;
      return view;
    };
    whole.assign({1, 2, 3, 0, 0, 0, 6, 5, 4, 0, 0, 0});
    max_pool(channels(0, 1), options, channels(1, 1));
    EXPECT_EQ(whole.values(), (std::vector<double>{1, 2, 3, 2, 3, 3, 6, 5, 4, 6, 6, 5}));
    EXPECT_TRUE(refuses([&] { max_pool(channels(0, 2), options, channels(1, 2)); }, {"overlaps"}));
  }
}

// The overlap test may refuse what it cannot tell apart, but must never pass a shared element.
TEST(Views, EveryRealOverlapIsRefused) {
  Random random(2);
  const TestTensor memory = filled({512}, 0);
  int overlaps = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    std::vector<int> uses(512);
    const auto view = [&](int weight) {
      const Dims strides{random.integer(-24, 24), random.integer(-8, 8), random.integer(-3, 3)};
      const int64_t origin = random.integer(240, 272);
      for (int i = 0; i < 12; ++i) {
        int& use = uses[origin + i / 6 * strides[0] + i / 3 % 2 * strides[1] + i % 3 * strides[2]];
        use = weight == 0 ? 1 : use + weight;
      }
      return TensorView{static_cast<float*>(memory.data()) + origin,
                        {kFloat32, {2, 2, 3}, strides}};
    };
    const TensorView x = view(0);
    const TensorView out = view(1);
    if (*std::max_element(uses.begin(), uses.end()) < 2) continue;
    ++overlaps;
    ASSERT_TRUE(refuses([&] { max_pool(x, {.kernel_size = {1}}, out); }, {"overlap"}))
        << x.desc << ", " << out.desc;
  }
  EXPECT_GT(overlaps, 1000);
}

}  // namespace
}  // namespace poolkit::test
