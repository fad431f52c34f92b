// Arbitrary arguments for the operators on one to three spatial axes.
#pragma once

#include <vector>

#include "core/arithmetic.h"
#include "fuzz/trial.h"

namespace poolkit::test {

inline TensorDesc any_input(Choices& choices, int64_t spatial_rank, bool batched) {
  std::vector<int64_t> shape;
  if (batched) shape.push_back(choices.size(1, 2));
  shape.push_back(choices.size(1, 34));
  for (int64_t axis = 1; axis <= spatial_rank; ++axis) {
    shape.push_back(choices.size(2, axis == spatial_rank ? 35 : 6));
  }
  return choices.tensor(choices.floating(), Dims(shape));
}

template <class Options>
Options any_windows(Choices& choices, int64_t rank, int64_t longest = 4) {
  const auto list = [&](int64_t least, int64_t most) {
    return choices.flag() ? Dims(choices.sizes(choices.flag() ? rank : 1, least, most)) : Dims{};
  };
  Options options{.kernel_size = Dims(choices.sizes(rank, 1, longest)),
                  .stride = list(1, 4),
                  .padding = static_cast<Padding>(choices.pick({0, 0, 0, 1, 2, 3})),
                  .dilation = list(1, 2),
                  .ceil_mode = choices.flag()};
  if (options.padding == Padding::kExplicit || choices.rarely()) {
    options.pad_before = list(0, 4);
    options.pad_after = list(0, 4);
  }
  return options;
}

// Windows as large as the input are legal, but slow when there are many of them.
inline void limit_taps(const TensorDesc& x, const TensorDesc& pooled, const Dims& kernel_size) {
  int64_t taps = pooled.element_count();
  for (int i = 1; i <= kernel_size.size(); ++i) {
    taps =
        saturating_mul(taps, std::min(kernel_size[kernel_size.size() - i], x.shape[x.rank() - i]));
  }
  if (taps > 1 << 22) throw Trial::TooLarge{};
}

inline TensorDesc relaid(Choices& choices, const TensorDesc& desc) {
  return choices.flag() ? choices.tensor(desc.dtype, desc.shape) : desc;
}

}  // namespace poolkit::test
