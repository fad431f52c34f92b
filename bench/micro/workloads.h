// The entries of a workloads file. bench/README.md describes its format.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "poolkit/max_pool.h"
#include "poolkit/roi_align.h"

namespace poolkit::bench {

struct RegionWorkload {
  std::string name;
  Dims x;
  int levels = 1;
  int64_t boxes = 0;
  std::array<double, 2> box_size{};
  RoiAlignOptions options;  ///< ROIPooling reads the output size and the scale.
};

struct WindowWorkload {
  std::string name;
  Dims x;
  MaxPoolOptions options;
};

struct Workloads {
  std::vector<RegionWorkload> roi_align;
  std::vector<RegionWorkload> multilevel_roi_align;
  std::vector<RegionWorkload> roi_pool;
  std::vector<WindowWorkload> max_pool;  ///< Of every rank.
};

Workloads read_workloads(const std::string& path);

}  // namespace poolkit::bench
