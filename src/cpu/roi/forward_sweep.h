// The frame of ROIAlign and ROIPooling. A task takes one channel block of one map and a run of that
// map's boxes, and sweeps down the map with them. What a box computes is left to the caller,
// which also streams the few boxes that are too large to share the packed rows.
#pragma once

#include <algorithm>
#include <cstdint>

#include "core/arena.h"
#include "core/parallel.h"
#include "cpu/roi/box_queue.h"
#include "cpu/roi/channel_block.h"
#include "cpu/roi/packed_rows.h"

POOLKIT_SIMD_BEGIN

/// The most bins or samples along an axis that a kernel holds at once.
inline constexpr int64_t kMostPerAxis = 2048;
/// The widest map whose rows are packed.
inline constexpr int64_t kWidestRow = 1 << 15;

/// One box, or some rows of its bins, for one channel block.
struct BoxTask {
  int slot;
  int64_t k;
  BoxCells footprint;
  Range bin_rows;
  ChannelBlock block;
  PackedRows& rows;
};

class ForwardSweep {
 public:
  /// Streaming a box costs as much as packing its cells, or at most `most_cells` of them.
  ForwardSweep(const Regions& regions, int64_t widest, int64_t most_cells, int slots, Arena& arena);

  int slots() const { return slots_; }
  int64_t width() const { return width_; }
  /// Room for a tile of bins.
  int64_t tile_floats() const;
  /// Whether no box is too large for PackedRows, wherever it lies.
  bool holds_any_box() const;

  /// Calls pool(BoxTask) for every box and block. See BoxQueue::fill() and PackedRows::has_nan().
  template <class Boxes, class FootprintOf, class Pool>
  void run(const Boxes& boxes, const void* const* maps, BoxData data, const Executor& executor,
           bool find_nan, const FootprintOf& footprint_of, const Pool& pool) {
    queue_.fill(boxes, data, footprint_of);
    const int slots = slots_for_queue();
    const int64_t blocks = ceil_div(regions_.channels, width_);
    const int64_t runs = split_queue(slots, blocks);
    // Only when boxes and blocks are too few to go round are the boxes themselves cut.
    const int64_t parts = runs * blocks >= 2 * slots || slots == 1
                              ? 1
                              : std::min(ceil_div(2 * slots, runs * blocks), regions_.bins_y);
    parallel_for(executor, slots, runs * blocks * parts, [&](int64_t task, int slot) HWY_ATTR {
      const BoxRun run = runs_[task / blocks / parts];
      const Range bin_rows = nth_share(task / blocks % parts, parts, regions_.bins_y);
      const int64_t map = run.front().map;
      const ChannelBlock whole = nth_block(task % blocks, width_, regions_.channels);
      const int64_t step = best_width(run);
      for (int64_t done = 0; done < whole.count; done += step) {
        const ChannelBlock block{whole.first + done, std::min(step, whole.count - done)};
        PackedRows rows(maps[map / regions_.batch], block_of_map(regions_, map, block), run,
                        find_nan, rings_[slot], room(map / regions_.batch, step), rows_[slot]);
        for (const QueuedBox& queued : run) {
          pool(BoxTask{slot, queued.k, queued.footprint, bin_rows, block, rows});
        }
      }
    });
  }

 private:
  int slots_for_queue() const;
  /// Fills runs_ and returns their number.
  int64_t split_queue(int slots, int64_t blocks);
  /// The rows of a level that the ring holds in blocks of some width.
  int64_t room(int64_t level, int64_t width) const;
  /// Narrower blocks are slower, but let taller boxes share their rows.
  int64_t best_width(BoxRun run) const;

  const Regions& regions_;
  int64_t width_;
  int64_t most_cells_;
  int slots_ = 1;
  BoxQueue queue_;
  BoxRun* runs_;
  int64_t ring_floats_ = 0;
  PerSlot<float> rings_;
  PerSlot<PackedRows::Row> rows_;
};

POOLKIT_SIMD_END
