#include "cpu/roi/backward_sweep.h"

#include <algorithm>
#include <cmath>

#include "core/parallel.h"

POOLKIT_SIMD_BEGIN
namespace {

constexpr int64_t kMostRingRows = 1 << 12;
constexpr int64_t kMostSlabBoxes = 1 << 13;

// Empirical: a box is begun again in each band, so wide maps give up channels for rows.
int64_t width_for(const Regions& regions, int64_t columns) {
  constexpr int64_t kWantedRows = 8;
  const int64_t channels = regions.channels;
  if (channels > 1 && channels <= FewChannels::kPitch && regions.maps[0].strides.c == 1)
    return FewChannels::kPitch;
  int64_t width = block_width_for(channels, kRoiAlignBlock);
  while (width > kLanes && kWantedRows * columns * width > kMapBudget) {
    width = round_up(width / 2, kLanes);
  }
  return width;
}

}  // namespace

BackwardSweep::BackwardSweep(const Regions& regions, int64_t table_floats, int slots, Arena& arena)
    : regions_(regions), queue_(regions, arena) {
  int64_t rows = 0;
  int64_t columns = 0;
  for (const FeatureMap& map : std::span(regions.maps, regions.level_count)) {
    rows = std::max(rows, map.height);
    columns = std::max(columns, map.width);
  }
  width_ = width_for(regions, columns);
  const int64_t plane = saturating_mul(regions.depth, rows * columns);
  const int64_t most_per_box = saturating_add(4 * regions.bins_z * regions.bins(), plane);
  const int64_t most_per_channel = saturating_add(saturating_mul(regions.batch, plane),
                                                  saturating_mul(regions.box_count, most_per_box));
  slots_ = useful_slots(slots, saturating_mul(regions.channels, most_per_channel));

  const int64_t budget = std::clamp(3 * kMapBudget / 2 - table_floats, kMapBudget / 8, kMapBudget);
  const int64_t row_floats = scratch_row_pitch(columns, width_);
  ring_floats_ = std::clamp<int64_t>(budget / row_floats, 1, rows) * row_floats;
  rings_ = arena.take_per_slot<float>(slots_, ring_floats_);
  touched_ = arena.take_per_slot<Range>(slots_, std::min(rows, kMostRingRows));
  if (regions.depth > 1) {
    slab_boxes_ =
        arena.take_per_slot<QueuedBox>(slots_, std::min(regions.box_count, kMostSlabBoxes));
  }
}

void BackwardSweep::sweep_all(void* const* grad_maps, const Executor& executor,
                              Spreader spreader) const {
  // A task takes a slab of slices, so that each slice looks only at the boxes of its slab.
  const int64_t depth = regions_.depth;
  const int64_t slabs =
      std::min(depth, std::max<int64_t>(4 * slots_, std::lround(std::sqrt(depth))));
  const int64_t maps = regions_.level_count * regions_.batch;
  const int64_t stripes = ceil_div(4 * slots_, slabs);
  parallel_for(executor, slots_, maps * slabs * stripes, [&](int64_t task, int /*slot*/) {
    const int64_t map = task / stripes / slabs;
    if (!is_sparse(map)) return;
    const Range slab = nth_share(task / stripes % slabs, slabs, depth);
    BlockOfTensor target = block_of_map(regions_, map, {0, regions_.channels});
    for (target.slice = slab.begin; target.slice < slab.end; ++target.slice) {
      target.zero_rows(grad_maps[map / regions_.batch], nth_band(map, task % stripes, stripes));
    }
  });

  const int64_t blocks = ceil_div(regions_.channels, width_);
  // Empirical: enough tasks to even out the slots. A box on two bands is partly done twice.
  constexpr int64_t kTasksPerSlot = 3;
  const int64_t bands =
      slots_ == 1 ? 1 : ceil_div(kTasksPerSlot * slots_, regions_.batch * slabs * blocks);
  parallel_for(executor, slots_, maps * slabs * bands * blocks, [&](int64_t task, int slot) {
    const int64_t map = task / blocks / bands / slabs;
    const Range slab = nth_share(task / blocks / bands % slabs, slabs, depth);
    const Range band = nth_band(map, task / blocks % bands, bands);
    const BoxRun boxes = boxes_near(slab, queue_.of_map(map), slot);
    const bool is_zeroed = is_sparse(map);
    BlockOfTensor target =
        block_of_map(regions_, map, nth_block(task % blocks, width_, regions_.channels));
    for (target.slice = slab.begin; target.slice < slab.end; ++target.slice) {
      sweep(grad_maps[map / regions_.batch], is_zeroed, target, band, boxes, slot, spreader);
    }
  });
}

BoxRun BackwardSweep::boxes_near(Range slab, BoxRun boxes, int slot) const {
  const auto is_near = [slab](const QueuedBox& box) {
    return !intersection(box.footprint.slices, slab).empty();
  };
  if (regions_.depth == 1 || std::ranges::count_if(boxes, is_near) > kMostSlabBoxes) return boxes;
  return {slab_boxes_[slot], std::ranges::copy_if(boxes, slab_boxes_[slot], is_near).out};
}

void BackwardSweep::sweep(void* grad_map, bool is_zeroed, const BlockOfTensor& target, Range rows,
                          BoxRun boxes, int slot, Spreader spreader) const {
  const auto is_here = [&](const QueuedBox& box) {
    return box.footprint.slices.contains(target.slice);
  };
  const int64_t room =
      std::min(ring_floats_ / scratch_row_pitch(target.width, target.block.pitch()), kMostRingRows);
  int64_t tallest = 1;
  for (const QueuedBox& box : boxes) {
    if (is_here(box)) tallest = std::max(tallest, box.footprint.rows.size());
  }
  // If the ring cannot hold the tallest box, it holds a whole narrower band.
  const int64_t step = tallest <= room ? rows.size() : room;
  for (int64_t top = rows.begin; top < rows.end; top += step) {
    const Range band{top, std::min(top + step, rows.end)};
    GradientRows sums(grad_map, is_zeroed, target, band,
                      {rings_[slot], touched_[slot], std::min({tallest, room, band.size()})});
    // The boxes come from the top down, so no band looks at all of them.
    while (!boxes.empty() && boxes.front().footprint.rows.end <= top) boxes = boxes.subspan(1);
    for (const QueuedBox& box : boxes) {
      if (box.footprint.rows.begin >= band.end) break;
      const Range touched = intersection(box.footprint.rows, band);
      if (touched.empty() || !is_here(box)) continue;
      sums.open(touched, box.footprint.columns);
      spreader.spread(spreader.context, {slot, box, next_in(boxes, box).k, target.slice, touched,
                                         target.block, sums});
    }
    sums.finish();
  }
}

Range BackwardSweep::nth_band(int64_t map, int64_t index, int64_t count) const {
  constexpr int64_t kLeastRows = 8;  // Empirical: thinner bands mostly repeat each other's work.
  const int64_t height = regions_.maps[map / regions_.batch].height;
  count = std::min(count, ceil_div(height, kLeastRows));
  return index < count ? nth_share(index, count, height) : Range{};
}

// Such a map is zeroed first, in long runs of memory, which a channel block does not have.
// Empirical: beyond a quarter, writing the touched cells twice costs more than that saves.
bool BackwardSweep::is_sparse(int64_t map) const {
  const FeatureMap& level = regions_.maps[map / regions_.batch];
  int64_t cells_left = regions_.depth * level.height * level.width / 4;
  for (const QueuedBox& box : queue_.of_map(map)) {
    if ((cells_left -= box.footprint.slices.size() * box.footprint.area()) < 0) return false;
  }
  return true;
}

POOLKIT_SIMD_END
