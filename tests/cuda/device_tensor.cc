#include "device_tensor.h"

#include "core/footprint.h"
#include "gpu.h"

namespace poolkit::test {

Placement random_placement(Random& random) {
  return {.shift = random.chance(0.15) ? random.pick({1, 2, 4}) : 0};
}

DeviceTensor::DeviceTensor(const TestTensor& host, Placement placement)
    : host_(host), desc_(host.desc()) {
  desc_.device = Device::kCuda;
  if (placement.first_stride != 0) desc_.strides[0] = placement.first_stride;
  const Footprint bytes = footprint_of(desc_);
  if (bytes.size() == 0) return;
  const int64_t shift = placement.shift * size_of(desc_.dtype);
  memory_ = gpu::allocate(shift + bytes.size());
  origin_ = memory_.get() + shift - bytes.begin;
  reset();
}

void DeviceTensor::for_each_slice(const TestTensor& host,
                                  const std::function<void(void*, void*, size_t)>& copy) const {
  TensorDesc slice = host.desc();
  const bool is_spread = desc_.strides != slice.strides;
  if (is_spread) slice.shape[0] = 1;
  const Footprint bytes = footprint_of(slice);
  for (int64_t i = 0; i < (is_spread ? desc_.shape[0] : 1) && origin_ != nullptr; ++i) {
    const int64_t scale = i * size_of(desc_.dtype);
    copy(origin_ + scale * desc_.strides[0] + bytes.begin,
         static_cast<std::byte*>(host.data()) + scale * slice.strides[0] + bytes.begin,
         bytes.size());
  }
}

void DeviceTensor::reset() const { for_each_slice(host_, gpu::upload); }

TestTensor DeviceTensor::download() const {
  TestTensor copy(host_.desc());
  for_each_slice(copy,
                 [](void* device, void* host, size_t size) { gpu::download(host, device, size); });
  return copy;
}

std::vector<TestTensor> run_on_gpu(const Plan& plan, const std::vector<DeviceTensor>& results,
                                   const std::function<void(const RunContext&)>& run) {
  std::vector<TestTensor> first;
  const size_t size = plan.workspace_size({});
  for (int way = 0; way < gpu::kWays; ++way) {
    for (const DeviceTensor& result : results) result.reset();
    const auto workspace = gpu::allocate(size + 1);
    gpu::execute(way, [&](void* stream) { run({{workspace.get() + 1, size}, {}, stream}); });
    for (size_t i = 0; i < results.size(); ++i) {
      if (way == 0) {
        first.push_back(results[i].download());
      } else {
        EXPECT_TRUE(same_values(results[i].download(), first[i])) << "in way " << way;
      }
    }
  }
  return first;
}

}  // namespace poolkit::test
