#include "data.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "core/element.h"

namespace poolkit::bench {

Tensor normal_tensor(const TensorDesc& desc) {
  // Drawing every value would take longer than timing the kernel. The period is prime, so that it
  // lines up with no row or plane.
  constexpr int64_t kPeriod = 65521;
  const int64_t count = desc.element_count();
  std::mt19937 engine(1);
  std::normal_distribution<float> normal;
  Tensor tensor(desc);
  with_float32_storage(desc.dtype, [&]<class T>(T) {
    T* values = tensor.data<T>();
    std::generate_n(values, std::min(count, kPeriod), [&] { return narrow<T>(normal(engine)); });
    for (int64_t at = kPeriod; at < count; at += kPeriod) {
      std::copy_n(values, std::min(kPeriod, count - at), values + at);
    }
  });
  return tensor;
}

Tensor random_boxes(const RegionWorkload& workload) {
  std::mt19937 engine(2);
  const auto uniform = [&](double least, double most) {
    return std::uniform_real_distribution<double>(least, most)(engine);
  };
  const auto log_uniform = [&](double least, double most) {
    return std::exp(uniform(std::log(least), std::log(most)));
  };
  const double image_height = static_cast<double>(workload.x[2]) / workload.options.spatial_scale;
  const double image_width = static_cast<double>(workload.x[3]) / workload.options.spatial_scale;

  Tensor boxes(TensorDesc::planar(DType::kFloat32, {workload.boxes, 5}));
  auto* next = boxes.data<float>();
  for (int64_t k = 0; k < workload.boxes; ++k) {
    const double half_side = log_uniform(workload.box_size[0], workload.box_size[1]) / 2;
    const double stretch = std::sqrt(log_uniform(0.5, 2));
    const double x = uniform(0, image_width);
    const double y = uniform(0, image_height);
    for (const double value :
         {std::floor(uniform(0, static_cast<double>(workload.x[0]))),
          std::max(x - half_side * stretch, 0.0), std::max(y - half_side / stretch, 0.0),
          std::min(x + half_side * stretch, image_width),
          std::min(y + half_side / stretch, image_height)}) {
      *next++ = static_cast<float>(value);
    }
  }
  return boxes;
}

}  // namespace poolkit::bench
