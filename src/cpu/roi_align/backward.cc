// The gradient of ROIAlign. A task owns a band of rows of one channel block, and walks the boxes
// that touch it in the queue's order, so no two threads add to one cell.
#include <algorithm>

#include "core/parallel.h"
#include "cpu/choose.h"
#include "cpu/roi/box_queue.h"
#include "cpu/roi/gradient_rows.h"
#include "cpu/roi/prefetch.h"
#include "cpu/roi_align/spread.h"
#include "geometry/roi_problem.h"

POOLKIT_SIMD_BEGIN
namespace {

class RoiAlignBackward {
 public:
  RoiAlignBackward(const RoiAlignBackwardProblem& problem, int slots, Arena& arena)
      : regions_(problem.regions),
        sampling_(problem.sampling),
        y_limits_(AxisLimits::of_y(regions_, sampling_)),
        x_limits_(AxisLimits::of_x(regions_, sampling_)),
        width_(width_for(regions_.channels, x_limits_.cells)),
        slots_(useful_slots(slots, saturating_mul(regions_.channels, most_work_per_channel()))),
        queue_(regions_, arena),
        ys_(y_limits_, slots_, arena),
        xs_(x_limits_, slots_, arena) {
    // The tables of a long axis take from the ring's share.
    const int64_t table_floats =
        TapTables::kBytesPerSample / 4 * (y_limits_.samples + x_limits_.samples);
    const int64_t budget =
        std::clamp(3 * kMapBudget / 2 - table_floats, kMapBudget / 8, kMapBudget);
    const int64_t row_floats = scratch_row_pitch(x_limits_.cells, width_);
    ring_floats_ = std::clamp<int64_t>(budget / row_floats, 1, y_limits_.cells) * row_floats;
    rings_ = arena.take_per_slot<float>(slots_, ring_floats_);
    touched_ = arena.take_per_slot<Range>(slots_, std::min(y_limits_.cells, kMostRingRows));
    tiles_ = arena.take_per_slot<float>(slots_, tile_capacity(regions_, width_));
    const int64_t most_columns = std::min(x_limits_.cells, 2 * x_limits_.samples);
    runs_ = arena.take_per_slot<Range>(slots_, most_columns);
    const int64_t spread_row = scratch_row_pitch(most_columns, width_);
    tile_rows_ =
        std::clamp<int64_t>(kMapBudget / 4 / spread_row, 1, bin_rows_per_tile(regions_, width_));
    spreads_ = arena.take_per_slot<float>(slots_, tile_rows_ * spread_row);
  }

  void run(const RoiAlignBackwardProblem::Data& data, const RunContext& context) {
    queue_.fill(data.boxes, [&](const Box<float>& box) {
      return footprint_of(regions_, {regions_, box, sampling_});
    });
    const int64_t maps = regions_.level_count * regions_.batch;
    const int64_t stripes = 4 * slots_;
    parallel_for(context.executor, slots_, maps * stripes, [&](int64_t task, int /*slot*/) {
      const int64_t map = task / stripes;
      if (!is_sparse(map)) return;
      block_of_map(regions_, map, {0, regions_.channels})
          .zero_rows(data.grad_maps[map / regions_.batch], nth_band(map, task % stripes, stripes));
    });

    const int64_t blocks = ceil_div(regions_.channels, width_);
    // Empirical: enough tasks to even out the slots. A box on two bands is partly done twice.
    constexpr int64_t kTasksPerSlot = 3;
    const int64_t bands =
        slots_ == 1 ? 1 : ceil_div(kTasksPerSlot * slots_, regions_.batch * blocks);
    parallel_for(context.executor, slots_, maps * bands * blocks, [&](int64_t task, int slot) {
      const int64_t map = task / blocks / bands;
      sweep(data, slot, map, nth_band(map, task / blocks % bands, bands),
            nth_block(task % blocks, width_, regions_.channels));
    });
  }

 private:
  static constexpr int64_t kMostRingRows = 1 << 12;

  // Empirical: a box is begun again in each band, so wide maps give up channels for rows.
  static int64_t width_for(int64_t channels, int64_t columns) {
    constexpr int64_t kWantedRows = 8;
    int64_t width = block_width_for(channels, kRoiAlignBlock);
    while (width > kLanes && kWantedRows * columns * width > kMapBudget)
      width = round_up(width / 2, kLanes);
    return width;
  }

  // A low map has fewer bands than `count`, and the rest are empty.
  Range nth_band(int64_t map, int64_t index, int64_t count) const {
    constexpr int64_t kLeastRows = 8;  // Empirical: thinner bands mostly repeat each other's work.
    const int64_t height = regions_.maps[map / regions_.batch].height;
    count = std::min(count, ceil_div(height, kLeastRows));
    return index < count ? nth_share(index, count, height) : Range{};
  }

  // Such a map is zeroed first, in long runs of memory, which a channel block does not have.
  // Empirical: beyond a quarter, writing the touched cells twice costs more than that saves.
  bool is_sparse(int64_t map) const {
    const FeatureMap& level = regions_.maps[map / regions_.batch];
    int64_t cells_left = level.height * level.width / 4;
    for (const QueuedBox& box : queue_.of_map(map)) {
      if ((cells_left -= box.footprint.area()) < 0) return false;
    }
    return true;
  }

  int64_t most_work_per_channel() const {
    const int64_t plane = y_limits_.cells * x_limits_.cells;
    return saturating_add(saturating_mul(regions_.batch, plane),
                          saturating_mul(regions_.box_count, 4 * regions_.bins() + plane));
  }

  void sweep(const RoiAlignBackwardProblem::Data& data, int slot, int64_t map, Range rows,
             ChannelBlock block) const {
    BoxRun boxes = queue_.of_map(map);
    const BlockOfTensor target = block_of_map(regions_, map, block);
    const int64_t room =
        std::min(ring_floats_ / scratch_row_pitch(target.width, block.pitch()), kMostRingRows);
    const int64_t needed = tallest(boxes);
    const bool is_zeroed = is_sparse(map);
    // If the ring cannot hold the tallest box, it holds a whole narrower band.
    const int64_t step = needed <= room ? rows.size() : room;
    if (block.count < block.pitch())
      std::fill_n(tiles_[slot], tile_capacity(regions_, width_), 0.0F);
    for (int64_t top = rows.begin; top < rows.end; top += step) {
      const Range band{top, std::min(top + step, rows.end)};
      GradientRows sums(data.grad_maps[map / regions_.batch], is_zeroed, target, band,
                        {rings_[slot], touched_[slot], std::min({needed, room, band.size()})});
      // The boxes come from the top down, so no band looks at all of them.
      while (!boxes.empty() && boxes.front().footprint.rows.end <= top) boxes = boxes.subspan(1);
      for (const QueuedBox& box : boxes) {
        if (box.footprint.rows.begin >= band.end) break;
        const Range touched = intersection(box.footprint.rows, band);
        if (touched.empty()) continue;
        sums.open(touched, box.footprint.columns);
        const int64_t next = next_in(boxes, box).k;
        spread_box(data, slot, box, touched, block, sums,
                   {data.grad_output, block_of_box(regions_, next, block), regions_.bins()});
      }
      sums.finish();
    }
  }

  void spread_box(const RoiAlignBackwardProblem::Data& data, int slot, const QueuedBox& box,
                  Range touched, ChannelBlock block, const GradientRows& sums,
                  BinPrefetch next_gradient) const {
    const BoxSamples<float> samples(regions_, box.box, sampling_);
    const SampleTable ys = ys_.samples(slot, samples.y);
    const Taps x_taps =
        xs_.fill(slot, samples.x, xs_.samples(slot, samples.x), {0, regions_.bins_x});
    const int64_t pitch = block.pitch();
    const int64_t columns = std::min(box.footprint.columns.size(), std::ssize(x_taps));
    Spread spread{runs_[slot], 0, spreads_[slot], scratch_row_pitch(columns, pitch)};
    float* const tile = tiles_[slot];

    const Range bins = bins_touching(ys, touched);
    // A lone channel's gradient is contiguous, and long or else cheap.
    const int64_t bins_per_row =
        pitch == 1 ? 0 : ceil_div(regions_.bins(), box.footprint.rows.size());
    for (int64_t bin_y = bins.begin; bin_y < bins.end; bin_y += tile_rows_) {
      const Range bin_rows{bin_y, std::min(bin_y + tile_rows_, bins.end)};
      block_of_box(regions_, box.k, block).load_rows(data.grad_output, bin_rows, tile, pitch);
      with_cell_shape<kRoiAlignBlock>(pitch, [&]<class Shape>(Shape) {
        spread_to_columns<Shape>(x_taps, tile, bin_rows.size(), regions_.bins_x, spread);
      });
      for (Taps y_taps = ys_.fill(slot, samples.y, ys, bin_rows); !y_taps.empty();) {
        const Taps of_row = take_cell(y_taps);
        const int64_t row = of_row.front().cell;
        next_gradient.next_bins(bins_per_row);
        if (touched.contains(row)) spread_to_row(of_row, spread, bin_y, pitch, sums[row]);
      }
    }
  }

  static Range bins_touching(const SampleTable& ys, Range rows) {
    const auto misses = [&](int64_t bin) {
      return std::none_of(ys[bin].begin(), ys[bin].end(), [&](const Sample<float>& y) {
        return rows.contains(y.low) || rows.contains(y.high);
      });
    };
    Range bins{0, ys.bins};
    while (!bins.empty() && misses(bins.begin)) ++bins.begin;
    while (!bins.empty() && misses(bins.end - 1)) --bins.end;
    return bins;
  }

  const Regions& regions_;
  Sampling sampling_;
  AxisLimits y_limits_, x_limits_;
  int64_t width_;
  int slots_;
  BoxQueue queue_;
  TapTables ys_, xs_;
  int64_t ring_floats_;
  int64_t tile_rows_;
  PerSlot<float> rings_, tiles_, spreads_;
  PerSlot<Range> touched_, runs_;
};

}  // namespace

template <>
KernelChoice<RoiAlignBackwardProblem> choose(const RoiAlignBackwardProblem& problem) {
  if (!widens_to_float32(problem.regions.dtype)) return {};
  return kernel_of<RoiAlignBackward, RoiAlignBackwardProblem>(POOLKIT_KERNEL_NAME("two_pass"));
}

POOLKIT_SIMD_END
