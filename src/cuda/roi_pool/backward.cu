// The gradient of ROIPooling in the frame of roi/backward.h. A thread owns one channel of a region
// of the tile. It reads each bin over that region once, and adds it to the cell that its index
// names, if that lies in both the bin and the region.
#include "cuda/roi/backward.h"

#include <bit>

#include "cuda/choose.h"
#include "cuda/device/index_view.h"
#include "cuda/roi/packed_input.h"
#include "cuda/roi_pool/binning.h"
#include "geometry/roi_problem.h"

namespace poolkit::cuda {
namespace {

template <class V>
class Claim {
  using Lane = Narrowed<V, 1>;
  using Real = typename V::Real;
  using Offset = typename V::Offset;
  /// The threads that trace each axis of a patch. Each has one bin, and one band of the tile.
  static constexpr int kLines = tuning::kPatchColumns;
  static constexpr int kInFlight = 4;

 public:
  using Binning = CellBinning<Real>;
  static constexpr TileShape kMostBins{kLines, kLines};
  static constexpr int kMostSide = tuning::kMostGradientSide;
  static constexpr int kResidentBlocks = 4;

  Claim() = default;
  Claim(const View<Lane>& grad_output, const IndexView<Lane>& indices, int64_t width)
      : grad_output_(grad_output), indices_(indices), width_(width) {}

  void take_tables(TileShape /*patch*/, SharedArena& shared) {
    cells_ = shared.take<Span>(tuning::kThreads);
    reaching_ = shared.take<Span>(tuning::kThreads);
  }

  /// Regions are as nearly square as they can be, so that the fewest bins reach into two.
  int set_tile(TileShape tile) {
    const int channels = tile.packs * V::kLanes, regions = tuning::kThreads / channels;
    const int across = 1 << (std::bit_width(static_cast<unsigned>(regions)) - 1) / 2;
    channels_ = Divisor<int>(channels);
    across_ = Divisor<int>(across);
    band_rows_ = static_cast<int>(ceil_div(tile.rows, std::min(regions / across, kLines)));
    band_columns_ = static_cast<int>(ceil_div(tile.columns, across));
    side_ = tile.columns;
    pitch_ = tile.pitch() * V::kLanes;
    return 2 * kLines;
  }

  POOLKIT_DEVICE void trace(const Patch<BoxBins<Real>>* patch, const Area& tile, int role,
                            int thread) const {
    const bool is_row = role < kLines;
    const int line = role % kLines;
    const auto axis = read_global(is_row ? &patch->bins.y : &patch->bins.x);
    const Span bins = read_global(is_row ? &patch->own.rows : &patch->own.columns);
    const Span own =
        is_row ? band(tile.rows, line, band_rows_) : band(tile.columns, line, band_columns_);
    Span reaching{0, 0};
    POOLKIT_NO_UNROLL
    for (int32_t bin = bins.begin; bin < bins.end; ++bin) {
      const Span cells = Span::of(axis.cells(bin));
      if (bin % kLines == line) cells_.set(thread, cells);
      if (!cells.within(own).empty()) reaching = reaching.through(bin);
    }
    reaching_.set(thread, reaching);
  }

  POOLKIT_DEVICE void add(const Batch<V>& batch, int thread) const {
    const Tile<Offset>& tile = batch.tile;
    const int channel = channels_.peel(thread), across = across_.peel(thread), down = thread;
    const auto top = static_cast<int32_t>(tile.origin.h),
               left = static_cast<int32_t>(tile.origin.w);
    const Span own_rows = band({top, top + tile.rows}, down, band_rows_);
    const Span own_columns = band({left, left + tile.columns}, across, band_columns_);
    if (channel >= tile.channels || own_rows.empty() || own_columns.empty()) return;

    const Shared<Real> sums = batch.sums.template as<Real>();
    POOLKIT_NO_UNROLL
    for (int patch = 0; patch < batch.count; ++patch) {
      const int row_lines = 2 * kLines * patch, column_lines = row_lines + kLines;
      const Span rows = reaching_.get(row_lines + down),
                 columns = reaching_.get(column_lines + across);
      if (columns.empty()) continue;
      Axes<Offset> row = batch.first_bin(patch, channel);
      POOLKIT_NO_UNROLL
      for (row.h = rows.begin; row.h < rows.end; ++row.h) {
        const Span ys =
            cells_.get(row_lines + static_cast<int>(row.h & (kLines - 1))).within(own_rows);
        const Offset least = ys.begin * width_.value(), end = ys.end * width_.value();
        for_each_bin(row, columns, [&](int32_t bin, Offset y, Real gradient) {
          if (y < least || y >= end) return;
          const auto x = static_cast<int32_t>(width_.peel(y));
          if (!own_columns.contains(x) ||
              !cells_.get(column_lines + (bin & (kLines - 1))).contains(x))
            return;
          const int slot = ((static_cast<int>(y) - top) * side_ + x - left) * pitch_ + channel;
          sums.set(slot, sums.get(slot) + gradient);
        });
      }
    }
  }

 private:
  POOLKIT_DEVICE static Span band(Span all, int number, int size) {
    return Span{all.begin + number * size, all.begin + (number + 1) * size}.within(all);
  }

  /// Calls visit(column, index, gradient) for some bins of a row, with several loads in flight.
  template <class Visit>
  POOLKIT_DEVICE void for_each_bin(const Axes<Offset>& row, Span columns,
                                   const Visit& visit) const {
    POOLKIT_NO_UNROLL
    for (int32_t first = columns.begin; first < columns.end; first += kInFlight) {
      typename Lane::Offsets saved[kInFlight];
      typename Lane::Elements gradients[kInFlight];
      const auto load_all = [&](const auto& load, Offset stride, auto& values) {
        POOLKIT_UNROLL
        for (int i = 0; i < kInFlight; ++i)
          values[i] = load(std::min(first + i, columns.end - 1) * stride);
      };
      grad_output_.at(row).with_loader(
          [&](const auto& load) { load_all(load, grad_output_.strides().w, gradients); });
      indices_.with_loader(row,
                           [&](const auto& load) { load_all(load, indices_.strides().w, saved); });
      POOLKIT_UNROLL
      for (int i = 0; i < kInFlight; ++i) {
        if (first + i < columns.end) visit(first + i, saved[i][0], to_real(gradients[i][0]));
      }
    }
  }

  View<Lane> grad_output_;
  IndexView<Lane> indices_;
  Divisor<Offset> width_;
  Divisor<int> channels_, across_;
  int band_rows_ = 0, band_columns_ = 0, side_ = 0, pitch_ = 0;
  Shared<Span> cells_;     // Under each bin, by its number modulo kLines.
  Shared<Span> reaching_;  // The bins that reach each band.
};

template <class V>
class PoolBackward {
  using Lane = Narrowed<V, 1>;

 public:
  PoolBackward(const RoiPoolBackwardProblem& problem, int /*slots*/, Arena& arena)
      : problem_(problem),
        frame_(problem, arena),
        grad_output_(pooled_layout(problem.regions, problem.regions.pooled),
                     /*is_worth_copying=*/true, arena),
        indices_(pooled_layout(problem.regions, problem.indices), /*is_worth_copying=*/true,
                 arena) {}

  void run(const RoiPoolBackwardProblem::Data& data, const RunContext& context) const {
    const Claim<V> claim(
        grad_output_.template prepare<View<Lane>>(context.stream, data.grad_output),
        indices_.template prepare<IndexView<Lane>>(context.stream, data.indices,
                                                   problem_.index_dtype),
        problem_.regions.maps[0].width);
    frame_.run(claim, data.boxes, &data.grad_input, context.stream);
  }

 private:
  const RoiPoolBackwardProblem& problem_;
  RoiBackward<V, Claim<V>> frame_;
  PackedInput<V> grad_output_;
  PackedInput<V, IndexView<V>> indices_;
};

}  // namespace

template <>
KernelChoice<RoiPoolBackwardProblem> choose(const RoiPoolBackwardProblem& problem) {
  return with_variant(problem.regions, problem.indices, []<class V>(V) {
    return kernel_of<PoolBackward<V>, RoiPoolBackwardProblem>(V::kName);
  });
}

}  // namespace poolkit::cuda
