// The frame of ROIAlign's gradients. A task owns a band of rows of one channel block, in one slice
// of a map, and walks the boxes that touch it in the queue's order, so no two threads add to one
// cell. What a box adds is left to the caller.
#pragma once

#include <cstdint>

#include "core/arena.h"
#include "cpu/roi/box_queue.h"
#include "cpu/roi/gradient_rows.h"
#include "poolkit/executor.h"

POOLKIT_SIMD_BEGIN

/// One box on one band.
struct SpreadTask {
  int slot;
  const QueuedBox& box;
  /// The row of the box that is likely to follow.
  int64_t next_k;
  int64_t slice;
  /// The box's rows in the band, which are open in `sums`.
  Range rows;
  ChannelBlock block;
  const GradientRows& sums;
};

class BackwardSweep {
 public:
  /// The caller's `table_floats` for each slot are taken from the ring's share.
  BackwardSweep(const Regions& regions, int64_t table_floats, int slots, Arena& arena);

  int slots() const { return slots_; }
  int64_t width() const { return width_; }

  /// Calls spread(SpreadTask) until every element is written. See BoxQueue::fill().
  template <class Boxes, class FootprintOf, class Spread>
  void run(const Boxes& boxes, BoxData data, void* const* grad_maps, const Executor& executor,
           const FootprintOf& footprint_of, const Spread& spread) {
    queue_.fill(boxes, data, footprint_of);
    sweep_all(grad_maps, executor, {&spread, [](const void* erased, const SpreadTask& task) {
                                      (*static_cast<const Spread*>(erased))(task);
                                    }});
  }

 private:
  struct Spreader {
    const void* context;
    void (*spread)(const void* context, const SpreadTask& task);
  };

  void sweep_all(void* const* grad_maps, const Executor& executor, Spreader spreader) const;
  /// Those of `boxes` that touch some slices, or all of them.
  BoxRun boxes_near(Range slab, BoxRun boxes, int slot) const;
  void sweep(void* grad_map, bool is_zeroed, const BlockOfTensor& target, Range rows, BoxRun boxes,
             int slot, Spreader spreader) const;
  /// A low map has fewer bands than `count`, and the rest are empty.
  Range nth_band(int64_t map, int64_t index, int64_t count) const;
  bool is_sparse(int64_t map) const;

  const Regions& regions_;
  int64_t width_ = 1;
  int slots_ = 1;
  BoxQueue queue_;
  int64_t ring_floats_ = 0;
  PerSlot<float> rings_;
  PerSlot<Range> touched_;
  PerSlot<QueuedBox> slab_boxes_;
};

POOLKIT_SIMD_END
