// What the kernels over spans share: the shape of their tiles, tables that they keep from one tile
// to the next, and a tile's cells as float32.
#pragma once

#include <algorithm>
#include <cstdint>

#include "core/arena.h"
#include "cpu/window/tile_copy.h"
#include "cpu/window/tiling.h"
#include "geometry/spans.h"

namespace poolkit::cpu::POOLKIT_TARGET {

/// Windows of about these sizes, which is all that TileGrid, lanes_for() and useful_slots() look
/// at.
Windows sizes_of(const Spans& spans);

/// No less than the real cells under so many results.
inline int64_t real_reach(const SpanAxis& axis, int64_t results) {
  return std::min(axis.reach(results), axis.cells());
}

/// The floats of the cells under a tile, padding included.
int64_t cells_under(const Spans& spans, const TileShape& shape);

/// Tiles whose cells suit the cache, unless spans are too long for it. Fewer than two vectors of
/// channels stay together, and so do about `least_rows` where the threads have enough tiles.
TileShape choose_span_tiles(const Spans& spans, int64_t usual_channels, int slots,
                            int64_t least_rows = 1);

/// Cuts channels into nearly equal blocks of whole vectors, of about `most` or fewer.
inline int64_t even_channels(int64_t channels, int64_t most) {
  return std::min(round_up(ceil_div(channels, ceil_div(channels, most)), kLanes), channels);
}

/// An entry for each place in a run of an axis. A slot fills its table only when the run changes.
template <class Entry>
class AxisTables {
 public:
  AxisTables(int64_t capacity, int slots, Arena& arena)
      : entries_(arena.take_per_slot<Entry>(slots, capacity + kLanes)),
        held_(arena.take_per_slot<Key>(slots, 1)) {
    for (int slot = 0; slot < slots && !arena.is_measuring(); ++slot) *held_[slot] = {};
  }

  /// Each entry stands `copies` times. Those within `alike` are known to be equal.
  template <class EntryAt>
  const Entry* of(int slot, Range run, int64_t copies, const EntryAt& entry_at,
                  Range alike = {}) const {
    Key& held = *held_[slot];
    if (held.run == run && held.copies == copies) return entries_[slot];
    held = {run, copies};
    Entry* next = entries_[slot];
    for (int64_t i = run.begin, count = 1; i < run.end; i += count) {
      count = alike.contains(i) ? std::min(alike.end, run.end) - i : 1;
      next = std::fill_n(next, count * copies, entry_at(i));
    }
    // A division is slow if stale bytes make a lane subnormal, even one that goes unused.
    if (next != entries_[slot]) std::fill_n(next, kLanes, Entry{next[-1]});
    return entries_[slot];
  }

 private:
  struct Key {
    Range run;
    int64_t copies = 0;
  };

  PerSlot<Entry> entries_;
  PerSlot<Key> held_;
};

class SpanTables : AxisTables<Span> {
 public:
  using AxisTables::AxisTables;

  const Span* of(int slot, const SpanAxis& axis, Range results) const {
    return AxisTables::of(slot, results, 1, [&](int64_t i) { return axis.span(i); });
  }
};

/// The float32 cells under a tile, in the caller's tensor or in scratch. Channels and slices count
/// from the tile's first; rows and columns are those of the tensor.
struct Cells {
  const float* base;
  int64_t origin;
  Strides strides;

  int64_t offset(int64_t channel, int64_t row, int64_t column) const {
    return origin + channel * strides.c + strides.cell(row, column);
  }
};

/// A tensor of any tuned type and strides, and the order in which a kernel wants its cells.
struct CellSource {
  const void* tensor;
  TileLayout layout;
  int64_t slice_step;

  bool is_usable_in_place() const {
    return layout.dtype == DType::kFloat32 && is_contiguous(layout.lanes, layout.strides);
  }

  /// `cells` is a box of real cells in the first slice.
  Cells in_place(const Tile& cells) const;

  /// Copies that box from each of so many slices. Rows in scratch have `columns`, which may go on
  /// beyond the box, as zeros. A vector may be read at any cell.
  Cells copied(const Tile& cells, int64_t slices, Range columns, float* scratch) const;

  /// The same, but leaves the box itself for the caller to fill.
  Cells cleared(const Tile& cells, int64_t slices, Range columns, float* scratch) const;
};

}  // namespace poolkit::cpu::POOLKIT_TARGET
