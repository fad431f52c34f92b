// Finds the patches that touch a tile of a map, and lists them in shared memory in their own order.
#pragma once

#include <cstdint>

#include "cuda/roi/patches.h"

namespace poolkit::cuda {

template <class Bins, class Offset>
class PatchList {
  static constexpr int kRound = tuning::kThreads;
  static constexpr int kWarps = kRound / kWarp;

 public:
  PatchList(const Patches<Bins>& patches, SharedArena& shared)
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
        // Boxes usually come sorted by image, and then most rounds are skipped here.
        const ImageBounds bounds = read_global(patches_.bounds + next / kRound);
        if (tile.image < bounds.least || tile.image > bounds.most) continue;
        length += append(tile, next, length);
      }
      use(length);
    }
  }

  POOLKIT_DEVICE const Patch<Bins>* operator[](int i) const {
    return patches_.records + list_.get(i);
  }

 private:
  POOLKIT_DEVICE static bool touches(const Area& a, const Area& b) {
    return a.level == b.level && a.image == b.image && a.rows.overlaps(b.rows) &&
           a.columns.overlaps(b.columns);
  }

  POOLKIT_DEVICE int votes_of_first(int warps) const {
    int count = 0;
    for (int warp = 0; warp < warps; ++warp) count += count_bits(votes_.get(warp));
    return count;
  }

  /// Tests one round of patches, and returns how many it has added.
  POOLKIT_DEVICE int append(const Area& tile, Offset first, int length) const {
    phase([&](int thread) {
      const Offset patch = first + thread;
      votes_.vote(thread, patch < patches_.count &&
                              touches(read_global(&patches_.records[patch].area), tile));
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

  Patches<Bins> patches_;
  Shared<uint32_t> votes_;
  Shared<Offset> list_;
};

}  // namespace poolkit::cuda
