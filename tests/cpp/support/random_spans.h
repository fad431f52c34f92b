// Random problems for averages and adaptive pooling.
#pragma once

#include <algorithm>
#include <vector>

#include "support/random.h"

namespace poolkit::test {

/// A shape of about `elements`, or fewer.
inline Dims random_planes(Random& random, int rank, int64_t elements, int64_t most_channels = 128) {
  std::vector<int64_t> shape(rank + 2);
  shape[0] = random.integer(1, 2);
  shape[1] = random.chance(0.4) ? random.integer(1, 5) : random.size_near_vector(most_channels);
  int64_t room = std::max<int64_t>(elements / (shape[0] * shape[1]), 1);
  for (int axis = rank + 1; axis >= 2; --axis) {
    const int64_t size = random.chance(0.5) ? random.size_near_vector() : random.integer(1, 40);
    shape[axis] = axis == 2 && elements > 10'000 ? room : std::min(size, room);
    room /= shape[axis];
  }
  return Dims(shape);
}

inline AvgPoolOptions random_windows(Random& random, const Dims& shape, int64_t longest) {
  std::vector<int64_t> kernel, stride, dilation, before, after;
  for (int axis = 2; axis < shape.size(); ++axis) {
    kernel.push_back(random.integer(longest > 9 ? longest / 2 : 1, longest));
    stride.push_back(random.pick<int64_t>({1, 1, 1, 2, 2, 3, 6, kernel.back()}));
    dilation.push_back(random.pick({1, 1, 1, 1, 2, 3, 4}));
    const int64_t span = (kernel.back() - 1) * dilation.back() + 1;
    before.push_back(random.pick<int64_t>({0, 0, span / 2, span / 2, random.integer(0, span + 1)}));
    after.push_back(
        std::max(random.pick<int64_t>({before.back(), 0, 2}), span - shape[axis] - before.back()));
  }
  return {.kernel_size = Dims(kernel),
          .stride = Dims(stride),
          .pad_before = Dims(before),
          .pad_after = Dims(after),
          .dilation = Dims(dilation),
          .ceil_mode = random.chance(0.3),
          .count_include_pad = random.chance(0.5),
          .divisor_override =
              random.chance(0.15) ? std::optional(random.pick({-3, 1, 7})) : std::nullopt};
}

inline AdaptivePoolOptions random_bins(Random& random, const Dims& shape) {
  std::vector<int64_t> sizes;
  const bool is_global = random.chance(0.2);
  for (int axis = 2; axis < shape.size(); ++axis) {
    const int64_t in = shape[axis];
    sizes.push_back(
        is_global ? 1 : random.pick<int64_t>({1, 2, 3, 7, kKeepAxis, in / 2 + 1, in + in / 3}));
  }
  return {Dims(sizes)};
}

}  // namespace poolkit::test
