// The gradient of rotated ROIAlign. Its weights are not separable, so a thread traces one cell of
// the tile for one patch: it turns the cell into the box's frame, and weighs the samples that lie
// near it. Patches are small, since each such thread keeps a weight for every bin.
#include "cuda/choose.h"
#include "cuda/roi/spreader.h"

namespace poolkit::cuda {
namespace {

template <class V, class Kind>
class SpreadRotated : public Spreader<V, Kind> {
  using Base = Spreader<V, Kind>;
  using Real = typename V::Real;
  static constexpr int kRows = 2, kColumns = 4;
  static constexpr int kPitch = kRows * kColumns + 1;  // Odd, against bank conflicts.

 public:
  static constexpr TileShape kMostBins{kRows, kColumns};
  static constexpr int kMostSide = 16;
  static constexpr int kResidentBlocks = sizeof(Real) == 4 ? 3 : 1;
  static_assert(kMostSide * kMostSide <= tuning::kThreads, "A thread traces one cell.");

  using Base::Base;

  void take_tables(TileShape /*patch*/, SharedArena& shared) {
    reaching_ = shared.take<Reaching>(tuning::kThreads);
    weights_ = shared.take<Real>(tuning::kThreads * kPitch);
  }

  int set_tile(TileShape tile) {
    Base::set_walk(tile);
    side_ = Divisor<int>(tile.rows);
    return tile.rows * tile.columns;
  }

  POOLKIT_DEVICE void trace(const typename Base::Samples* patch, const Area& tile, int role,
                            int thread) const {
    const int32_t column = tile.columns.begin + side_.peel(role), row = tile.rows.begin + role;
    const RotatedSamples<Real> box = read_global(&patch->bins);
    const BinSpans own = read_global(&patch->own);
    const Interval<Real> near_v = box.v_reach(around(row), around(column));
    const Interval<Real> near_u = box.u_reach(around(row), around(column));
    Reaching reaching{0, static_cast<int16_t>(thread * kPitch),
                      static_cast<int16_t>(own.rows.begin),
                      static_cast<int16_t>(own.columns.begin)};
    if (passes(box.v, own.rows, near_v) && passes(box.u, own.columns, near_u)) {
      POOLKIT_NO_UNROLL
      for (int x = 0; x < own.columns.size(); ++x) {
        const Span us = Span::of(box.u.samples_in(near_u, own.columns.begin + x));
        POOLKIT_NO_UNROLL
        for (int y = 0; y < own.rows.size() && !us.empty(); ++y) {
          const Span vs = Span::of(box.v.samples_in(near_v, own.rows.begin + y));
          const Share<Real> share =
              share_of(box, own.rows.begin + y, vs, own.columns.begin + x, us, row, column);
          if (!share.is_touched) continue;
          reaching.bins |= static_cast<uint16_t>(1 << (y * kColumns + x));
          weights_.set(reaching.weights + y * kColumns + x, share.weight / box.divisor());
        }
      }
    }
    reaching_.set(thread, reaching);
  }

  POOLKIT_DEVICE void add(const Batch<V>& batch, int thread) const {
    const auto reach = [&](Spot cell, int patch) {
      return reaching_.get((patch * side_.value() + cell.row) * side_.value() + cell.column);
    };
    Base::spread(batch, thread, reach, [&](const Reaching& reaching, const auto& add_bin) {
      POOLKIT_NO_UNROLL
      for (uint32_t bins = reaching.bins; bins != 0; bins &= bins - 1) {
        const int bin = count_bits(~bins & (bins - 1));
        add_bin(reaching.first_row + bin / kColumns, reaching.first_column + bin % kColumns,
                weights_.get(reaching.weights + bin));
      }
    });
  }

 private:
  /// A bit for each bin of a patch that reaches a cell, and where their weights start.
  struct alignas(8) Reaching {
    uint16_t bins;
    int16_t weights, first_row, first_column;

    POOLKIT_DEVICE bool empty() const { return bins == 0; }
  };
  static_assert(kMaxOutputSize <= INT16_MAX);

  /// The positions that touch a cell. Those before the first touch the second too, with no weight.
  POOLKIT_DEVICE static Interval<Real> around(int32_t cell) {
    return {static_cast<Real>(cell > 1 ? cell - 1 : -1), static_cast<Real>(cell + 1)};
  }

  POOLKIT_DEVICE static bool passes(const SampleLine<Real>& line, Span bins, Interval<Real> near) {
    const Interval<Real> all = line.positions(bins.range(), {0, line.grid()});
    return all.least <= near.most && near.least <= all.most;
  }

  /// The weight that some samples of bin (y, x) give to a cell.
  POOLKIT_DEVICE static Share<Real> share_of(const RotatedSamples<Real>& box, int32_t y, Span vs,
                                             int32_t x, Span us, int32_t row, int32_t column) {
    Share<Real> total;
    POOLKIT_NO_UNROLL
    for (int32_t i = vs.begin; i < vs.end; ++i) {
      const Real v = box.v.position(y, i);
      Span near = us;
      if (us.size() > kWarp) {  // The centre is so far away that the slack for rounding is wide.
        const Range level = around(row).run_of(
            us.range(), [&](int64_t j) { return box.y(v, box.u.position(x, j)); });
        near = Span::of(around(column).run_of(
            level, [&](int64_t j) { return box.x(v, box.u.position(x, j)); }));
      }
      POOLKIT_NO_UNROLL
      for (int32_t j = near.begin; j < near.end; ++j) {
        const Real u = box.u.position(x, j), at_y = box.y(v, u), at_x = box.x(v, u);
        if (!box.rows.is_on_map(at_y) || !box.columns.is_on_map(at_x)) continue;
        const auto down = Share<Real>::of(box.rows.sample_at(at_y), row);
        const auto across = Share<Real>::of(box.columns.sample_at(at_x), column);
        if (down.is_touched && across.is_touched)
          total = {true, total.weight + down.weight * across.weight};
      }
    }
    return total;
  }

  Divisor<int> side_;
  Shared<Reaching> reaching_;
  Shared<Real> weights_;
};

}  // namespace

template <>
KernelChoice<RoiAlignRotatedBackwardProblem> choose(const RoiAlignRotatedBackwardProblem& problem) {
  return align_backward<SpreadRotated, RotatedRegions>(problem);
}

}  // namespace poolkit::cuda
