// The gradient of upright ROIAlign, on the backward sweep. For each slice of a volume, a box's bins
// are first weighed into one slice of bins, which is then spread as on a map.
#pragma once

#include <algorithm>
#include <cmath>

#include "cpu/choose.h"
#include "cpu/roi/backward_sweep.h"
#include "cpu/roi/prefetch.h"
#include "cpu/roi_align/spread.h"
#include "geometry/roi_problem.h"

POOLKIT_SIMD_BEGIN

/// Calls visit(bin, weight) for the bins of an axis that touch one cell.
template <class Visit>
void for_each_tap(const SampleAxis<float>& axis, int64_t bins, int64_t cell, const Visit& visit) {
  const auto at = static_cast<float>(cell);
  const Interval<float> near{std::max(at - 1, -1.0F), at + 1};
  // Rounding moves a position by a few cells at most.
  const float slack =
      2 * std::abs(axis.bin_size()) + std::abs(axis.start()) * 0x1p-20F + at * 0x1p-20F;
  const Range close = Interval<float>{near.least - slack, near.most + slack}.run_of(
      {0, bins}, [&](int64_t bin) { return axis.position(bin, 0); });
  for (int64_t bin = close.begin; bin < close.end; ++bin) {
    const Range samples = axis.samples_in(near, bin);
    bool touches = false;
    float weight = 0;
    for (int64_t i = samples.begin; i < samples.end; ++i) {
      const Sample<float> z = axis.sample(bin, i);
      touches |= z.low == cell || z.high == cell;
      weight += z.low == cell ? z.low_weight : z.high == cell ? z.high_weight : 0;
    }
    if (touches) visit(bin, weight / static_cast<float>(axis.grid()));
  }
}

template <class Problem>
class TwoPass {
 public:
  TwoPass(const Problem& problem, int slots, Arena& arena)
      : problem_(problem),
        regions_(problem.regions),
        y_limits_(AxisLimits::of_y(regions_, problem.sampling)),
        x_limits_(AxisLimits::of_x(regions_, problem.sampling)),
        sweep_(regions_, TapTables::kBytesPerSample / 4 * (y_limits_.samples + x_limits_.samples),
               slots, arena),
        boxes_(arena.take<Samples>(regions_.box_count)),
        ys_(y_limits_, sweep_.slots(), arena),
        xs_(x_limits_, sweep_.slots(), arena),
        tile_floats_(round_up(tile_capacity(regions_, sweep_.width()), kLanes)) {
    const int count = sweep_.slots();
    tiles_ = arena.take_per_slot<float>(count, (kIsVolume ? 2 : 1) * tile_floats_);
    const int64_t most_columns = std::min(x_limits_.cells, 2 * x_limits_.samples);
    runs_ = arena.take_per_slot<Range>(count, most_columns);
    const int64_t spread_row = scratch_row_pitch(most_columns, sweep_.width());
    tile_rows_ = std::clamp<int64_t>(kMapBudget / 4 / spread_row, 1,
                                     bin_rows_per_tile(regions_, sweep_.width()));
    spreads_ = arena.take_per_slot<float>(count, tile_rows_ * spread_row);
  }

  void run(const RoiAlignBackwardData& data, const RunContext& context) {
    sweep_.run(
        problem_, data.boxes, data.grad_maps, context.executor,
        [&](int64_t k, const auto& box) {
          const Samples& samples = boxes_[k] = {regions_, box, problem_.sampling};
          BoxCells cells = footprint_of(regions_, samples);
          if constexpr (kIsVolume) cells.slices = samples.z.cells({0, regions_.bins_z});
          return cells;
        },
        [&](const SpreadTask& task) { spread_box(data.grad_output, task); });
  }

 private:
  using Samples = typename Problem::template Samples<float>;
  static constexpr bool kIsVolume = std::is_base_of_v<VolumeRegions, Problem>;

  // False if the box gives the slice nothing.
  bool load_tile(const void* grad_output, const SpreadTask& task, Range bin_rows) const {
    float* const tile = tiles_[task.slot];
    BlockOfTensor source = block_of_box(regions_, task.box.k, task.block);
    if constexpr (kIsVolume) {
      const Floats d;
      float* const bins = tile + tile_floats_;
      const int64_t floats = bin_rows.size() * regions_.bins_x * task.block.pitch();
      bool is_begun = false;
      for_each_tap(boxes_[task.box.k].z, regions_.bins_z, task.slice,
                   [&](int64_t bin, float weight) HWY_ATTR {
                     source.slice = bin;
                     source.load(grad_output, bin_rows, {0, regions_.bins_x}, bins);
                     for (int64_t i = 0; i < floats; i += kLanes) {
                       const FloatVec term = hn::Mul(hn::Set(d, weight), hn::Load(d, bins + i));
                       hn::Store(is_begun ? hn::Add(hn::Load(d, tile + i), term) : term, d,
                                 tile + i);
                     }
                     is_begun = true;
                   });
      return is_begun;
    }
    source.load(grad_output, bin_rows, {0, regions_.bins_x}, tile);
    return true;
  }

  void spread_box(const void* grad_output, const SpreadTask& task) const {
    const int slot = task.slot;
    const Samples& samples = boxes_[task.box.k];
    const SampleTable ys = ys_.samples(slot, samples.y);
    const Taps x_taps =
        xs_.fill(slot, samples.x, xs_.samples(slot, samples.x), {0, regions_.bins_x});
    const int64_t pitch = task.block.pitch();
    const int64_t columns = std::min(task.box.footprint.columns.size(), std::ssize(x_taps));
    Spread spread{runs_[slot], 0, spreads_[slot], scratch_row_pitch(columns, pitch)};

    const Range bins = bins_touching(ys, task.rows);
    BinPrefetch next_gradient(grad_output, block_of_box(regions_, task.next_k, task.block),
                              regions_.bins());
    // The gradient of a few channels is contiguous, and long or else cheap.
    const int64_t bins_per_row = pitch <= FewChannels::kPitch || kIsVolume
                                     ? 0
                                     : ceil_div(regions_.bins(), task.box.footprint.rows.size());
    for (int64_t bin_y = bins.begin; bin_y < bins.end; bin_y += tile_rows_) {
      const Range bin_rows{bin_y, std::min(bin_y + tile_rows_, bins.end)};
      if (!load_tile(grad_output, task, bin_rows)) return;
      with_any_cell_shape(pitch, [&]<class Shape>(Shape) {
        spread_to_columns<Shape>(x_taps, tiles_[slot], bin_rows.size(), regions_.bins_x, spread);
      });
      for (Taps y_taps = ys_.fill(slot, samples.y, ys, bin_rows); !y_taps.empty();) {
        const Taps of_row = take_cell(y_taps);
        const int64_t row = of_row.front().cell;
        next_gradient.next_bins(bins_per_row);
        if (task.rows.contains(row)) spread_to_row(of_row, spread, bin_y, pitch, task.sums[row]);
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

  const Problem& problem_;
  const Regions& regions_;
  AxisLimits y_limits_, x_limits_;
  BackwardSweep sweep_;
  Samples* boxes_;
  TapTables ys_, xs_;
  int64_t tile_floats_, tile_rows_;
  PerSlot<float> tiles_, spreads_;
  PerSlot<Range> runs_;
};

template <class Problem>
KernelChoice<Problem> two_pass(const Problem& problem) {
  if (!widens_to_float32(problem.regions.dtype)) return {};
  return kernel_of<TwoPass<Problem>, Problem>(POOLKIT_KERNEL_NAME("two_pass"));
}

POOLKIT_SIMD_END
