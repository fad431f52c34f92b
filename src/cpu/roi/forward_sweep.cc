#include "cpu/roi/forward_sweep.h"

POOLKIT_SIMD_BEGIN
namespace {

// A slot's ring leaves a quarter of 8 MiB for the rest. It is no larger than the input either,
// unless that is too small to matter.
constexpr int64_t kMostRingFloats = 3 << 19;
constexpr int64_t kSmallRingFloats = 1 << 16;

int64_t whole_map_floats(const Regions& regions, int64_t pitch) {
  int64_t floats = 0;
  for (int level = 0; level < regions.level_count; ++level) {
    const FeatureMap& map = regions.maps[level];
    floats = std::max(floats, map.height * scratch_row_pitch(map.width, pitch));
  }
  return floats;
}

}  // namespace

ForwardSweep::ForwardSweep(const Regions& regions, int64_t widest, int64_t most_cells, int slots,
                           Arena& arena)
    : regions_(regions),
      width_(block_width_for(regions.channels, widest)),
      most_cells_(most_cells),
      queue_(regions, arena),
      runs_(arena.take<BoxRun>(regions.box_count)) {
  int64_t most_rows = 0;
  int64_t cells = 0;
  for (const FeatureMap& map : std::span(regions.maps, regions.level_count)) {
    most_rows = std::max(most_rows, map.height);
    cells += regions.batch * regions.channels * map.height * map.width;
  }
  const int64_t input_floats = cells * size_of(regions.dtype) / 4;
  ring_floats_ = std::min(whole_map_floats(regions, width_),
                          std::clamp(input_floats, kSmallRingFloats, kMostRingFloats));
  const int64_t most_per_plane = 4 * regions.bins() + whole_map_floats(regions, 1);
  const int64_t most_tasks =
      regions.box_count * ceil_div(regions.channels, width_) * regions.bins_y;
  slots_ = useful_slots(
      static_cast<int>(std::min<int64_t>(slots, most_tasks)),
      saturating_mul(regions.box_count * std::max(regions.channels, kLanes), most_per_plane));
  rings_ = arena.take_per_slot<float>(slots_, ring_floats_);
  rows_ = arena.take_per_slot<PackedRows::Row>(slots_, std::min(most_rows, PackedRows::kTableRows));
}

int64_t ForwardSweep::tile_floats() const {
  const int64_t widest_row = kMostPerAxis * width_ + kLanes;
  return regions_.bins_x <= kMostPerAxis ? tile_capacity(regions_, width_) : widest_row;
}

bool ForwardSweep::holds_any_box() const {
  for (int level = 0; level < regions_.level_count; ++level) {
    if (room(level, width_) < regions_.maps[level].height) return false;
  }
  return true;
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
    const auto is_near = [first = left[0]](const QueuedBox& box) {
      return box.map == first.map &&
             box.footprint.rows.begin - first.footprint.rows.begin <= PackedRows::kMostRows;
    };
    while (size < std::min(longest, left.size()) && is_near(left[size])) ++size;
    runs_[count++] = left.first(size);
    left = left.subspan(size);
  }
  return count;
}

int64_t ForwardSweep::room(int64_t level, int64_t width) const {
  const int64_t columns = regions_.maps[level].width;
  if (columns > kWidestRow) return 0;
  return std::min(ring_floats_ / scratch_row_pitch(columns, width), PackedRows::kMostRows);
}

int64_t ForwardSweep::best_width(BoxRun run) const {
  const int64_t level = run.front().map / regions_.batch;
  const FeatureMap& map = regions_.maps[level];
  const auto streamed_cells = [&](int64_t width) {
    const int64_t rows = room(level, width);
    int64_t cells = 0;
    for (const QueuedBox& box : run) {
      if (box.footprint.rows.size() <= rows) continue;
      cells = saturating_add(cells, std::min(box.footprint.area(), most_cells_));
    }
    return cells;
  };
  // Only samples that lie far apart in planes repay going a channel at a time.
  const int64_t narrowest = most_cells_ < kTooLarge && map.strides.w == 1 ? 1 : kLanes;
  int64_t best = width_;
  int64_t cost = streamed_cells(best);
  for (int64_t width = best; width > narrowest && cost > 0;) {
    width = width > kLanes ? round_up(width / 2, kLanes) : 1;
    const int64_t narrower_cost = streamed_cells(width);
    // It pays once the boxes that it takes in would cover the map.
    if (cost - narrower_cost <= map.height * map.width) continue;
    best = width;
    cost = narrower_cost;
  }
  return best;
}

POOLKIT_SIMD_END
