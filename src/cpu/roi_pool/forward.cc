// ROIPooling on the forward sweep. Packing looks for NaN, so the usual box needs only plain maxima.
#include <algorithm>

#include "cpu/choose.h"
#include "cpu/roi/forward_sweep.h"
#include "cpu/roi_pool/bin_maximum.h"
#include "cpu/roi_pool/streamed_bins.h"
#include "geometry/roi_problem.h"

POOLKIT_SIMD_BEGIN
namespace {

class RoiPool {
 public:
  RoiPool(const RoiPoolProblem& problem, int slots, Arena& arena)
      : problem_(problem),
        regions_(problem.regions),
        sweep_(regions_, kUsualBlock, kTooLarge, slots, arena),
        boxes_(arena.take<BoxBins<float>>(regions_.box_count)),
        tile_rows_(bin_rows_per_tile(regions_, sweep_.width())),
        columns_(
            arena.take_per_slot<Range>(sweep_.slots(), std::min(regions_.bins_x, kMostPerAxis))),
        values_(arena.take_per_slot<float>(sweep_.slots(), sweep_.tile_floats())),
        indices_(arena.take_per_slot<int32_t>(sweep_.slots(), sweep_.tile_floats())) {
    const int64_t width = regions_.maps[0].width;
    if (!sweep_.holds_any_box() || regions_.bins_x > kMostPerAxis) {
      streamed_cells_ = std::min(width, kStreamedLineFloats / sweep_.width());
    }
    line_floats_ = round_up(streamed_cells_ * sweep_.width(), kLanes);
    lines_ = arena.take_per_slot<float>(
        sweep_.slots(), std::max(3 * line_floats_, 2 * std::min(width, kWidestRow) + kLanes));
  }

  void run(const RoiPoolProblem::Data& data, const RunContext& context) {
    sweep_.run(
        regions_, &data.x, data.boxes, context.executor, /*find_nan=*/true,
        [&](int64_t k, const Box<float>& box) {
          const BoxBins<float>& bins = boxes_[k] = {regions_, box};
          return BoxCells{bins.y.cells({0, regions_.bins_y}), bins.x.cells({0, regions_.bins_x})};
        },
        [&](const BoxTask& task) { pool_box(task, data); });
  }

 private:
  BinTile tile_of(const BoxTask& task, const BoxBins<float>& bins, Range bin_columns) const {
    const std::span columns(columns_[task.slot], static_cast<size_t>(bin_columns.size()));
    BinTile tile{bins.y, {}, columns, 0, values_[task.slot], indices_[task.slot]};
    for (int64_t i = 0; i < bin_columns.size(); ++i) {
      columns[i] = bins.x.cells(bin_columns.begin + i);
      tile.widest = std::max(tile.widest, columns[i].size());
    }
    return tile;
  }

  void store(const BoxTask& task, const BinTile& tile, Range bin_columns,
             const RoiPoolProblem::Data& data) const {
    const int64_t pitch = task.block.pitch();
    BlockOfTensor result = block_of_box(regions_, task.k, task.block);
    result.for_each_matrix(
        tile.bin_rows, bin_columns, [&](const StridedMatrix& matrix, int64_t cell) {
          store_matrix_exactly(tile.values + cell * pitch, pitch, data.out, matrix);
        });
    if (!problem_.has_indices) return;
    result.dtype = problem_.index_dtype;
    result.strides = problem_.indices;
    result.for_each_matrix(
        tile.bin_rows, bin_columns, [&](const StridedMatrix& matrix, int64_t cell) {
          store_index_matrix(tile.indices + cell * pitch, pitch, data.indices, matrix);
        });
  }

  void pool_box(const BoxTask& task, const RoiPoolProblem::Data& data) const {
    const BoxBins<float> bins = boxes_[task.k];
    if (!task.rows.holds(task.footprint) || regions_.bins_x > kMostPerAxis)
      return stream_box(task, bins, data);
    const Range box_rows = intersection(task.footprint.rows, bins.y.cells(task.bin_rows));
    for (int64_t row = box_rows.begin; row < box_rows.end; ++row) task.rows.require(row);

    BinTile tile = tile_of(task, bins, {0, regions_.bins_x});
    BinPrefetch prefetch(data.out, block_of_box(regions_, task.k, task.block), regions_.bins());
    for (int64_t bin_y = task.bin_rows.begin; bin_y < task.bin_rows.end; bin_y += tile_rows_) {
      tile.bin_rows = {bin_y, std::min(bin_y + tile_rows_, task.bin_rows.end)};
      with_cell_shape<kUsualBlock>(task.block.pitch(),
                                   [&](auto shape) { find_maxima(shape, task, tile, prefetch); });
      store(task, tile, {0, regions_.bins_x}, data);
    }
  }

  void stream_box(const BoxTask& task, const BoxBins<float>& bins,
                  const RoiPoolProblem::Data& data) const {
    float* const first = lines_[task.slot];
    const StreamedLines lines{streamed_cells_, first, first + line_floats_,
                              reinterpret_cast<uint32_t*>(first + 2 * line_floats_)};
    for (int64_t left = 0; left < regions_.bins_x; left += kMostPerAxis) {
      const Range bin_columns{left, std::min(left + kMostPerAxis, regions_.bins_x)};
      BinTile tile = tile_of(task, bins, bin_columns);
      for (int64_t bin_y = task.bin_rows.begin; bin_y < task.bin_rows.end; ++bin_y) {
        tile.bin_rows = {bin_y, bin_y + 1};
        with_cell_shape<kUsualBlock>(task.block.pitch(), [&]<class Shape>(Shape) {
          stream_bins<Shape>(task.rows, tile, bins.x.cells(bin_columns), lines);
        });
        store(task, tile, bin_columns, data);
      }
    }
  }

  template <class Shape>
  void find_maxima(Shape /*shape*/, const BoxTask& task, const BinTile& tile,
                   BinPrefetch& prefetch) const {
    if (task.rows.has_nan()) {
      scan_bins<Shape, /*kNaN=*/true>(task.rows, tile, prefetch);
    } else if (problem_.has_indices) {
      scan_bins<Shape, /*kNaN=*/false>(task.rows, tile, prefetch);
    } else if constexpr (std::is_same_v<Shape, LoneChannel>) {
      reduce_rows_first(task.rows, tile, lines_[task.slot]);
    } else {
      scan_values<Shape>(task.rows, tile, prefetch);
    }
  }

  const RoiPoolProblem& problem_;
  const Regions& regions_;
  ForwardSweep sweep_;
  BoxBins<float>* boxes_;
  int64_t tile_rows_;
  PerSlot<Range> columns_;
  PerSlot<float> values_;
  PerSlot<int32_t> indices_;
  /// For stream_bins(), or else the one line of reduce_rows_first().
  int64_t streamed_cells_ = 0, line_floats_;
  PerSlot<float> lines_;
};

}  // namespace

template <>
KernelChoice<RoiPoolProblem> choose(const RoiPoolProblem& problem) {
  const Regions& regions = problem.regions;
  const bool indices_fit_lanes = regions.maps[0].height * regions.maps[0].width <= INT32_MAX;
  if (!widens_to_float32(regions.dtype) || (problem.has_indices && !indices_fit_lanes)) return {};
  return kernel_of<RoiPool, RoiPoolProblem>(regions.channels < kFewestChannelsForLanes
                                                ? POOLKIT_KERNEL_NAME("lone_channel")
                                                : POOLKIT_KERNEL_NAME("channel_lanes"));
}

POOLKIT_SIMD_END
