// The tuned kernels of rotated and 3D ROIAlign against the reference.
#include <gtest/gtest.h>

#include "roi/random_regions.h"
#include "support/calls.h"
#include "support/harness.h"

namespace poolkit::test {
namespace {

constexpr int kSeeds = 120;
constexpr double kReordering = 0x1p-18;

Contents random_contents(Random& random) {
  return random.chance(0.2) ? Contents::kSpecials : Contents::kNormal;
}

// A gradient must also have the same bits in a second layout.
void check_gradient(Random& random, const Trial& trial) {
  check(trial, [&](Trial varied, const Report& report) {
    on_cpus(varied, report);
    for (TensorDesc& map : varied.results) map = describe(map.dtype, map.shape, random.layout());
    on_cpus(varied, report);
  });
}

// The same boxes, each turned about its centre.
TestTensor turned(Random& random, const TestTensor& boxes) {
  const std::vector<double> corners = boxes.values();
  std::vector<double> rows;
  for (auto row = corners.begin(); row != corners.end(); row += 5) {
    const double angle =
        random.chance(0.7) ? random.real(-400, 400) : random.pick({0, 45, 90, 180, -90});
    rows.insert(rows.end(), {row[0], (row[1] + row[3]) / 2, (row[2] + row[4]) / 2,
                             std::abs(row[3] - row[1]), std::abs(row[4] - row[2]), angle});
  }
  return {DType::kFloat32, {boxes.desc().shape[0], 6}, rows};
}

void check_rotated(Random& random, const RandomRegions& regions, const std::vector<Dims>& shapes) {
  MultilevelRoiAlignRotatedOptions options{.output_size = regions.bins,
                                           .sampling_ratio = random.pick({0, 0, 1, 2, 2, 3}),
                                           .aligned = random.chance(0.7),
                                           .radians = random.chance(0.2),
                                           .clockwise = random.chance(0.2),
                                           .canonical_size = 100};
  Tensors maps;
  Descs gradients;
  for (const Dims& shape : shapes) {
    options.spatial_scales.push_back(regions.scale / static_cast<double>(maps.size() + 1));
    maps.push_back(
        random.tensor(describe(regions.dtype, shape, random.layout()), random_contents(random)));
    gradients.push_back(describe(regions.dtype, shape, random.layout()));
  }
  const TestTensor boxes = turned(random, regions.boxes);
  const TensorDesc pooled = describe(regions.dtype, regions.pooled(), random.layout());
  check(roi_align_trial<MultilevelRoiAlignRotatedPlan>(options, maps, {boxes}, pooled));
  check_gradient(random, roi_align_backward_trial<MultilevelRoiAlignRotatedBackwardPlan>(
                             options, random.tensor(pooled), {boxes}, gradients, kReordering));
}

TEST(RoiAlignRotated, GivesTheBitsOfTheReferenceAndARepeatableGradient) {
  for (int seed = 0; seed < kSeeds && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const RandomRegions regions = random_regions(random);
    std::vector<Dims> shapes{regions.map};
    if (random.chance(0.2)) shapes.push_back({regions.map[0], regions.map[1], 7, 10});
    check_rotated(random, regions, shapes);
  }
}

TEST(RoiAlignRotated, TakesBoxesThatNoRingTileOrPatchHolds) {
  Random random(kSeeds);
  for (const RandomRegions& regions : {regions_of(random, {1, 65, 130, 260}, 5, {3, 4}),
                                       regions_of(random, {2, 5, 3, 2500}, 20, {2, 9}),
                                       regions_of(random, {1, 33, 20, 30}, 3, {37, 41}),
                                       regions_of(random, {1, 3, 400, 400}, 6, {1, 1}),
                                       regions_of(random, {1, 5, 2, 33'000}, 4, {2, 3}),
                                       regions_of(random, {1, 2, 9, 50}, 3, {2, 1100})}) {
    SCOPED_TRACE(regions.map);
    check_rotated(random, regions, {regions.map});
  }
}

// Samples far apart are read where they lie, in each type and layout that has a kernel for it.
TEST(RoiAlignRotated, ReadsSparseSamplesInPlaceUpToTheLastCell) {
  Random random(1);
  const TestTensor boxes(DType::kFloat32, {3, 6},
                         {0, 30, 25, 50, 40, 30, 0, 59, 49, 3, 3, 10, 0, 40, 35, 52, 39, 0});
  for (const DType dtype : {DType::kFloat32, DType::kFloat16, DType::kBFloat16, DType::kUInt8}) {
    for (const Layout layout : {Layout::kPlanar, Layout::kChannelsLast}) {
      for (const int64_t channels : {1, 2, 3, 4, 17, 32}) {
        const TestTensor x(describe(dtype, {1, channels, 50, 60}, layout));
        x.generate([&] { return static_cast<double>(random.integer(0, 255)); });
        check(roi_align_trial<MultilevelRoiAlignRotatedPlan>(
            MultilevelRoiAlignRotatedOptions{{3, 3}, {1}, 2}, {x}, {boxes},
            describe(dtype, {3, channels, 3, 3}, layout)));
      }
    }
  }
}

void check_volume(Random& random, DType dtype, const Dims& map, int64_t count, OutputSize3d bins) {
  const RoiAlign3dOptions options{bins,
                                  {random.pick({1.0, 0.3}), random.pick({1.0, 0.5}), 1.0},
                                  random.pick({0, 0, 1, 2, 2, 3}),
                                  random.chance(0.5)};
  const SpatialScale3d scale = options.spatial_scale;
  std::vector<double> rows;
  for (int64_t k = 0; k < count; ++k) {
    const auto [z1, z2] = random_span(random, static_cast<double>(map[2]));
    const auto [y1, y2] = random_span(random, static_cast<double>(map[3]));
    const auto [x1, x2] = random_span(random, static_cast<double>(map[4]));
    rows.insert(rows.end(),
                {static_cast<double>(random.integer(0, map[0] - 1)), x1, y1 / scale.height,
                 z1 / scale.depth, x2, y2 / scale.height, z2 / scale.depth});
  }
  const TestTensor boxes(DType::kFloat32, {count, 7}, rows);
  const TensorDesc pooled =
      describe(dtype, {count, map[1], bins.depth, bins.height, bins.width}, random.layout());
  const TestTensor x =
      random.tensor(describe(dtype, map, random.layout()), random_contents(random));
  check(roi_align3d_trial(options, x, boxes, pooled));
  check_gradient(random,
                 roi_align3d_backward_trial(options, random.tensor(pooled), boxes,
                                            describe(dtype, map, random.layout()), kReordering));
}

TEST(RoiAlign3d, GivesTheBitsOfTheReferenceAndARepeatableGradient) {
  for (int seed = 0; seed < kSeeds && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const int64_t channels =
        random.chance(0.4) ? random.integer(1, 5) : random.size_near_vector(64);
    const auto side = [&] { return random.chance(0.15) ? 1 : random.size_near_vector(8); };
    const auto bins = [&] { return random.integer(1, 4); };
    check_volume(random, random.tuned_dtype(),
                 {random.integer(1, 2), channels, side(), side(), side()}, random.integer(1, 6),
                 {bins(), bins(), bins()});
  }
}

TEST(RoiAlign3d, TakesBoxesThatNoTileOrPatchHolds) {
  Random random(kSeeds);
  for (int round = 0; round < 2; ++round) {
    check_volume(random, DType::kFloat32, {1, 33, 16, 20, 24}, 5, {1, 2, 1});
    check_volume(random, DType::kFloat16, {1, 6, 30, 34, 38}, 6, {2, 2, 3});
    check_volume(random, DType::kFloat32, {1, 2, 3, 2, 900}, 5, {1, 1, 1});
    check_volume(random, DType::kFloat32, {1, 5, 5, 6, 7}, 2, {9, 11, 13});
    check_volume(random, DType::kBFloat16, {1, 1, 70, 3, 4}, 3, {300, 2, 2});
  }
}

TEST(RoiAlign3d, TakesBytes) {
  Random random(2);
  const TestTensor boxes(DType::kFloat32, {2, 7}, {0, 1, 0, 0.5, 9, 7, 5, 0, -3, 2, 2, 30, 4, 4});
  for (const int64_t channels : {1, 3, 20}) {
    const TestTensor x(describe(DType::kUInt8, {1, channels, 6, 8, 21}, random.layout()));
    x.generate([&] { return static_cast<double>(random.integer(0, 255)); });
    check(roi_align3d_trial({{2, 3, 5}}, x, boxes,
                            describe(DType::kFloat32, {2, channels, 2, 3, 5})));
  }
}

TEST(RotatedAnd3dWorkspace, IsAtMostEightMebibytes) {
  for_each_target([] {
    for (const int64_t channels : {1, 5, 64}) {
      for (const int64_t ratio : {0, 2, 256}) {
        SCOPED_TRACE(testing::Message() << channels << " channels, ratio " << ratio);
        const TensorDesc map = describe(DType::kFloat32, {1, channels, 20'000, 20'000});
        const TensorDesc turned_boxes = describe(DType::kFloat32, {16, 6});
        const RoiAlignRotatedOptions flat{{64, 64}, 1, ratio};
        const RoiAlignRotatedPlan rotated(map, turned_boxes, flat);
        EXPECT_LE(rotated.workspace_size({}), 8U << 20);
        EXPECT_LE(RoiAlignRotatedBackwardPlan(rotated.output(), turned_boxes, map, flat)
                      .workspace_size({}),
                  8U << 20);

        const TensorDesc volume = describe(DType::kFloat32, {1, channels, 2000, 2000, 2000});
        const TensorDesc boxes = describe(DType::kFloat32, {16, 7});
        const RoiAlign3dOptions deep{{28, 28, 28}, 1, ratio};
        const RoiAlign3dPlan pool(volume, boxes, deep);
        EXPECT_LE(pool.workspace_size({}), 8U << 20);
        EXPECT_LE(RoiAlign3dBackwardPlan(pool.output(), boxes, volume, deep).workspace_size({}),
                  8U << 20);
      }
    }
  });
}

}  // namespace
}  // namespace poolkit::test
