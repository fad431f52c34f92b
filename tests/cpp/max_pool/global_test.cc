// The kernel for whole planes.
#include <gtest/gtest.h>

#include <cmath>
#include <cstdint>

#include "max_pool/checks.h"
#include "support/harness.h"

namespace poolkit::test {
namespace {

Case whole_planes(DType dtype, int64_t planes, int64_t height, int64_t width) {
  return dense_case(dtype, Layout::kPlanar, {2, planes, height, width},
                    {.kernel_size = {height, width}});
}

TEST(GlobalMaximum, PlanesOfEverySize) {
  Random random(1);
  for (int64_t width = 22; width <= 700 && !HasFailure(); width += 1 + width / 20) {
    Case c = whole_planes(random.tuned_dtype(), random.pick({1, 3, 40}), 3, width);
    c.pooled = random.layout();
    c.contents = random.pick({Contents::kNormal, Contents::kTies, Contents::kSpecials});
    for_each_target(
        [&] { expect_kernel(MaxPoolPlan(c.x(), c.with(IndexKind::kPlane)), "global"); });
    check_all_kernels(c, random);
  }
}

TEST(GlobalMaximum, PixelsOfEveryWidth) {
  Random random(2);
  for (int64_t channels = 16; channels <= 2100 && !HasFailure(); channels += 1 + channels / 3) {
    const int64_t width = random.pick({86, 87, 88, 89});
    Case c = dense_case(random.tuned_dtype(), Layout::kChannelsLast,
                        {random.pick({1, 2}), channels, 3, width}, {.kernel_size = {3, width}});
    c.pooled = random.layout();
    c.contents = random.pick({Contents::kNormal, Contents::kTies, Contents::kSpecials});
    for_each_target(
        [&] { expect_kernel(MaxPoolPlan(c.x(), c.with(IndexKind::kPlane)), "global"); });
    check_all_kernels(c, random);
  }
}

// The last block of 515 cells overlaps the one before it.
TEST(GlobalMaximum, TiesAndNansAcrossBlocks) {
  for (const int64_t width : {515, 1600}) {
    const Case c = whole_planes(DType::kFloat32, 1, 1, width);
    for (const float special : {-INFINITY, 0.0F, NAN}) {
      for (const int64_t first : {0, 505, 511, 512}) {
        const TestTensor x = filled(c.shape, -INFINITY);
        auto* const cells = static_cast<float*>(x.data());
        cells[first] = cells[width - 1] = cells[width + first] = special;
        check_forward(c, x, IndexKind::kNone, DType::kInt64);
        check_forward(c, x, IndexKind::kPlane, DType::kInt64);
      }
    }
  }
}

}  // namespace
}  // namespace poolkit::test
