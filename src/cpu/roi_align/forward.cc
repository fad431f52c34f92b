// ROIAlign on the forward sweep: two sample tables per box, then its bins a tile at a time.
#include <algorithm>

#include "cpu/choose.h"
#include "cpu/roi/forward_sweep.h"
#include "cpu/roi_align/bin_lanes.h"
#include "cpu/roi_align/channel_lanes.h"
#include "geometry/roi_problem.h"

POOLKIT_SIMD_BEGIN
namespace {

class RoiAlign {
 public:
  RoiAlign(const RoiAlignProblem& problem, int slots, Arena& arena)
      : problem_(problem),
        regions_(problem.regions),
        sweep_(regions_, kRoiAlignBlock, slots, arena),
        ys_(AxisLimits::of_y(regions_, problem.sampling), sweep_.slots(), arena),
        xs_(AxisLimits::of_x(regions_, problem.sampling), sweep_.slots(), arena),
        row_samples_(arena.take_per_slot<RowSample>(
            sweep_.slots(), AxisLimits::of_y(regions_, problem.sampling).samples)),
        tile_rows_(bin_rows_per_tile(regions_, sweep_.width())),
        tiles_(arena.take_per_slot<float>(sweep_.slots(), tile_capacity(regions_, sweep_.width()))),
        lane_steps_(arena.take_per_slot<LaneSamples>(
            sweep_.slots(),
            LaneTable::most_steps(AxisLimits::of_x(regions_, problem.sampling), problem.sampling))),
        lane_starts_(arena.take_per_slot<int32_t>(sweep_.slots(), regions_.bins_x + 1)) {}

  void run(const RoiAlignProblem::Data& data, const RunContext& context) {
    using enum RoiAlignMode;
    const auto pool = problem_.mode == kAverage ? &RoiAlign::pool_box<kAverage>
                      : problem_.mode == kMax   ? &RoiAlign::pool_box<kMax>
                                                : &RoiAlign::pool_box<kMaxCorner>;
    sweep_.run(
        data.maps, data.boxes, context.executor, /*find_nan=*/false,
        [&](const Box<float>& box) {
          return footprint_of(regions_, {regions_, box, problem_.sampling});
        },
        [&](const BoxTask& task) { (this->*pool)(task, data.out); });
  }

 private:
  PerBin<RowSample> look_up_rows(const BoxTask& task, const SampleTable& ys) const {
    for (int32_t i = ys.starts[task.bin_rows.begin]; i < ys.starts[task.bin_rows.end]; ++i) {
      const Sample<float>& y = ys.items[i];
      task.rows.require(y.low);
      task.rows.require(y.high);
      row_samples_[task.slot][i] = {task.rows[y.low], task.rows[y.high], y.low_weight,
                                    y.high_weight};
    }
    return {row_samples_[task.slot], ys.starts, ys.bins};
  }

  template <RoiAlignMode kMode>
  void pool_box(const BoxTask& task, void* out) const {
    const BoxSamples<float> samples(regions_, task.box, problem_.sampling);
    // A box that misses the map has no rows, so it must have no samples on either axis.
    const bool misses = task.footprint.rows.empty();
    const PerBin<RowSample> ys =
        look_up_rows(task, ys_.fill(task.slot, misses ? SampleAxis<float>{} : samples.y));
    const SampleTable xs = xs_.fill(task.slot, samples.x);
    const int64_t pitch = task.block.pitch();
    const LaneTable lanes{lane_steps_[task.slot], lane_starts_[task.slot], regions_.bins_x};
    if (pitch == 1) lanes.fill(xs, task.rows.width());

    const BinValue<kMode> value(samples);
    const BlockOfTensor result = block_of_box(regions_, task.k, task.block);
    BinPrefetch prefetch(out, result, regions_.bins());
    float* const tile = tiles_[task.slot];
    for (int64_t bin_y = task.bin_rows.begin; bin_y < task.bin_rows.end; bin_y += tile_rows_) {
      const Range bin_rows{bin_y, std::min(bin_y + tile_rows_, task.bin_rows.end)};
      with_cell_shape<kRoiAlignBlock>(pitch, [&]<class Shape>(Shape) {
        if constexpr (std::is_same_v<Shape, LoneChannel>) {
          align_bin_lanes(ys, lanes, value, bin_rows, tile);
        } else {
          align_channel_lanes<Shape>(ys, xs, task.rows.cell_pitch(), value, bin_rows, prefetch,
                                     tile);
        }
      });
      result.store_rows(tile, pitch, out, bin_rows);
    }
  }

  const RoiAlignProblem& problem_;
  const Regions& regions_;
  ForwardSweep sweep_;
  SampleTables ys_, xs_;
  PerSlot<RowSample> row_samples_;
  int64_t tile_rows_;
  PerSlot<float> tiles_;
  PerSlot<LaneSamples> lane_steps_;
  PerSlot<int32_t> lane_starts_;
};

}  // namespace

template <>
KernelChoice<RoiAlignProblem> choose(const RoiAlignProblem& problem) {
  if (!widens_to_float32(problem.regions.dtype)) return {};
  return kernel_of<RoiAlign, RoiAlignProblem>(problem.regions.channels < kFewestChannelsForLanes
                                                  ? POOLKIT_KERNEL_NAME("bin_lanes")
                                                  : POOLKIT_KERNEL_NAME("channel_lanes"));
}

POOLKIT_SIMD_END
