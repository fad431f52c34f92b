// The backward pass that ROIAlign and ROIPooling share: a gather, with no atomics.
//
// A block owns a tile of a gradient map and walks the patches that touch it, in order and a batch
// at a time. First each thread takes one line (a row or a column of the tile) of one patch, and
// finds the bins that reach it. Then each thread adds those bins into the cells that it owns. An
// operator `Op` supplies:
//
//   Binning                        see PlacePatches
//   take_tables(shape, shared)     what it keeps for each line, given the shape of a patch
//   trace(axis, bins, cell, line)  the bins that reach a line; it fills the line's table
//   add(box, cell, row, column, sums)
#pragma once

#include <algorithm>

#include "cuda/device/view.h"
#include "cuda/roi/patch_list.h"

namespace poolkit::cuda {

/// The bins of a box that reach one line, and the line's number in the operator's tables.
struct Line {
  Span bins;
  int number;
};

template <class V, class Op>
class GatherPatches {
  using Offset = typename V::Offset;
  using Bins = typename Op::Binning::Bins;
  using Sums = typename V::Reals;

 public:
  GatherPatches(const Op& op, bool reads_channels_last, const Patches<Bins>& patches, int level,
                const Layout& layout, void* grad_map)
      : op_(op),
        list_(patches, shared_),
        level_(level),
        grad_map_(grad_map, layout),
        lines_(shared_.take<Span>(tuning::kThreads)),
        boxes_(shared_.take<Offset>(tuning::kThreads / (2 * tuning::kLeastGradientSide))) {
    op_.take_tables(patches.shape, shared_);
    const TileShape shape = tile_shape(layout.extents, shared_.room_for<Sums>());
    sums_ = shared_.take<Sums>(shape.slots());
    lines_per_patch_ = Divisor<int>(2 * shape.rows);
    tiling_ = {layout.extents, shape};
    adding_ = {layout.extents, shape, reads_channels_last};
    writing_ = {layout.extents, shape, layout.is_channels_last()};
  }

  Grid grid() const { return {tiling_.blocks(), shared_.size()}; }

  POOLKIT_DEVICE void operator()(int64_t block) const {
    const Axes<Offset> origin = tiling_.origin(block);
    const auto row = static_cast<int32_t>(origin.h), column = static_cast<int32_t>(origin.w);
    const Area tile{{row, row + side()}, {column, column + side()}, origin.n, level_};
    const int batch = tuning::kThreads / lines_per_patch_.value();

    phase([&](int thread) {
      for (int slot = thread; slot < sums_.size(); slot += tuning::kThreads) {
        sums_.set(slot, Sums::all(0));
      }
    });
    list_.for_each_filling(tile, [&](int length) {
      for (int first = 0; first < length; first += batch) {
        const int count = std::min(length - first, batch);
        phase([&](int thread) { trace_line(tile, first, count, thread); });
        phase([&](int thread) {
          adding_(origin, thread, [&](const Axes<Offset>& cell, int slot) {
            sums_.set(slot, add_batch(tile, count, cell, sums_.get(slot)));
          });
        });
      }
    });
    last_phase([&](int thread) {
      writing_(origin, thread, [&](const Axes<Offset>& cell, int slot) {
        grad_map_.store(cell, to_elements<typename V::Element>(sums_.get(slot)));
      });
    });
  }

 private:
  /// Square.
  static TileShape tile_shape(const Extents& extents, int room) {
    TileShape shape = TileShape{tuning::kLeastGradientSide, tuning::kLeastGradientSide}.deepened<V>(
        extents, room);
    while (shape.rows < tuning::kMostGradientSide) {
      const TileShape wider{2 * shape.rows, 2 * shape.columns, shape.packs};
      if (wider.slots() > std::min(room, tuning::kGradientTilePacks) ||
          wider.count_over(extents) < tuning::kFullGrid) {
        break;
      }
      shape = wider;
    }
    return shape;
  }

  POOLKIT_DEVICE int side() const { return tiling_.shape().rows; }

  /// A patch's lines are the rows of the tile and then its columns.
  POOLKIT_DEVICE void trace_line(const Area& tile, int first, int count, int thread) const {
    int entry = thread;
    const int line = lines_per_patch_.peel(entry);
    if (entry >= count) return;
    const Patch<Bins>* const patch = list_[first + entry];
    if (line == 0) boxes_.set(entry, static_cast<Offset>(read_global(&patch->box)));
    const bool is_row = line < side();
    const auto axis = read_global(is_row ? &patch->bins.y : &patch->bins.x);
    const Span bins = read_global(is_row ? &patch->rows : &patch->columns);
    const int32_t cell = is_row ? tile.rows.begin + line : tile.columns.begin + line - side();
    lines_.set(thread, op_.trace(axis, bins, cell, thread));
  }

  POOLKIT_DEVICE Sums add_batch(const Area& tile, int count, const Axes<Offset>& cell,
                                Sums sums) const {
    int row = static_cast<int>(cell.h) - tile.rows.begin;
    int column = static_cast<int>(cell.w) - tile.columns.begin + side();
    POOLKIT_NO_UNROLL
    for (int entry = 0; entry < count; ++entry, row += 2 * side(), column += 2 * side()) {
      const Span rows = lines_.get(row), columns = lines_.get(column);
      if (rows.empty() || columns.empty()) continue;
      op_.add(boxes_.get(entry), cell, {rows, row}, {columns, column}, sums);
    }
    return sums;
  }

  SharedArena shared_;
  Op op_;
  PatchList<Bins, Offset> list_;
  int level_;
  View<V> grad_map_;
  Shared<Span> lines_;
  Shared<Offset> boxes_;
  Shared<Sums> sums_;
  Divisor<int> lines_per_patch_;
  Tiling<V> tiling_;
  TileWalk<V> adding_, writing_;
};

}  // namespace poolkit::cuda
