#include "workloads.h"

#include <fstream>
#include <nlohmann/json.hpp>
#include <stdexcept>

namespace poolkit::bench {
namespace {

using Json = nlohmann::json;

Dims dims(const Json& list) { return Dims(list.get<std::vector<int64_t>>()); }

std::vector<RegionWorkload> regions(const Json& file, const char* section) {
  std::vector<RegionWorkload> result;
  for (const Json& entry : file.value(section, Json::array())) {
    const Json& output_size = entry.at("output_size");
    result.push_back({.name = entry.at("name"),
                      .x = dims(entry.at("x")),
                      .levels = entry.value("levels", 1),
                      .boxes = entry.at("boxes"),
                      .box_size = entry.at("box_size"),
                      .options = {.output_size = {output_size.at(0), output_size.at(1)},
                                  .spatial_scale = entry.at("spatial_scale"),
                                  .sampling_ratio = entry.value("sampling_ratio", 0),
                                  .aligned = entry.value("aligned", false)}});
  }
  return result;
}

std::vector<WindowWorkload> windows(const Json& file) {
  std::vector<WindowWorkload> result;
  for (const char* section : {"max_pool1d", "max_pool2d", "max_pool3d"}) {
    for (const Json& entry : file.value(section, Json::array())) {
      result.push_back({.name = entry.at("name"),
                        .x = dims(entry.at("x")),
                        .options = {.kernel_size = dims(entry.at("kernel")),
                                    .stride = dims(entry.at("stride")),
                                    .pad_before = dims(entry.at("padding")),
                                    .dilation = dims(entry.value("dilation", Json::array())),
                                    .ceil_mode = entry.value("ceil_mode", false)}});
    }
  }
  return result;
}

}  // namespace

Workloads read_workloads(const std::string& path) {
  std::ifstream stream(path);
  if (!stream) throw std::runtime_error("cannot open " + path);
  const Json file = Json::parse(stream);
  return {.roi_align = regions(file, "roi_align"),
          .multilevel_roi_align = regions(file, "multilevel_roi_align"),
          .roi_pool = regions(file, "roi_pool"),
          .max_pool = windows(file)};
}

}  // namespace poolkit::bench
