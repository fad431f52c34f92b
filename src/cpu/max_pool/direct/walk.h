// The frame of the direct kernels, whose lanes are the channels of a pixel. Pooling and its
// gradient both visit pairs of a window and a tap: pooling takes those of each window, and the
// gradient those that land on each cell. The pixels that a kernel writes are its *targets*.
#pragma once

#include <cstdint>
#include <span>
#include <utility>

#include "core/arena.h"
#include "cpu/window/tile.h"

namespace poolkit::cpu::POOLKIT_TARGET {

/// Where a pair lies in each tensor, in elements, and the index that names it.
struct Place {
  int64_t cell, window, choice, index;

  bool operator==(const Place&) const = default;
  friend Place operator+(const Place& a, const Place& b) {
    return {a.cell + b.cell, a.window + b.window, a.choice + b.choice, a.index + b.index};
  }
  friend Place operator*(int64_t n, const Place& a) {
    return {n * a.cell, n * a.window, n * a.choice, n * a.index};
  }
};

/// Targets along a row whose pairs lie alike.
struct PixelRun {
  Place first, step;
  int64_t pixels, channels;
  /// From a target's place to those of its pairs, in scan order.
  std::span<const Place> pairs;
};

/// The pairs of each kind of target are listed once, in scratch.
class PixelWalk {
 public:
  enum class Targets { kWindows, kCells };

  /// The channels of each are contiguous.
  struct Tensors {
    Strides cells, windows;
    Strides choices;  ///< Of the windows' indices.

    Place along(int64_t Strides::*axis, int64_t index) const {
      return {cells.*axis, windows.*axis, choices.*axis, index};
    }
  };

  static bool accepts(const Windows& windows, Targets targets);

  /// `kind` is not one that counts through the whole tensor.
  PixelWalk(const Windows& windows, Targets targets, const Tensors& tensors, IndexKind kind,
            Arena& arena);

  /// Calls visit(run) until it has had each target of a tile, which holds whole pixels.
  template <class Visit>
  void for_each_run(const Tile& tile, const Visit& visit) const {
    const auto [slice_kind, slice] = d_.locate(tile.depth);
    const Place origin = tile.image * per_image_ + slice;
    const bool is_cut = tile.columns.size() < w_.targets;
    for (int64_t y = tile.rows.begin; y < tile.rows.end; ++y) {
      const auto [row_kind, row] = h_.locate(y);
      const PixelRun* const runs = runs_ + (slice_kind * h_.kinds + row_kind) * w_.kinds;
      for (int64_t kind = 0; kind < w_.kinds; ++kind) {
        PixelRun run = is_cut ? clipped(runs[kind], kind, tile.columns) : runs[kind];
        run.first = run.first + origin + row;
        if (joins_pixels_) run.channels *= std::exchange(run.pixels, 1);
        if (!is_cut || run.pixels * run.channels > 0) visit(run);
      }
    }
  }

 private:
  /// Each target near an end is a kind of its own. The interior has one for each phase.
  struct Axis : WindowAxis {
    /// A target's pairs along this axis, which are `per_pair` apart.
    struct Pairs {
      Place first;
      int64_t count;
    };

    /// `units` holds the strides of the three tensors, and what a tap adds to an index.
    Axis(const WindowAxis& axis, Targets of, const Place& units = {}, bool counts_cells = false);

    int64_t first_of(int64_t kind) const;
    Pairs pairs_of(int64_t kind) const;
    /// A bound on the pairs of one target of each kind, which is no less than `kinds`.
    int64_t most_pairs() const {
      return saturating_mul(kinds, has_window_targets
                                       ? kernel
                                       : std::min(ceil_div(span(), stride), std::min(kernel, out)));
    }

    /// A target's kind, and how far it lies from the first of that kind.
    std::pair<int64_t, Place> locate(int64_t target) const {
      if (target < interior.begin) return {target, {}};
      if (target >= interior.end) return {kinds - (targets - target), {}};
      const int64_t steps =
          period == 1 ? target - interior.begin : (target - interior.begin) / period;
      return {target - steps * period, steps * per_window};
    }

    bool has_window_targets;
    int64_t targets, period, kinds;
    Range interior;
    Place per_cell, per_window, per_tap, per_pair;
  };

  PixelRun clipped(PixelRun run, int64_t kind, Range columns) const;

  Axis d_, h_, w_;
  Place per_image_;
  /// Whether neighbouring targets follow each other in every tensor.
  bool joins_pixels_;
  /// For each kind of slice, row and column.
  PixelRun* runs_;
};

}  // namespace poolkit::cpu::POOLKIT_TARGET
