// The kernel that pools whole planes axis by axis: wide windows, and what the others decline.
#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

#include "core/element.h"
#include "max_pool/checks.h"
#include "support/calls.h"
#include "support/harness.h"

namespace poolkit::test {
namespace {

// Returns how many of its calls that kernel took.
int check_any_kernel(const Case& c, Random& random) {
  SCOPED_TRACE(testing::Message() << c);
  const bool is_real = is_floating(c.dtype);
  const TestTensor x = random.tensor(c.x(), is_real ? c.contents : Contents::kNormal);
  if (!is_real) x.generate([&] { return static_cast<double>(random.integer(0, 127)); });
  const IndexKind kind = random.pick(
      {IndexKind::kPlane, IndexKind::kWindow, IndexKind::kTensor, IndexKind::kTensorColumnMajor});
  std::vector trials{max_pool_trial(c.options, x, {c.out(c.dtype)}),
                     max_pool_trial(c.with(kind), x, {c.out(c.dtype), c.out(c.index_dtype(kind))})};
  if (is_real && c.options.kernel_size.size() == 3) {
    trials.push_back(max_pool3d_grad_trial(c.options, x, random.tensor(c.out(c.dtype)), c.x()));
  }
  int taken = 0;
  for (Trial& trial : trials) {
    trial.may_fall_to_reference = true;
    taken += check(trial).ends_with("axis_by_axis") ? 1 : 0;
  }
  return taken;
}

Case random_wide_case(Random& random) {
  using enum DType;
  const auto rank = static_cast<int>(random.integer(1, 3));
  const int64_t side = rank == 1 ? 1500 : rank == 2 ? 40 : 12;
  std::vector<int64_t> shape{random.integer(1, 2), random.pick({1, 1, 2, 17})};
  std::vector<int64_t> kernel, stride, dilation, before, after;
  for (int axis = 0; axis < rank; ++axis) {
    shape.push_back(random.integer(side / 3, side));
    kernel.push_back(random.chance(0.2) ? 1 : random.integer(2, std::min<int64_t>(side / 2, 60)));
    stride.push_back(random.pick({1, 1, 1, 2, 3}));
    dilation.push_back(random.pick({1, 1, 2, 3}));
    const int64_t span = (kernel.back() - 1) * dilation.back() + 1;
    before.push_back(random.pick<int64_t>({0, span / 2, span + 1}));
    after.push_back(std::max(random.integer(0, span / 2 + 2), span - shape.back() - before.back()));
  }
  const DType dtype = random.chance(0.5) ? random.tuned_dtype()
                                         : random.pick({kFloat64, kUInt8, kInt8, kInt32, kInt64});
  return {.dtype = dtype,
          .shape = Dims(shape),
          .options = {.kernel_size = Dims(kernel),
                      .stride = Dims(stride),
                      .pad_before = Dims(before),
                      .pad_after = Dims(after),
                      .dilation = Dims(dilation),
                      .ceil_mode = random.chance(0.3)},
          .input = widens_to_float32(dtype) ? Layout::kScattered : random.layout(),
          .pooled = random.layout(),
          .contents = random.pick({Contents::kNormal, Contents::kTies, Contents::kSpecials})};
}

TEST(WideWindows, OfEveryTypeStrideAndDilation) {
  if (simd_targets().size() == 1) GTEST_SKIP() << "There is no SIMD target.";
  int taken = 0;
  for (int seed = 0; seed < 80 && !HasFailure(); ++seed) {
    Random random(seed);
    taken += check_any_kernel(random_wide_case(random), random);
  }
  EXPECT_GT(taken, 80);  // The rest have so few taps that the reference takes them.
}

TEST(WideWindows, OnPlanesThatThreadsShare) {
  Random random(1);
  for (const Layout layout : kDenseLayouts) {
    const MaxPoolOptions options{
        .kernel_size = {1, 11, 3}, .stride = {1, 1, 2}, .dilation = {1, 25, 120}};
    Case c = dense_case(DType::kFloat64, layout, {1, 2, 1, 370, 370}, options);
    c.pooled = Layout::kScattered;  // Or its values would be separable.
    c.contents = Contents::kSpecials;
    c.options.padding = Padding::kSame;
    EXPECT_EQ(check_any_kernel(c, random), simd_targets().size() > 1 ? 3 : 0);
  }
}

// The reference would take hours, but on a ramp each window's maximum is its last real cell.
TEST(WideWindows, OfAnySizeFinish) {
  constexpr int64_t kSide = 700;
  const TestTensor x = ramp({1, 1, kSide, kSide});
  for (const int64_t half : {250, 600, 20'000}) {
    std::vector<double> cells;
    for (int64_t i = 0; i < kSide * kSide; ++i) {
      const auto last = [&](int64_t at) { return std::min(at + half, kSide - 1); };
      cells.push_back(static_cast<double>(last(i / kSide) * kSide + last(i % kSide)));
    }
    const TestTensor indices(DType::kInt64, x.desc().shape, cells);
    for (double& cell : cells) ++cell;
    const TestTensor maxima(DType::kFloat32, x.desc().shape, cells);
    for_each_target([&] {
      const TestTensor out(maxima.desc()), chosen(indices.desc());
      max_pool(x,
               {.kernel_size = {2 * half + 1, 2 * half + 1},
                .stride = {1},
                .pad_before = {half},
                .indices = IndexKind::kPlane},
               out, chosen);
      EXPECT_TRUE(same_values(out, maxima));
      EXPECT_TRUE(same_values(chosen, indices));
    });
  }
}

TEST(WideWindows, KeepEveryBitOfAnInteger) {
  constexpr int64_t kOdd = (int64_t{1} << 60) + 1;
  const TestTensor x = filled({1, 1, 2000}, 0x1p60, DType::kInt64);
  static_cast<int64_t*>(x.data())[1999] = kOdd;
  for_each_target(
      [&] {
        const Tensor out =
            max_pool(x, {.kernel_size = {9}, .stride = {1}, .pad_before = {9}, .pad_after = {0}});
        EXPECT_EQ(out.data<int64_t>()[0], INT64_MIN);
        EXPECT_EQ(out.data<int64_t>()[1999], kOdd - 1);
        EXPECT_EQ(out.data<int64_t>()[2000], kOdd);
      },
      /*with_reference=*/true);
}

}  // namespace
}  // namespace poolkit::test
