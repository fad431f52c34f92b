#include "on_gpu.h"

#include "core/footprint.h"
#include "gpu.h"

namespace poolkit::test {
namespace {

class DeviceTensor {
 public:
  DeviceTensor(const TestTensor& host, Placement placement) : host_(host), desc_(host.desc()) {
    desc_.device = Device::kCuda;
    if (placement.first_stride != 0) desc_.strides[0] = placement.first_stride;
    const Footprint bytes = footprint_of(desc_);
    if (bytes.size() == 0) return;
    const int64_t shift = placement.shift * size_of(desc_.dtype);
    memory_ = gpu::allocate(shift + bytes.size());
    origin_ = memory_.get() + shift - bytes.begin;
  }

  const TensorDesc& desc() const { return desc_; }
  void* data() const { return origin_; }

  void upload() const { for_each_slice(host_, gpu::upload); }

  TestTensor download() const {
    TestTensor copy(host_.desc());
    for_each_slice(
        copy, [](void* device, void* host, size_t size) { gpu::download(host, device, size); });
    return copy;
  }

 private:
  void for_each_slice(
      const TestTensor& host,
      const std::function<void(void* device, void* host, size_t size)>& copy) const {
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

  TestTensor host_;
  TensorDesc desc_;
  std::shared_ptr<std::byte> memory_;
  std::byte* origin_ = nullptr;
};

void run(const Placer& place, const Trial& trial, const Report& report) {
  const size_t inputs = trial.inputs.size();
  std::vector<DeviceTensor> tensors;
  Descs descs;
  std::vector<const void*> addresses;
  const Plan on_host = trial.plan(trial.operands(), Implementation::kReference);
  for (const Plan::Operand& operand : on_host.operands()) {
    const DeviceTensor& tensor = tensors.emplace_back(
        operand.is_result ? TestTensor(operand.desc) : trial.inputs[tensors.size()],
        place ? place(operand.name) : Placement{});
    descs.push_back(tensor.desc());
    addresses.push_back(tensor.data());
  }

  const Plan plan = trial.plan(descs, Implementation::kTuned);
  ASSERT_TRUE(plan.kernel_name().starts_with("cuda/")) << plan.kernel_name();
  const size_t size = plan.workspace_size({});
  for (int way = 0; way < gpu::kWays; ++way) {
    SCOPED_TRACE(testing::Message() << "in way " << way);
    for (size_t i = way == 0 ? 0 : inputs; i < tensors.size(); ++i) tensors[i].upload();
    const auto workspace = gpu::allocate(size + 1);
    gpu::execute(way, [&](void* stream) {
      plan.execute(addresses, {{workspace.get() + 1, size}, {}, stream});
    });
    Tensors results;
    for (size_t i = inputs; i < tensors.size(); ++i) results.push_back(tensors[i].download());
    report(plan.kernel_name(), results);
  }
}

}  // namespace

Placer at_random(Random& random) {
  return [&random](std::string_view /*operand*/) {
    return Placement{.shift = random.chance(0.15) ? random.pick({1, 2, 4}) : 0};
  };
}

Placer spreading(std::string_view name, int64_t stride) {
  return [=](std::string_view operand) {
    return Placement{.first_stride = operand == name ? stride : 0};
  };
}

Hardware on_gpu(const Placer& place) { return std::bind_front(run, place); }

}  // namespace poolkit::test
