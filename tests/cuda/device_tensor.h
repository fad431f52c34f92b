// Test tensors on the GPU, and running a plan on them.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "support/random.h"
#include "support/test_tensor.h"

namespace poolkit::test {

/// Where a copy lies in device memory.
struct Placement {
  int64_t shift = 0;         ///< Elements past an aligned address.
  int64_t first_stride = 0;  ///< If set, replaces the stride of axis 0, which must be the largest.
};

/// Strides of axis 0 that put the second image just within, and just beyond, 32-bit offsets.
inline constexpr int64_t kNearStride = (int64_t{1} << 31) - (1 << 17);
inline constexpr int64_t kFarStride = int64_t{1} << 31;

/// Mostly aligned.
Placement random_placement(Random& random);

/// A copy of a host tensor, gaps included, in an allocation that ends where it does.
class DeviceTensor {
 public:
  explicit DeviceTensor(const TestTensor& host, Placement placement = {});

  const TensorDesc& desc() const { return desc_; }
  void* data() const { return origin_; }

  /// Back to the contents that it was made with.
  void reset() const;
  TestTensor download() const;

 private:
  void for_each_slice(const TestTensor& host,
                      const std::function<void(void* device, void* host, size_t size)>& copy) const;

  TestTensor host_;
  TensorDesc desc_;
  std::shared_ptr<std::byte> memory_;
  std::byte* origin_ = nullptr;
};

/// Calls `run` in each of gpu::kWays, on fresh results and a misaligned workspace of the exact
/// size. Expects the same values each time, and returns them.
std::vector<TestTensor> run_on_gpu(const Plan& plan, const std::vector<DeviceTensor>& results,
                                   const std::function<void(const RunContext&)>& run);

}  // namespace poolkit::test
