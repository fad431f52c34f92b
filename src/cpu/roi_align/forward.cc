// ROIAlign on the forward sweep: two sample tables per box, then its bins a tile at a time.
#include <algorithm>

#include "cpu/choose.h"
#include "cpu/roi/forward_sweep.h"
#include "cpu/roi_align/bin_lanes.h"
#include "cpu/roi_align/channel_lanes.h"
#include "cpu/roi_align/listed/box_by_box.h"
#include "cpu/roi_align/sampled_rows.h"
#include "geometry/roi_problem.h"

POOLKIT_SIMD_BEGIN
namespace {

// Empirical: what streaming a sample that lies apart from the others costs, in packed cells.
constexpr int64_t kCellsPerLoneSample = 32;
constexpr int64_t kStreamedRowFloats = 1 << 15;

class RoiAlign {
 public:
  RoiAlign(const RoiAlignProblem& problem, int slots, Arena& arena)
      : problem_(problem),
        regions_(problem.regions),
        y_limits_(AxisLimits::of_y(regions_, problem.sampling)),
        x_limits_(AxisLimits::of_x(regions_, problem.sampling)),
        sweep_(regions_, kRoiAlignBlock,
               problem.sampling.ratio > 0
                   ? kCellsPerLoneSample * y_limits_.samples * x_limits_.samples
                   : kTooLarge,
               slots, arena),
        boxes_(arena.take<BoxSamples<float>>(regions_.box_count)),
        ys_(y_limits_.at_most(kMostPerAxis), sweep_.slots(), arena),
        xs_(x_limits_.at_most(kMostPerAxis), sweep_.slots(), arena),
        tile_rows_(bin_rows_per_tile(regions_, sweep_.width())) {
    const int count = sweep_.slots();
    const AxisLimits held = x_limits_.at_most(kMostPerAxis);
    row_samples_ = arena.take_per_slot<RowSample>(count, y_limits_.at_most(kMostPerAxis).samples);
    tiles_ = arena.take_per_slot<float>(count, sweep_.tile_floats());
    lane_steps_ =
        arena.take_per_slot<LaneSamples>(count, LaneTable::most_steps(held, problem.sampling));
    lane_starts_ = arena.take_per_slot<int32_t>(count, held.bins + 1);
    if (sweep_.holds_any_box() && std::max(y_limits_.samples, x_limits_.samples) <= kMostPerAxis)
      return;
    streamed_cells_ = std::min(kStreamedRowFloats / sweep_.width(),
                               SampledRows::kCellsPerSample * (held.samples + held.cells));
    streamed_samples_ = std::min(held.samples, streamed_cells_ / SampledRows::kCellsPerSample);
    streamed_rows_ =
        arena.take_per_slot<float>(count, 2 * scratch_row_pitch(streamed_cells_, sweep_.width()));
    runs_ = arena.take_per_slot<SampledRows::Run>(count, streamed_samples_);
  }

  void run(const RoiAlignProblem::Data& data, const RunContext& context) {
    using enum RoiAlignMode;
    const auto pool = problem_.mode == kAverage ? &RoiAlign::pool_box<kAverage>
                      : problem_.mode == kMax   ? &RoiAlign::pool_box<kMax>
                                                : &RoiAlign::pool_box<kMaxCorner>;
    sweep_.run(
        problem_, data.maps, data.boxes, context.executor, /*find_nan=*/false,
        [&](int64_t k, const Box<float>& box) {
          return footprint_of(regions_, boxes_[k] = {regions_, box, problem_.sampling});
        },
        [&](const BoxTask& task) { (this->*pool)(task, data.out); });
  }

 private:
  // The samples along x, as either kind of lanes takes them.
  struct Columns {
    SampleTable samples;
    LaneTable lanes;
    int64_t cell_pitch;
  };

  static bool fits_table(const AxisLimits& limits, const SampleAxis<float>& axis) {
    return std::min(limits.samples, limits.bins * std::max<int64_t>(axis.grid(), 1)) <=
           kMostPerAxis;
  }

  Columns columns_of(const BoxTask& task, const SampleTable& xs, int64_t width,
                     int64_t cell_pitch) const {
    const LaneTable lanes{lane_steps_[task.slot], lane_starts_[task.slot], xs.bins};
    if (task.block.pitch() == 1) lanes.fill(xs, width);
    return {xs, lanes, cell_pitch};
  }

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
  void fill_tile(const BoxTask& task, const PerBin<RowSample>& ys, const Columns& xs,
                 const BinValue<kMode>& value, Range bin_rows, BinPrefetch& prefetch) const {
    float* const tile = tiles_[task.slot];
    with_cell_shape<kRoiAlignBlock>(task.block.pitch(), [&]<class Shape>(Shape) {
      if constexpr (std::is_same_v<Shape, LoneChannel>) {
        align_bin_lanes(ys, xs.lanes, value, bin_rows, tile);
      } else {
        align_channel_lanes<Shape>(ys, xs.samples, xs.cell_pitch, value, bin_rows, prefetch, tile);
      }
    });
  }

  template <RoiAlignMode kMode>
  void pool_box(const BoxTask& task, void* out) const {
    const BoxSamples<float> samples = boxes_[task.k];
    if (!task.rows.holds(task.footprint) || !fits_table(y_limits_, samples.y) ||
        !fits_table(x_limits_, samples.x)) {
      return stream_box<kMode>(task, samples, out);
    }
    // A box that misses the map has no rows, so it must have no samples on either axis.
    const bool misses = task.footprint.rows.empty();
    const PerBin<RowSample> ys =
        look_up_rows(task, ys_.fill(task.slot, misses ? SampleAxis<float>{} : samples.y));
    const Columns xs =
        columns_of(task, xs_.fill(task.slot, samples.x), task.rows.width(), task.rows.cell_pitch());
    const BinValue<kMode> value(samples);
    const BlockOfTensor result = block_of_box(regions_, task.k, task.block);
    BinPrefetch prefetch(out, result, regions_.bins());
    for (int64_t bin_y = task.bin_rows.begin; bin_y < task.bin_rows.end; bin_y += tile_rows_) {
      const Range bin_rows{bin_y, std::min(bin_y + tile_rows_, task.bin_rows.end)};
      fill_tile(task, ys, xs, value, bin_rows, prefetch);
      result.store_rows(tiles_[task.slot], task.block.pitch(), out, bin_rows);
    }
  }

  // Takes as many columns of bins at a time as a table holds. A bin that is wider still comes in
  // parts, for each of its rows in turn, which keeps the order of its sum.
  template <RoiAlignMode kMode>
  void stream_box(const BoxTask& task, const BoxSamples<float>& samples, void* out) const {
    const int64_t pitch = task.block.pitch();
    const int64_t grid = samples.x.grid();
    const int64_t group = std::max<int64_t>(streamed_samples_ / std::max<int64_t>(grid, 1), 1);
    const BlockOfTensor result = block_of_box(regions_, task.k, task.block);
    SampledRows rows(task.rows, streamed_cells_, streamed_rows_[task.slot], runs_[task.slot]);
    for (int64_t left = 0; left < regions_.bins_x; left += group) {
      const Range bins{left, std::min(left + group, regions_.bins_x)};
      const Range wanted = group == 1 ? samples.x.on_map(left) : Range{0, grid};
      const int64_t parts = std::max<int64_t>(ceil_div(wanted.size(), streamed_samples_), 1);
      const auto part = [&](int64_t i) {
        const int64_t first = wanted.begin + i * streamed_samples_;
        return intersection({first, first + streamed_samples_}, wanted);
      };
      const auto choose_part = [&](int64_t i) {
        const SampleTable table = xs_.fill(task.slot, samples.x, bins, part(i));
        rows.choose({xs_.items(task.slot), table.all().size()});
        return columns_of(task, table, rows.width(), pitch);
      };
      Columns xs = choose_part(0);
      for (int64_t bin_y = task.bin_rows.begin; bin_y < task.bin_rows.end; ++bin_y) {
        const Range ys = samples.y.on_map(bin_y);
        const bool is_whole = ys.size() == samples.y.grid() && wanted.size() == grid;
        const int64_t steps = ys.size() * parts;
        for (int64_t step = 0; step < std::max<int64_t>(steps, 1); ++step) {
          if (parts > 1) xs = choose_part(step % parts);
          const RowSample y = steps > 0
                                  ? rows.look_up(samples.y.sample(bin_y, ys.begin + step / parts))
                                  : RowSample{};
          const int32_t starts[] = {0, steps > 0 ? 1 : 0};
          const BinValue<kMode> value(samples,
                                      {.resumes = step > 0,
                                       .finishes = step + 1 >= steps,
                                       .whole = is_whole ? part(step % parts).size() : kTooLarge});
          BinPrefetch prefetch(out, result, 0);
          fill_tile(task, {&y, starts, 1}, xs, value, {0, 1}, prefetch);
        }
        store_matrix(tiles_[task.slot], pitch, out, result.cells(bin_y, bins));
      }
    }
  }

  const RoiAlignProblem& problem_;
  const Regions& regions_;
  AxisLimits y_limits_, x_limits_;
  ForwardSweep sweep_;
  BoxSamples<float>* boxes_;
  SampleTables ys_, xs_;
  int64_t tile_rows_;
  int64_t streamed_cells_ = 0, streamed_samples_ = 0;
  PerSlot<RowSample> row_samples_;
  PerSlot<float> tiles_, streamed_rows_;
  PerSlot<LaneSamples> lane_steps_;
  PerSlot<int32_t> lane_starts_;
  PerSlot<SampledRows::Run> runs_;
};

// Empirical: a few samples of whole pixels cost less than taking the channels apart.
bool crops_pixels(const RoiAlignProblem& problem) {
  const Regions& regions = problem.regions;
  return problem.mode == RoiAlignMode::kAverage && problem.sampling.ratio > 0 &&
         regions.channels > 1 && regions.channels <= FewChannels::kPitch &&
         regions.maps[0].strides.c == 1;
}

bool has_few_channels(const RoiAlignProblem& problem) {
  return problem.regions.channels < kFewestChannelsForLanes;
}

}  // namespace

template <>
KernelChoice<RoiAlignProblem> choose(const RoiAlignProblem& problem) {
  if (problem.regions.dtype == DType::kFloat64) return {};
  using Problem = RoiAlignProblem;
  return first_to_accept(
      problem,
      {kernel_of<BoxByBox<Problem, 2>, Problem>(POOLKIT_KERNEL_NAME("box_by_box"), crops_pixels),
       kernel_of<RoiAlign, Problem>(POOLKIT_KERNEL_NAME("bin_lanes"), has_few_channels),
       kernel_of<RoiAlign, Problem>(POOLKIT_KERNEL_NAME("channel_lanes"))});
}

POOLKIT_SIMD_END
