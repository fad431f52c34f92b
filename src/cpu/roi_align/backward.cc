// The gradient of ROIAlign. A task owns a band of rows of one channel block, and walks the boxes
// that touch it in the queue's order, so no two threads add to one cell.
//
// Bilinear weights are products, so a box is spread in two passes: from bins to columns, then from
// bin rows to rows. A cell's sum is the same however the work is cut into bands, blocks and tiles,
// and on every target, but it is not in the reference's order.
#include <algorithm>

#include "core/parallel.h"
#include "cpu/choosers.h"
#include "cpu/roi/gradient_rows.h"
#include "cpu/roi_align/tap_table.h"

POOLKIT_SIMD_BEGIN
namespace {

// Adds weight * source(tap) for each tap to a cell's worth of floats, or to zero if kOverwrite.
template <class Shape, bool kOverwrite, class Source>
HWY_INLINE void add_taps(Taps taps, const Source& source, float* target) {
  const typename Shape::Tag d;
  typename Shape::Vec sums[Shape::kVectors];
  for (int v = 0; v < Shape::kVectors; ++v) {
    sums[v] = kOverwrite ? hn::Zero(d) : hn::LoadU(d, target + v * Shape::kStep);
  }
  for (const Tap& tap : taps) {
    const auto weight = hn::Set(d, tap.weight);
    const float* const from = source(tap);
    for (int v = 0; v < Shape::kVectors; ++v) {
      sums[v] = hn::Add(sums[v], hn::Mul(weight, hn::LoadU(d, from + v * Shape::kStep)));
    }
  }
  for (int v = 0; v < Shape::kVectors; ++v) hn::StoreU(sums[v], d, target + v * Shape::kStep);
}

// The columns that a box touches, as runs of neighbours, and each bin row's share of each.
struct Spread {
  Range* runs;
  int64_t run_count;
  float* values;
  int64_t row_pitch;
};

template <class Shape>
HWY_NOINLINE void spread_to_columns(Taps taps, const float* tile, int64_t tile_rows, int64_t bins_x,
                                    Spread& spread) {
  spread.run_count = 0;
  const int64_t row_pitch = spread.row_pitch;
  for (float* column = spread.values; !taps.empty(); column += Shape::kPitch) {
    const Taps of_cell = take_cell(taps);
    const int64_t cell = of_cell.front().cell;
    if (spread.run_count == 0 || spread.runs[spread.run_count - 1].end != cell) {
      spread.runs[spread.run_count++].begin = cell;
    }
    spread.runs[spread.run_count - 1].end = cell + 1;
    for (int64_t row = 0; row < tile_rows; ++row) {
      const auto bin = [&](const Tap& tap) {
        return tile + (row * bins_x + tap.bin) * Shape::kPitch;
      };
      add_taps<Shape, true>(of_cell, bin, column + row * row_pitch);
    }
  }
}

// Neighbouring cells are contiguous, so this pass fills its vectors whatever the channel count.
HWY_NOINLINE void spread_to_row(Taps taps, const Spread spread, int64_t first_bin_row,
                                int64_t pitch, float* row) {
  int64_t from = -first_bin_row * spread.row_pitch;
  const auto share = [&](const Tap& tap) {
    return spread.values + (from + tap.bin * spread.row_pitch);
  };
  for (const Range run : std::span(spread.runs, spread.runs + spread.run_count)) {
    int64_t at = run.begin * pitch;
    const auto add_while_whole = [&]<class Shape>(Shape) HWY_ATTR {
      for (; at + Shape::kPitch <= run.end * pitch; at += Shape::kPitch, from += Shape::kPitch) {
        add_taps<Shape, false>(taps, share, row + at);
      }
    };
    add_while_whole(CellShape<Floats, 4>());
    add_while_whole(CellShape<Floats, 1>());
    add_while_whole(LoneChannel());
  }
}

class RoiAlignBackward {
 public:
  RoiAlignBackward(const RoiAlignBackwardProblem& problem, int slots, Arena& arena)
      : regions_(problem.regions),
        sampling_(problem.sampling),
        y_limits_(AxisLimits::of_y(regions_, sampling_)),
        x_limits_(AxisLimits::of_x(regions_, sampling_)),
        width_(block_width_for(regions_.channels)),
        slots_(useful_slots(slots, saturating_mul(regions_.channels, most_work_per_channel()))),
        queue_(regions_, arena),
        ys_(y_limits_, slots_, arena),
        xs_(x_limits_, slots_, arena) {
    const int64_t row_floats = scratch_row_pitch(x_limits_.cells, width_);
    ring_floats_ = std::clamp<int64_t>(kMapBudget / row_floats, 1, y_limits_.cells) * row_floats;
    rings_ = arena.take_per_slot<float>(slots_, ring_floats_);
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
    const int64_t blocks = ceil_div(regions_.channels, width_);
    const int64_t maps = regions_.level_count * regions_.batch;
    // Empirical: enough tasks to even out the slots. A box on two bands is partly done twice.
    constexpr int64_t kTasksPerSlot = 3;
    const int64_t bands =
        slots_ == 1 ? 1 : ceil_div(kTasksPerSlot * slots_, regions_.batch * blocks);
    parallel_for(context.executor, slots_, maps * bands * blocks, [&](int64_t task, int slot) {
      const int64_t map = task / blocks / bands;
      const int64_t band = task / blocks % bands;
      const int64_t height = regions_.maps[map / regions_.batch].height;
      sweep(data, slot, map, {band * height / bands, (band + 1) * height / bands},
            nth_block(task % blocks, width_, regions_.channels));
    });
  }

 private:
  int64_t most_work_per_channel() const {
    const int64_t plane = y_limits_.cells * x_limits_.cells;
    return saturating_add(saturating_mul(regions_.batch, plane),
                          saturating_mul(regions_.box_count, 4 * regions_.bins() + plane));
  }

  void sweep(const RoiAlignBackwardProblem::Data& data, int slot, int64_t map, Range rows,
             ChannelBlock block) const {
    const BoxRun boxes = queue_.of_map(map);
    const BlockOfTensor target = block_of_map(regions_, map, block);
    const int64_t room = ring_floats_ / scratch_row_pitch(target.width, block.pitch());
    const int64_t needed = tallest(boxes);
    // If the ring cannot hold the tallest box, it holds a whole narrower band.
    const int64_t step = needed <= room ? rows.size() : room;
    if (block.count < block.pitch())
      std::fill_n(tiles_[slot], tile_capacity(regions_, width_), 0.0F);
    for (int64_t top = rows.begin; top < rows.end; top += step) {
      const Range band{top, std::min(top + step, rows.end)};
      GradientRows sums(data.grad_maps[map / regions_.batch], target, band, rings_[slot],
                        std::min({needed, room, band.size()}));
      for (const QueuedBox& box : boxes) {
        const Range touched = intersection(box.footprint.rows, band);
        if (touched.empty()) continue;
        sums.open(touched);
        spread_box(data, slot, box, touched, block, sums);
      }
      sums.finish();
    }
  }

  void spread_box(const RoiAlignBackwardProblem::Data& data, int slot, const QueuedBox& box,
                  Range touched, ChannelBlock block, const GradientRows& sums) const {
    const BoxSamples<float> samples(regions_, regions_.box<float>(data.boxes, box.k), sampling_);
    const SampleTable ys = ys_.samples(slot, samples.y);
    const Taps x_taps =
        xs_.fill(slot, xs_.samples(slot, samples.x), {0, regions_.bins_x}, samples.x.grid());
    const int64_t pitch = block.pitch();
    const int64_t columns = std::min(box.footprint.columns.size(), std::ssize(x_taps));
    Spread spread{runs_[slot], 0, spreads_[slot], scratch_row_pitch(columns, pitch)};
    float* const tile = tiles_[slot];

    const Range bins = bins_touching(ys, touched);
    for (int64_t bin_y = bins.begin; bin_y < bins.end; bin_y += tile_rows_) {
      const Range bin_rows{bin_y, std::min(bin_y + tile_rows_, bins.end)};
      block_of_box(regions_, box.k, block).load_rows(data.grad_output, bin_rows, tile, pitch);
      with_cell_shape(pitch, [&]<class Shape>(Shape) {
        spread_to_columns<Shape>(x_taps, tile, bin_rows.size(), regions_.bins_x, spread);
      });
      for (Taps y_taps = ys_.fill(slot, ys, bin_rows, samples.y.grid()); !y_taps.empty();) {
        const Taps of_row = take_cell(y_taps);
        const int64_t row = of_row.front().cell;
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
    Range bins{0, ys.bins()};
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
  PerSlot<Range> runs_;
};

}  // namespace

KernelChoice<RoiAlignBackwardProblem> choose(const RoiAlignBackwardProblem& problem) {
  if (!widens_to_float32(problem.regions.dtype)) return {};
  return kernel_of<RoiAlignBackward, RoiAlignBackwardProblem>(POOLKIT_KERNEL_NAME("two_pass"));
}

POOLKIT_SIMD_END
