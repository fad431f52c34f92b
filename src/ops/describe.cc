#include "ops/describe.h"

#include <sstream>

namespace poolkit::ops {

std::string describe(const Windows& windows) {
  const auto per_axis = [&](int64_t WindowAxis::*field) {
    return Dims{windows.d.*field, windows.h.*field, windows.w.*field};
  };
  std::ostringstream text;
  text << "kernel " << per_axis(&WindowAxis::kernel) << " stride " << per_axis(&WindowAxis::stride)
       << " pad " << per_axis(&WindowAxis::pad) << " dilation " << per_axis(&WindowAxis::dilation);
  return text.str();
}

std::string describe(const Regions& regions) {
  std::ostringstream text;
  text << "scale";
  for (int level = 0; level < regions.level_count; ++level) {
    const FeatureMap& map = regions.maps[level];
    text << ' ' << map.scale_y;
    if (map.scale_x != map.scale_y) text << 'x' << map.scale_x;
  }
  return text.str();
}

std::string describe(const Sampling& sampling) {
  return "sampling_ratio " + std::to_string(sampling.ratio) + (sampling.aligned ? " aligned" : "");
}

}  // namespace poolkit::ops
