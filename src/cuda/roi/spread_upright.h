// The gradient of ROIAlign for upright boxes, on a map or in a volume. Weights are separable, so a
// thread traces one line (a row or a column of the tile) of one patch. A tile lies in one slice of
// a volume, whose weight goes with those of the rows.
#pragma once

#include "cuda/roi/spreader.h"

namespace poolkit::cuda {

template <class V, class Kind>
class SpreadUpright : public Spreader<V, Kind> {
  using Base = Spreader<V, Kind>;
  using Real = typename V::Real;

 public:
  static constexpr TileShape kMostBins{tuning::kBackwardPatchRows, tuning::kPatchColumns};
  static constexpr int kMostSide = tuning::kMostGradientSide;
  static constexpr int kResidentBlocks = V::kLanes > 4 ? 3 : 4;

  using Base::Base;

  void take_tables(TileShape patch, SharedArena& shared) {
    pitch_ = std::max(patch.rows, patch.columns) | 1;  // Odd, against bank conflicts.
    bins_ = shared.take<Span>(tuning::kThreads);
    weights_ = shared.take<Real>(tuning::kThreads * pitch_);
  }

  int set_tile(TileShape tile) {
    Base::set_walk(tile);
    side_ = tile.rows;
    return 2 * side_;
  }

  /// A patch's lines are the rows of the tile and then its columns.
  POOLKIT_DEVICE void trace(const typename Base::Samples* patch, const Area& tile, int role,
                            int line) const {
    const bool is_row = role < side_;
    const auto axis = read_global(is_row ? &patch->bins.y : &patch->bins.x);
    const Span bins = read_global(is_row ? &patch->own.rows : &patch->own.columns);
    const int32_t cell = is_row ? tile.rows.begin + role : tile.columns.begin + role - side_;
    Share<Real> slice{true, 1};
    if constexpr (std::is_same_v<Kind, VolumeRegions>) {
      if (is_row)
        slice = share_of(read_global(&patch->bins.z), read_global(&patch->own.slice),
                         tile.slices.begin);
    }
    Span reaching{0, 0};
    POOLKIT_NO_UNROLL
    for (int32_t bin = bins.begin; bin < bins.end && slice.is_touched; ++bin) {
      const Share<Real> share = share_of(axis, bin, cell);
      if (share.is_touched) reaching = reaching.through(bin);
      if (!reaching.empty())
        weights_.set(line * pitch_ + bin - reaching.begin, slice.weight * share.weight);
    }
    bins_.set(line, reaching);
  }

  POOLKIT_DEVICE void add(const Batch<V>& batch, int thread) const {
    const auto reach = [&](Spot cell, int patch) {
      const int row = 2 * side_ * patch + cell.row, column = (2 * patch + 1) * side_ + cell.column;
      return Reach{bins_.get(row), bins_.get(column), row * pitch_, column * pitch_};
    };
    Base::spread(batch, thread, reach, [&](const Reach& bins, const auto& add_bin) {
      int down = bins.row_weights;
      POOLKIT_NO_UNROLL
      for (int32_t y = bins.rows.begin; y < bins.rows.end; ++y) {
        const Real row_weight = weights_.get(down++);
        int across = bins.column_weights;
        POOLKIT_UNROLL_TWICE
        for (int32_t x = bins.columns.begin; x < bins.columns.end; ++x) {
          add_bin(y, x, row_weight * weights_.get(across++));
        }
      }
    });
  }

 private:
  /// The bins that reach a cell, and where their weights start.
  struct Reach {
    Span rows, columns;
    int row_weights, column_weights;

    POOLKIT_DEVICE bool empty() const { return rows.empty() || columns.empty(); }
  };

  /// The mean weight that the samples of a bin give to a cell.
  POOLKIT_DEVICE static Share<Real> share_of(const SampleAxis<Real>& axis, int32_t bin,
                                             int32_t cell) {
    Share<Real> total;
    if (!axis.cells({bin, bin + 1}).contains(cell)) return total;
    const Span samples = Span::of(axis.on_map(bin));
    POOLKIT_NO_UNROLL
    for (int32_t i = samples.begin; i < samples.end; ++i) {
      const auto share = Share<Real>::of(axis.sample(bin, i), cell);
      if (share.is_touched) total = {true, total.weight + share.weight};
    }
    total.weight /= static_cast<Real>(axis.grid());
    return total;
  }

  int side_ = 0, pitch_ = 0;
  Shared<Span> bins_;  // That reach each line.
  Shared<Real> weights_;
};

}  // namespace poolkit::cuda
