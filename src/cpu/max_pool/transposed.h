// Planes whose rows are too short for a vector. Groups of them are transposed, so that each plane
// is a channel of a small channels-last problem in the cache, and that problem's kernel serves.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "core/arena.h"
#include "core/kernel.h"
#include "cpu/simd/hints.h"
#include "geometry/window.h"
#include "poolkit/plan.h"

namespace poolkit::cpu::POOLKIT_TARGET {

/// Empirical. Along a row, a vector costs the same however few windows it holds, unless rows join
/// end to end; a long window takes many passes; and a lone window already fills its vectors.
inline bool is_searched_quicker_transposed(const Windows& windows, DType dtype, bool with_indices) {
  const int64_t size = with_indices ? 4 : size_of(dtype);
  const WindowAxis& w = windows.w;
  const int64_t least = w.kernel <= w.stride ? 3 : with_indices ? kLanes / 2 : size < 4 ? 8 : 4;
  const bool has_long_windows = w.kernel >= 8 && w.in * size <= 2 * kVectorBytes;
  return (w.out < least || has_long_windows) &&
         windows.in_plane() <= (windows.out_plane() == 1 ? 64 : 512);
}

/// For any of the three problems of max pooling.
template <class Problem>
class Transposed {
 public:
  static bool accepts(const Problem& problem);

  Transposed(const Problem& problem, int slots, Arena& arena);

  void run(const typename Problem::Data& data, const RunContext& context) const;

 private:
  void run_group(const typename Problem::Data& data, int64_t first_plane, int slot) const;

  int64_t planes_;
  int slots_;
  Problem group_;
  Kernel<Problem> kernel_;
  size_t workspace_size_;
  PerSlot<std::byte> workspaces_;
  std::array<PerSlot<std::byte>, 3> copies_;
};

}  // namespace poolkit::cpu::POOLKIT_TARGET
