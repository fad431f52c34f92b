// Turns a string of bytes into the arguments of a call: mostly legal ones, now and then one at or
// past a limit. When the bytes run out, every choice is the first and plainest.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "support/test_tensor.h"

namespace poolkit::test {

class Choices {
 public:
  explicit Choices(std::span<const uint8_t> bytes) : bytes_(bytes) {}

  /// From a range of at most 256 numbers, both ends included.
  int64_t integer(int64_t least, int64_t most) {
    if (bytes_.empty()) return least;
    const uint8_t byte = bytes_.front();
    bytes_ = bytes_.subspan(1);
    return least + byte % (most - least + 1);
  }
  bool flag() { return integer(0, 1) == 1; }
  bool rarely() { return integer(0, 63) == 63; }

  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[integer(0, std::ssize(choices) - 1)];
  }

  int64_t size(int64_t least, int64_t most) {
    if (!rarely()) return integer(least, most);
    return pick<int64_t>({-1, 0, 65, 255, 256, 257, 1025, kMaxOutputSize, kMaxOutputSize + 1, 65536,
                          kMaxWindowExtent / 2, kMaxWindowExtent, kMaxWindowExtent + 1, INT32_MAX,
                          int64_t{1} << 32, int64_t{1} << 56, INT64_MAX, INT64_MIN});
  }

  std::vector<int64_t> sizes(int64_t count, int64_t least, int64_t most) {
    std::vector<int64_t> list(rarely() ? integer(0, kMaxRank) : count);
    for (int64_t& entry : list) entry = size(least, most);
    return list;
  }

  double real(double least, double most) {
    using Limits = std::numeric_limits<double>;
    if (!rarely()) return least + (most - least) * static_cast<double>(integer(0, 240)) / 240;
    return pick({0.0, -1.0, 1e-40, 1e5, -1e5, 0x1p23, 0x1p24, -0x1p24, 0x1p25, 1e38, 1e300,
                 Limits::infinity(), Limits::quiet_NaN()});
  }

  DType any_dtype() { return static_cast<DType>(integer(0, static_cast<int>(DType::kInt64))); }
  DType floating() { return pick({DType::kFloat32, DType::kFloat16, DType::kBFloat16}); }

  /// In some layout, and now and then with another type, extent or stride than it should have.
  TensorDesc tensor(DType dtype, Dims shape) {
    if (rarely()) dtype = any_dtype();
    const auto axis = static_cast<int>(integer(0, std::max(shape.size() - 1, 0)));
    if (rarely()) shape[axis] = size(0, 3);
    const bool can_pad = std::find(shape.begin(), shape.end(), INT64_MAX) == shape.end();
    const Layout layout = flag() ? static_cast<Layout>(integer(0, can_pad ? 4 : 1))
                                 : pick({Layout::kPlanar, Layout::kChannelsLast});
    TensorDesc desc = describe(dtype, shape, layout);
    if (rarely()) desc.strides[axis] = flag() ? 0 : size(-4, 4);
    if (rarely()) desc.strides[axis] = pick({INT64_MIN, INT64_MAX, int64_t{1} << 40});
    return desc;
  }

 private:
  std::span<const uint8_t> bytes_;
};

}  // namespace poolkit::test
