// Finds the patches that touch a tile of a map, and lists them in shared memory in their own order.
#pragma once

#include <cstdint>

#include "cuda/roi/patches.h"

namespace poolkit::cuda {

template <class Offset>
class PatchList {
  static constexpr int kRound = tuning::kThreads;
  static constexpr int kWarps = kRound / kWarp;

 public:
  PatchList(const Areas& patches, SharedArena& shared)
      : patches_(patches),
        votes_(shared.take<uint32_t>(kWarps)),
        list_(shared.take<Offset>(2 * kRound)) {}

  /// Calls use(length) between phases, each time the list is nearly full and once at the end.
  template <class Use>
  POOLKIT_DEVICE void for_each_filling(const Area& tile, const Use& use) const {
    const auto count = static_cast<Offset>(patches_.count);
    for (Offset next = 0; next < count;) {
      int length = 0;
      for (; next < count && length + kRound <= list_.size(); next += kRound) {
        // This skips most rounds if boxes come sorted by image, or have many patches each.
        if (!read_global(patches_.hulls + next / kRound).touches(tile)) continue;
        length += append(tile, next, length);
      }
      use(length);
    }
  }

  /// The number of a listed patch.
  POOLKIT_DEVICE Offset operator[](int i) const { return list_.get(i); }

 private:
  POOLKIT_DEVICE int votes_of_first(int warps) const {
    int count = 0;
    for (int warp = 0; warp < warps; ++warp) count += count_bits(votes_.get(warp));
    return count;
  }

  /// Tests one round of patches, and returns how many it has added.
  POOLKIT_DEVICE int append(const Area& tile, Offset first, int length) const {
    phase([&](int thread) {
      const Offset patch = first + thread;
      votes_.vote(thread,
                  patch < patches_.count && read_global(patches_.areas + patch).touches(tile));
    });
    // Read before the next barrier, after which a quick warp may vote again.
    const int added = votes_of_first(kWarps);
    phase([&](int thread) {
      const uint32_t votes = votes_.get(thread / kWarp);
      const uint32_t own = 1U << (thread % kWarp);
      if ((votes & own) == 0) return;
      const int rank = votes_of_first(thread / kWarp) + count_bits(votes & (own - 1));
      list_.set(length + rank, first + thread);
    });
    return added;
  }

  Areas patches_;
  Shared<uint32_t> votes_;
  Shared<Offset> list_;
};

}  // namespace poolkit::cuda
