#include "cpu/roi/forward_sweep.h"

POOLKIT_SIMD_BEGIN
namespace {

int64_t whole_map_floats(const Regions& regions, int64_t pitch) {
  int64_t floats = 0;
  for (int level = 0; level < regions.level_count; ++level) {
    const FeatureMap& map = regions.maps[level];
    floats = std::max(floats, map.height * scratch_row_pitch(map.width, pitch));
  }
  return floats;
}

}  // namespace

ForwardSweep::ForwardSweep(const Regions& regions, int64_t widest, int slots, Arena& arena)
    : regions_(regions),
      width_(block_width_for(regions.channels, widest)),
      queue_(regions, arena),
      runs_(arena.take<BoxRun>(regions.box_count)) {
  // A box may be as tall as the map. The narrower the block, the more memory it is worth to fit
  // one.
  ring_floats_ =
      std::max({std::min(whole_map_floats(regions, width_), kMapBudget),
                std::min(whole_map_floats(regions, std::min(width_, kLanes)), 4 * kMapBudget),
                whole_map_floats(regions, 1)});
  int64_t most_rows = 0;
  for (int level = 0; level < regions.level_count; ++level) {
    most_rows = std::max(most_rows, regions.maps[level].height);
  }
  const int64_t most_per_plane = 4 * regions.bins() + whole_map_floats(regions, 1);
  const int64_t most_tasks =
      regions.box_count * ceil_div(regions.channels, width_) * regions.bins_y;
  slots_ = useful_slots(
      static_cast<int>(std::min<int64_t>(slots, most_tasks)),
      saturating_mul(regions.box_count * std::max(regions.channels, kLanes), most_per_plane));
  rings_ = arena.take_per_slot<float>(slots_, ring_floats_);
  rows_ = arena.take_per_slot<PackedRows::Row>(slots_, most_rows);
}

int ForwardSweep::slots_for_queue() const {
  int64_t cells = 0;
  for (const QueuedBox& box : queue_.all()) {
    cells = saturating_add(cells, box.footprint.area() + 4 * regions_.bins());
  }
  return useful_slots(slots_, saturating_mul(cells, std::max(regions_.channels, kLanes)));
}

int64_t ForwardSweep::split_queue(int slots, int64_t blocks) {
  // Empirical: enough tasks to even out the slots. Each further run packs some rows again.
  constexpr int64_t kTasksPerSlot = 4;
  const int64_t pieces = slots == 1 ? 1 : ceil_div(kTasksPerSlot * slots, blocks);
  const auto longest = static_cast<size_t>(ceil_div(regions_.box_count, pieces));
  int64_t count = 0;
  for (BoxRun left = queue_.all(); !left.empty();) {
    size_t size = 1;
    while (size < std::min(longest, left.size()) && left[size].map == left[0].map) ++size;
    runs_[count++] = left.first(size);
    left = left.subspan(size);
  }
  return count;
}

int64_t ForwardSweep::width_that_fits(BoxRun run) const {
  const int64_t map_width = regions_.maps[run.front().map / regions_.batch].width;
  const int64_t rows = tallest(run);
  const auto floats = [&](int64_t pitch) { return rows * scratch_row_pitch(map_width, pitch); };
  int64_t width = width_;
  while (width > kLanes && floats(width) > ring_floats_) width = round_up(width / 2, kLanes);
  return floats(width) <= ring_floats_ ? width : 1;
}

POOLKIT_SIMD_END
