// ROIAlign with a task for each box and block. Boxes share no packed rows, which few channels do
// not need and a volume has no room for.
#pragma once

#include <algorithm>
#include <cstdint>

#include "core/parallel.h"
#include "cpu/roi_align/listed/box_pooler.h"
#include "geometry/roi_problem.h"

POOLKIT_SIMD_BEGIN

template <class Problem, size_t N>
class BoxByBox {
 public:
  BoxByBox(const Problem& problem, int slots, Arena& arena)
      : problem_(problem),
        regions_(problem.regions),
        bins_(all_bins<N>(regions_)),
        width_(regions_.channels <= FewChannels::kPitch
                   ? FewChannels::kPitch
                   : block_width_for(regions_.channels, kRoiAlignBlock)),
        blocks_(ceil_div(regions_.channels, width_)),
        slots_(static_cast<int>(std::clamp<int64_t>(
            saturating_mul(regions_.box_count * blocks_, bins_[0].size()), 1, slots))),
        pooler_(regions_, width_, slots_, arena) {}

  void run(const RoiAlignData& data, const RunContext& context) {
    const int slots = slots_for_boxes(data.boxes);
    const int64_t count = regions_.box_count;
    // Empirical: enough tasks to even out the slots.
    constexpr int64_t kTasksPerSlot = 4;
    const int64_t parts =
        slots == 1 ? 1
                   : std::min(ceil_div(kTasksPerSlot * slots, count * blocks_), bins_[0].size());
    parallel_for(context.executor, slots, blocks_ * count * parts, [&](int64_t task, int slot) {
      const int64_t k = task / parts % count;
      const ChannelBlock block = nth_block(task / parts / count, width_, regions_.channels);
      const auto box = problem_.template box<float>(data.boxes, k);
      const Samples samples(regions_, box, problem_.sampling);
      Ranges<N> bins = bins_;
      bins[0] = nth_share(task % parts, parts, bins[0].size());
      pooler_.pool(slot, {by_axis(samples), bins, data.maps[box.level],
                          block_of_map(regions_, box.level * regions_.batch + box.image, block),
                          data.out, block_of_box(regions_, k, block)});
    });
  }

 private:
  using Samples = typename Problem::template Samples<float>;

  // Looks at no more boxes than it takes to fill the slots.
  int slots_for_boxes(BoxData boxes) const {
    int64_t corners = 0;
    for (int64_t k = 0; k < regions_.box_count && useful_slots(slots_, corners) < slots_; ++k) {
      const Samples samples(regions_, problem_.template box<float>(boxes, k), problem_.sampling);
      const int64_t count = std::max(by_axis(samples).piece(bins_).count(), volume(bins_));
      corners = saturating_add(corners,
                               saturating_mul(count, std::max(regions_.channels, kLanes / 2) << N));
    }
    return useful_slots(slots_, corners);
  }

  const Problem& problem_;
  const Regions& regions_;
  Ranges<N> bins_;
  int64_t width_, blocks_;
  int slots_;
  BoxPooler<N> pooler_;
};

POOLKIT_SIMD_END
