// Planes whose rows are too short for a vector. Groups of them are transposed, so that each plane
// is a channel of a small channels-last problem in the cache, and that problem's kernel serves.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "core/arena.h"
#include "core/kernel.h"
#include "geometry/window.h"
#include "poolkit/plan.h"

namespace poolkit::cpu::POOLKIT_TARGET {

/// Empirical: along a row, a vector costs the same however few windows it holds, unless rows join
/// end to end; and a long window takes many passes.
inline bool is_searched_quicker_transposed(const Windows& windows, int64_t vector) {
  const WindowAxis& w = windows.w;
  const bool has_short_rows = w.out < std::min<int64_t>(vector / 2, w.kernel > w.stride ? 8 : 3);
  const bool has_long_windows = w.kernel >= 8 && w.in <= 2 * vector;
  return (has_short_rows || has_long_windows) && windows.in_plane() <= 512;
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
