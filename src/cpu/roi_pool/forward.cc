// ROIPooling on the forward sweep. Packing looks for NaN, so the usual box needs only plain maxima.
#include <algorithm>

#include "cpu/choose.h"
#include "cpu/roi/forward_sweep.h"
#include "cpu/roi_pool/bin_maximum.h"
#include "geometry/roi_problem.h"

POOLKIT_SIMD_BEGIN
namespace {

class RoiPool {
 public:
  RoiPool(const RoiPoolProblem& problem, int slots, Arena& arena)
      : problem_(problem),
        regions_(problem.regions),
        sweep_(regions_, kUsualBlock, slots, arena),
        tile_rows_(bin_rows_per_tile(regions_, sweep_.width())),
        columns_(arena.take_per_slot<Range>(sweep_.slots(), regions_.bins_x)),
        values_(
            arena.take_per_slot<float>(sweep_.slots(), tile_capacity(regions_, sweep_.width()))),
        indices_(
            arena.take_per_slot<int32_t>(sweep_.slots(), tile_capacity(regions_, sweep_.width()))),
        lines_(arena.take_per_slot<float>(sweep_.slots(), regions_.maps[0].width + kLanes)) {}

  void run(const RoiPoolProblem::Data& data, const RunContext& context) {
    sweep_.run(
        &data.x, data.boxes, context.executor, /*find_nan=*/true,
        [&](const Box<float>& box) {
          const BoxBins bins(regions_, box);
          return BoxCells{bins.y.cells({0, regions_.bins_y}), bins.x.cells({0, regions_.bins_x})};
        },
        [&](const BoxTask& task) { pool_box(task, data); });
  }

 private:
  void pool_box(const BoxTask& task, const RoiPoolProblem::Data& data) const {
    const BoxBins bins(regions_, task.box);
    const std::span columns(columns_[task.slot], static_cast<size_t>(regions_.bins_x));
    BinTile tile{bins.y, {}, columns, 0, values_[task.slot], indices_[task.slot]};
    for (int64_t bin = 0; bin < regions_.bins_x; ++bin) {
      columns[bin] = bins.x.cells(bin);
      tile.widest = std::max(tile.widest, columns[bin].size());
    }
    const Range box_rows = intersection(task.footprint.rows, bins.y.cells(task.bin_rows));
    for (int64_t row = box_rows.begin; row < box_rows.end; ++row) task.rows.require(row);

    const int64_t pitch = task.block.pitch();
    const BlockOfTensor result = block_of_box(regions_, task.k, task.block);
    const BlockOfTensor indices{problem_.index_dtype, problem_.indices, regions_.bins_y,
                                regions_.bins_x,      task.k,           task.block};
    BinPrefetch prefetch(data.out, result, regions_.bins());
    for (int64_t bin_y = task.bin_rows.begin; bin_y < task.bin_rows.end; bin_y += tile_rows_) {
      tile.bin_rows = {bin_y, std::min(bin_y + tile_rows_, task.bin_rows.end)};
      with_cell_shape<kUsualBlock>(pitch,
                                   [&](auto shape) { find_maxima(shape, task, tile, prefetch); });
      result.for_each_matrix(tile.bin_rows, [&](const StridedMatrix& matrix, int64_t cell) {
        store_matrix_exactly(tile.values + cell * pitch, pitch, data.out, matrix);
      });
      if (!problem_.has_indices) continue;
      indices.for_each_matrix(tile.bin_rows, [&](const StridedMatrix& matrix, int64_t cell) {
        store_index_matrix(tile.indices + cell * pitch, pitch, data.indices, matrix);
      });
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
      reduce_rows_first(task.rows, tile, task.footprint.columns, lines_[task.slot]);
    } else {
      scan_values<Shape>(task.rows, tile, prefetch);
    }
  }

  const RoiPoolProblem& problem_;
  const Regions& regions_;
  ForwardSweep sweep_;
  int64_t tile_rows_;
  PerSlot<Range> columns_;
  PerSlot<float> values_;
  PerSlot<int32_t> indices_;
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
