// Seeded ROI problems: awkward boxes on maps whose sizes sit around the vector and block widths.
#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

#include "support/random.h"

namespace poolkit::test {

struct RandomRegions {
  DType dtype;
  Dims map;  ///< [N, C, H, W]
  OutputSize bins;
  double scale;
  TestTensor boxes;

  Dims pooled() const { return {boxes.desc().shape[0], map[1], bins.height, bins.width}; }
};

inline std::pair<double, double> random_span(Random& random, double length) {
  const double from = random.real(-0.2 * length - 2, length + 1);
  switch (random.integer(0, 9)) {
    case 0: return {from, from - random.real(0, length)};                         // Inverted.
    case 1: return {from, from + random.real(0, 1)};                              // Tiny.
    case 2: return {std::round(from), std::round(from + length / 2) + 0.5};       // On edges.
    case 3: return {random.real(-4e6, 0), random.real(0, 4e6)};                   // Huge.
    case 4: return {0, length};                                                   // The whole map.
    default: return {from, from + random.real(0, length) * random.real(0.1, 1)};  // Ordinary.
  }
}

inline TestTensor random_boxes(Random& random, const Dims& map, int64_t count, double scale) {
  std::vector<double> rows;
  for (int64_t k = 0; k < count; ++k) {
    const auto [x1, x2] = random_span(random, static_cast<double>(map[3]));
    const auto [y1, y2] = random_span(random, static_cast<double>(map[2]));
    const auto image = static_cast<double>(random.integer(0, map[0] - 1));
    rows.insert(rows.end(), {image, x1 / scale, y1 / scale, x2 / scale, y2 / scale});
  }
  return {DType::kFloat32, {count, 5}, rows};
}

/// Most are small; one in eight has enough work to be split between threads.
inline RandomRegions random_regions(Random& random) {
  const bool large = random.chance(0.125);
  const int64_t channels = random.chance(0.3)
                               ? random.integer(1, 5)
                               : random.size_near_vector(64) + random.pick({0, 0, 0, 0, 64});
  const auto side = [&] {
    return random.chance(0.15) ? 1 : random.size_near_vector(large ? 48 : 16);
  };
  const auto bins = [&] {
    return random.chance(0.7) ? random.integer(1, 7) : random.size_near_vector(16);
  };
  const Dims map{random.integer(1, 3), channels, side(), side()};
  const double scale = random.pick({1.0, 0.5, 0.0625, 0.3});
  return {random.tuned_dtype(),
          map,
          {bins(), bins()},
          scale,
          random_boxes(random, map, random.integer(1, large ? 40 : 8), scale)};
}

/// float32, for the paths that only a particular size reaches.
inline RandomRegions regions_of(Random& random, const Dims& map, int64_t count, OutputSize bins) {
  return {DType::kFloat32, map, bins, 1.0, random_boxes(random, map, count, 1.0)};
}

/// In turn: boxes too tall for the widest block's ring, a row too wide for 16-column stretches, a
/// map whose gradient takes several bands, more bins than a tile holds, one box for all the
/// threads, and maps that the boxes barely touch.
inline std::vector<RandomRegions> oversized_regions(Random& random) {
  return {regions_of(random, {1, 65, 130, 260}, 10, {3, 4}),
          regions_of(random, {2, 5, 3, 2500}, 30, {2, 9}),
          {DType::kFloat32,
           {1, 4, 1030, 1030},
           {2, 3},
           1.0,
           {DType::kFloat32, {2, 5}, {0, 9, 0, 99, 1029, 0, 5, 7, 60, 40}}},
          regions_of(random, {1, 33, 20, 30}, 3, {37, 41}),
          regions_of(random, {1, 2, 40, 50}, 4, {130, 70}),
          {DType::kFloat32,
           {1, 1, 90, 70},
           {101, 67},
           1.0,
           {DType::kFloat32, {1, 5}, {0, 3, -5, 61, 84}}},
          {DType::kFloat16,
           {2, 35, 60, 90},
           {3, 3},
           1.0,
           {DType::kFloat32, {4, 5}, {0, 3,  2,  9,  12, 0, 70, 8, 88, 20,
                                      0, 40, 50, 47, 66, 0, -4, 9, 2,  30}}}};
}

/// Boxes that a ring cannot hold, in turn: on square maps of a few channels, on very wide and very
/// tall ones, and with more bins than a table holds.
inline std::vector<RandomRegions> streamed_regions(Random& random) {
  std::vector<RandomRegions> all;
  for (const int64_t channels : {1, 4, 5, 17}) {
    all.push_back(regions_of(random, {1, channels, 400 / channels + 60, 400}, 8,
                             {random.integer(1, 7), random.integer(1, 19)}));
    all.back().dtype = DType::kFloat16;
  }
  for (const int64_t channels : {1, 5}) {
    all.push_back(regions_of(random, {1, channels, 2, 33'000}, 6, {2, random.integer(1, 9)}));
    all.push_back(regions_of(random, {1, channels, 9000, 2}, 12, {3, 2}));
    all.push_back(regions_of(random, {1, channels, 9, 50}, 3, {2, 2100}));
    all.push_back(regions_of(random, {1, channels, 50, 9}, 3, {2100, 2}));
  }
  return all;
}

}  // namespace poolkit::test
