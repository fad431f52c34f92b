// Rotated and 3D ROIAlign: results worked out by hand, and what is refused.
#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>

#include "support/harness.h"
#include "support/random.h"

namespace poolkit::test {
namespace {

using Values = std::vector<double>;
using enum DType;

constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
constexpr double kLimit = kMaxCoordinate;

TestTensor one_box(const Values& row) { return {kFloat32, {1, std::ssize(row)}, row}; }

template <class Pool>
void expect_near(const Dims& shape, const Values& expected, const Pool& pool) {
  for_each_target(
      [&] {
        const TestTensor out(describe(kFloat32, shape));
        pool(out);
        const Values values = out.values();
        for (size_t i = 0; i < values.size(); ++i)
          EXPECT_NEAR(values[i], expected.at(i), 1e-3) << i;
      },
      /*with_reference=*/true);
}

void expect_turned(double angle, RoiAlignRotatedOptions options, const Values& expected) {
  options.output_size = {2, 2};
  options.sampling_ratio = 1;
  expect_near({1, 1, 2, 2}, expected, [&](const TestTensor& out) {
    roi_align_rotated(ramp({1, 1, 4, 4}), one_box({0, 2, 2, 2, 2, angle}), options, out);
  });
}

TEST(RotatedCases, AnglesAreDegreesCounterClockwiseUnlessOptionsSayOtherwise) {
  expect_turned(0, {}, {6, 7, 10, 11});
  expect_turned(90, {}, {10, 6, 11, 7});
  expect_turned(90, {.clockwise = true}, {7, 11, 6, 10});
  expect_turned(std::numbers::pi / 2, {.radians = true}, {10, 6, 11, 7});
  expect_turned(90, {.radians = true}, {10.961, 6.937, 10.063, 6.039});
}

TEST(RotatedCases, AnUnalignedBoxIsNotShiftedAndIsAtLeastOneCell) {
  expect_turned(90, {.aligned = false}, {12.5, 8.5, 13.5, 9.5});
  expect_near({1, 1, 1, 2}, {5.75, 6.25}, [](const TestTensor& out) {
    roi_align_rotated(ramp({1, 1, 4, 4}), one_box({0, 1, 1, -3, 0, 0}),
                      {.output_size = {1, 2}, .aligned = false}, out);
  });
}

TEST(RotatedCases, SamplesOffTheMapCountAsZero) {
  expect_near({1, 1, 1, 1}, {0.5}, [](const TestTensor& out) {
    roi_align_rotated(filled({1, 1, 4, 4}, 1), one_box({0, 2, 2, 16, 2, 90}), {{1, 1}, 1, 4}, out);
  });
}

// Samples are a cell apart, so the share that counts is the area within a cell of the map's
// centres.
TEST(RotatedCases, AHugeBoxFindsTheMapUnderIt) {
  const double side = kLimit / 4;
  for (const Dims& map : {Dims{1, 1, 60, 70}, Dims{1, 5, 1, 4000}}) {
    const double area = static_cast<double>((map[2] + 1) * (map[3] + 1));
    for (const double angle : {33.0, 45.0, -100.0}) {
      for_each_target(
          [&] {
            const TestTensor box = one_box({0, 5000, -300, side, side, angle});
            const TestTensor out(describe(kFloat32, {1, map[1], 1, 1}));
            roi_align_rotated(filled(map, 1), box, {{1, 1}}, out);
            EXPECT_NEAR(out.values()[0] * side * side, area, area / 10);
          },
          /*with_reference=*/true);
    }
  }
}

TEST(RotatedCases, APyramidChoosesByTheAreaOfTheBoxItself) {
  const TestTensor fine = filled({1, 1, 80, 80}, 1);
  const TestTensor coarse = filled({1, 1, 40, 40}, 2);
  const std::vector<ConstTensorView> maps{fine, coarse};
  const TestTensor boxes(kFloat32, {2, 6}, {0, 320, 320, 223, 224, 45, 0, 320, 320, 448, 112, 45});
  expect_near({2, 1, 1, 1}, {1, 2}, [&](const TestTensor& out) {
    multilevel_roi_align_rotated(maps, boxes, {}, {{1, 1}, {0.125, 0.0625}}, out);
  });
}

TEST(VolumeCases, RowsHaveXFirstAndSizesHaveDepthFirst) {
  const TestTensor x = ramp({1, 1, 2, 3, 4});
  expect_near({1, 1, 1, 1, 1}, {7}, [&](const TestTensor& out) {
    roi_align3d(x, one_box({0, 2, 1, 0, 3, 2, 1}), {{1, 1, 1}, 1, 1, true}, out);
  });
  expect_near({1, 1, 2, 1, 2}, {5.5, 7.5, 17.5, 19.5}, [&](const TestTensor& out) {
    roi_align3d(x, one_box({0, 0, 0, 0, 4, 3, 2}), {{2, 1, 2}, 1, 1, true}, out);
  });
  expect_near({1, 1, 1, 1, 1}, {19}, [&](const TestTensor& out) {
    roi_align3d(x, one_box({0, 16, 4, 2, 24, 8, 4}), {{1, 1, 1}, {0.5, 0.25, 0.125}, 1, true}, out);
  });
}

TEST(VolumeCases, TheCountOfSamplesMayPassSixtyThreeBits) {
  // 2^75 samples, of which 8 x 8 x 8 lie on the volume.
  expect_near({1, 1, 1, 1, 1}, {512}, [](const TestTensor& out) {
    roi_align3d(filled({1, 1, 6, 6, 6}, 0x1p75),
                one_box({0, -kLimit, -kLimit, -kLimit, kLimit, kLimit, kLimit}), {{1, 1, 1}}, out);
  });
}

// <pool(x), g> = <x, pool_backward(g)>
template <class Options>
void expect_transposes(const Dims& map, const Dims& pooled, const Values& row,
                       const Options& options,
                       void (*pool)(const ConstTensorView&, const ConstTensorView&, const Options&,
                                    const TensorView&),
                       decltype(pool) backward) {
  Random random(3);
  const TestTensor x = random.tensor(describe(kFloat64, map));
  const TestTensor gradient = random.tensor(describe(kFloat64, pooled));
  const TestTensor y(gradient.desc());
  const TestTensor spread(x.desc());
  pool(x, one_box(row), options, y);
  backward(gradient, one_box(row), options, spread);
  const auto dot = [](const Values& a, const Values& b) {
    return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
  };
  const double product = dot(y.values(), gradient.values());
  EXPECT_GT(std::abs(product), 1e-3);
  EXPECT_NEAR(product, dot(x.values(), spread.values()), 1e-12);
}

TEST(RotatedAndVolumeCases, GradientsAreTheTransposes) {
  expect_transposes<RoiAlignRotatedOptions>({2, 2, 9, 11}, {1, 2, 3, 2}, {1, 4, 3, 13, 7, 25},
                                            {{3, 2}}, roi_align_rotated,
                                            roi_align_rotated_backward);
  expect_transposes<RoiAlign3dOptions>({2, 2, 4, 5, 6}, {1, 2, 2, 3, 2}, {1, -2, 1, 0.5, 5, 7, 3.2},
                                       {{2, 3, 2}}, roi_align3d, roi_align3d_backward);
}

TEST(RotatedRules, ABadRowIsRefusedAndNothingIsWritten) {
  const TestTensor x = ramp({1, 1, 4, 4});
  const std::pair<Values, std::string_view> rows[] = {
      {{1, 2, 2, 2, 2, 0}, "row 1 has batch index 1"},
      {{0, 2, 2, 2, 2, kNaN}, "row 1 has coordinates (2, 2, 2, 2, nan)"},
      {{0, 2, 2, 2, 2, -HUGE_VAL}, "row 1 has coordinates (2, 2, 2, 2, -inf)"},
      {{0, 2, 2, kNaN, 2, 0}, "row 1 has coordinates (2, 2, nan, 2, 0)"},
      {{0, 2, 2, 2, 4e7, 0}, "row 1 has coordinates"},
      {{0, 2, 2, -1, 2, 0}, "row 1 has width -1 and height 2"},
      {{0, 2, 2, 2, -0.5, 0}, "row 1 has width 2 and height -0.5"}};
  for (const auto& [row, words] : rows) {
    Values both{0, 2, 2, 2, 2, 0};
    both.insert(both.end(), row.begin(), row.end());
    const TestTensor boxes(kFloat32, {2, 6}, both);
    const TestTensor out(describe(kFloat32, {2, 1, 2, 2}));
    const TestTensor gradient(x.desc());
    EXPECT_TRUE(refuses([&] { roi_align_rotated(x, boxes, {{2, 2}}, out); }, {words}));
    EXPECT_TRUE(refuses(
        [&] {
          roi_align_rotated_backward(ramp({2, 1, 2, 2}), boxes, {{2, 2}}, gradient);
        },
        {words}));
    EXPECT_TRUE(out.is_untouched() && gradient.is_untouched());
  }
  EXPECT_TRUE(refuses(
      [&] {
        roi_align_rotated(x, one_box({0, 0, 0, 2, 2}), {{2, 2}});
      },
      {"roi_align_rotated: boxes", "[K, 6]", "cx, cy, w, h, angle"}));
}

TEST(VolumeRules, BadArgumentsAreNamed) {
  const TestTensor x = ramp({1, 1, 2, 3, 4});
  const TestTensor box = one_box({0, 0, 0, 0, 1, 1, 1});
  const TestTensor out(describe(kFloat32, {1, 1, 1, 1, 1}));
  const auto refuses_call = [&](const TestTensor& map, const TestTensor& boxes,
                                const RoiAlign3dOptions& options, std::string_view words) {
    return refuses([&] { roi_align3d(map, boxes, options, out); }, {words});
  };
  const RoiAlign3dOptions one{{1, 1, 1}};
  EXPECT_TRUE(refuses_call(x, one_box({0, 0, 0, kNaN, 1, 1, 1}), one,
                           "row 0 has coordinates (0, 0, nan, 1, 1, 1)"));
  EXPECT_TRUE(refuses_call(x, one_box({0, 0, 0, 0, 1, 1, 2e7}), one, "row 0 has coordinates"));
  EXPECT_TRUE(refuses_call(x, one_box({-1, 0, 0, 0, 1, 1, 1}), one, "row 0 has batch index -1"));
  EXPECT_TRUE(refuses_call(x, one_box({0, 0, 0, 1, 1}), one, "[K, 7]"));
  EXPECT_TRUE(refuses_call(ramp({1, 1, 3, 4}), box, one, "5 axes, [N, C, D, H, W]"));
  EXPECT_TRUE(
      refuses_call(TestTensor(describe(kFloat32, {1, 1, 0, 3, 4})), box, one, "D, H and W from 1"));
  EXPECT_TRUE(refuses_call(x, box, {{0, 1, 1}}, "output_size[0] is 0"));
  EXPECT_TRUE(refuses_call(x, box, {{1, 1, 0}}, "output_size[2] is 0"));
  EXPECT_TRUE(refuses_call(x, box, {{1, 1, 1}, {0, 1, 1}}, "spatial_scale is 0"));
  EXPECT_TRUE(out.is_untouched());
}

}  // namespace
}  // namespace poolkit::test
