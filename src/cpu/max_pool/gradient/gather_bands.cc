#include "cpu/max_pool/gradient/gather_bands.h"

#include <algorithm>

#include "core/parallel.h"
#include "cpu/simd/matrix.h"
#include "cpu/window/tile_copy.h"
#include "cpu/window/tiling.h"

namespace poolkit::cpu::POOLKIT_TARGET {
namespace {

// Empirical: with more windows over the average cell, scattering each window's gradient is quicker.
constexpr int64_t kMostWindowsPerCell = 9;
// Empirical: so it is with fewer windows than this in a planar slice.
constexpr int64_t kFewestPlanarWindows = 128;
constexpr int64_t kBandsPerSlot = 4;
constexpr int64_t kLookAhead = 2048;

// Block i of an axis is the `stride` cells from i * stride on.
int64_t count_blocks(const WindowAxis& axis) { return ceil_div(axis.in, axis.stride); }

// The windows that may lie over some blocks, whether they exist or not.
Range windows_near(const WindowAxis& axis, Range blocks) {
  return {blocks.begin - (axis.kernel - 1 - axis.pad) / axis.stride,
          blocks.end + (axis.stride - 1 + axis.pad) / axis.stride};
}

int64_t border(const WindowAxis& axis) { return windows_near(axis, {0, 1}).size() - 1; }

int64_t most_over_a_cell(const WindowAxis& axis) { return ceil_div(axis.kernel, axis.stride); }

// Calls visit(place among the windows near its block, tap) for each window over a phase's cells.
template <class Visit>
void for_each_window_over(const WindowAxis& axis, int64_t phase, const Visit& visit) {
  const Range near = windows_near(axis, {0, 1});
  for (int64_t window = near.begin; window < near.end; ++window) {
    const int64_t tap = phase - axis.cell(window, 0);
    if (tap >= 0 && tap < axis.kernel) visit(window - near.begin, tap);
  }
}

}  // namespace

struct GatherBands::Band {
  Range slices, blocks;
  /// The windows near one of its slices, and their strides in scratch.
  Tile grid;
  Strides strides;
};

RowNeeds GatherBands::row_needs(const Windows& windows, Lanes lanes) {
  constexpr int64_t kChoiceAndGradient = sizeof(int32_t) + sizeof(float);
  return {lanes, kLanes, most_over_a_cell(windows.d) * kChoiceAndGradient};
}

bool GatherBands::accepts(const GradientTensors& tensors, Lanes lanes) {
  const Windows& windows = tensors.windows;
  const auto& [batch, channels, d, h, w] = windows;
  const auto is_plain = [](const WindowAxis& axis) {
    return axis.dilation == 1 && axis.pad < axis.kernel && axis.kernel <= Terms::kMost;
  };
  const bool fills_vectors = lanes == Lanes::kRow ? h.out * w.out >= kFewestPlanarWindows
                                                  : channels >= kLanes && tensors.grad_input.c == 1;
  return fills_vectors && is_plain(d) && is_plain(h) && is_plain(w) && h.stride <= kMostStride &&
         w.stride <= kMostStride && fits_whole_rows(windows, row_needs(windows, lanes)) &&
         windows.taps() <= kMostWindowsPerCell * d.stride * h.stride * w.stride &&
         most_over_a_cell(d) * most_over_a_cell(h) * most_over_a_cell(w) <= Terms::kMost;
}

GatherBands::GatherBands(const GradientTensors& tensors, Lanes lanes, const TileShape& shape,
                         int slots, Arena& arena)
    : tensors_(tensors), lanes_(lanes), shape_(shape) {
  const auto& [batch, channels, d, h, w] = tensors.windows;
  const int64_t row_bands =
      shape.rows == h.out ? 1
                          : ceil_div(count_blocks(h), std::max<int64_t>(shape.rows - border(h), 1));
  band_blocks_ = ceil_div(count_blocks(h), row_bands);
  const int64_t per_slice =
      batch * ceil_div(channels, shape.channels) * ceil_div(count_blocks(h), band_blocks_);
  const int64_t depth_bands = slots == 1 ? 1 : ceil_div(kBandsPerSlot * slots, per_slice);
  band_slices_ = ceil_div(count_blocks(d), depth_bands) * d.stride;
  band_count_ = per_slice * ceil_div(d.in, band_slices_);
  slots_ = static_cast<int>(std::min<int64_t>(slots, band_count_));

  const int64_t columns = count_blocks(w) + border(w);
  ring_size_ = most_over_a_cell(d);
  grid_size_ = round_up(shape.channels * (band_blocks_ + border(h)) * columns, kLanes);
  const int64_t overhang = kGatherStep + border(w);
  choices_ = arena.take_per_slot<int32_t>(slots_, ring_size_ * grid_size_ + overhang);
  gradients_ = arena.take_per_slot<float>(slots_, ring_size_ * grid_size_ + overhang);
  if (lanes == Lanes::kRow) {
    sums_ = arena.take_per_slot<float>(slots_,
                                       w.stride * round_up(band_blocks_ * columns, kGatherStep));
  }
}

GatherBands::Band GatherBands::band(int64_t task) const {
  const auto& [batch, channels, d, h, w] = tensors_.windows;
  const auto next = [&](int64_t size, int64_t total) {
    const int64_t count = ceil_div(total, size);
    const Range part = piece(task % count, size, total);
    task /= count;
    return part;
  };
  Band band{};
  if (lanes_ == Lanes::kChannels) band.grid.channels = next(shape_.channels, channels);
  band.blocks = next(band_blocks_, count_blocks(h));
  band.slices = next(band_slices_, d.in);
  if (lanes_ == Lanes::kRow) band.grid.channels = next(shape_.channels, channels);
  band.grid.image = task;
  band.grid.rows = windows_near(h, band.blocks);
  band.grid.columns = windows_near(w, {0, count_blocks(w)});
  band.strides = band.grid.dense_strides(lanes_);
  return band;
}

void GatherBands::load_windows(const Band& band, int64_t depth, const void* grad_output,
                               const LoadChoices& load_choices, int slot) const {
  const Windows& windows = tensors_.windows;
  const Range rows = intersection(band.grid.rows, {0, windows.h.out});
  const Range columns = intersection(band.grid.columns, {0, windows.w.out});
  const int64_t grid = depth % ring_size_ * grid_size_;
  if (rows != band.grid.rows || columns != band.grid.columns) {
    std::fill_n(choices_[slot] + grid, band.grid.size(), -1);
  }
  for (int64_t top = rows.begin; top < rows.end; top += shape_.rows) {
    const Tile tile{band.grid.image, band.grid.channels, depth,
                    intersection({top, top + shape_.rows}, rows), columns};
    const int64_t first =
        grid + band.strides.cell(top - band.grid.rows.begin, -band.grid.columns.begin);
    load_choices(tile, choices_[slot] + first, band.strides, slot);
    load_tile(grad_output, {tensors_.dtype, tensors_.grad_output, lanes_}, tile,
              gradients_[slot] + first, band.strides);
  }
}

GatherBands::PhaseTerms GatherBands::terms_of(const Band& band, int64_t slice) const {
  const Windows& windows = tensors_.windows;
  PhaseTerms phases;
  const Range depths = windows.d.windows_over(slice);
  for (int64_t depth = depths.begin; depth < depths.end; ++depth) {
    const int64_t grid = depth % ring_size_ * grid_size_;
    const int64_t tap_d = slice - windows.d.cell(depth, 0);
    for (int64_t y = 0; y < windows.h.stride; ++y) {
      for_each_window_over(windows.h, y, [&](int64_t row, int64_t tap_h) {
        for (int64_t x = 0; x < windows.w.stride; ++x) {
          for_each_window_over(windows.w, x, [&](int64_t column, int64_t tap_w) {
            Terms& terms = phases[y][x];
            terms.list[terms.count++] = {
                grid + band.strides.cell(row, column),
                static_cast<int32_t>(windows.window_index({tap_d, tap_h, tap_w}))};
          });
        }
      });
    }
  }
  return phases;
}

// A run goes on through the border from row to row, so that narrow planes fill their vectors too.
void GatherBands::sum_planes(const Band& band, int64_t slice, void* grad_input, int slot) const {
  const auto& [batch, channels, d, h, w] = tensors_.windows;
  const Strides& strides = tensors_.grad_input;
  const PhaseTerms terms = terms_of(band, slice);
  const int64_t size = size_of(tensors_.dtype);
  for (int64_t c = 0; c < band.grid.channels.size(); ++c) {
    const int64_t place = c * band.strides.c;
    const int64_t first = strides.plane(band.grid.image, band.grid.channels.begin + c) +
                          strides.cell(slice, band.blocks.begin * h.stride, 0);
    for (int64_t y = 0; y < h.stride; ++y) {
      const int64_t rows =
          std::min(band.blocks.end, ceil_div(h.in - y, h.stride)) - band.blocks.begin;
      const Gather gather{choices_[slot] + place, gradients_[slot] + place,
                          std::span(terms[y]).first(w.stride)};
      // The first phase fetches the rows of all.
      gather.into_scratch(rows * band.strides.h, sums_[slot],
                          static_cast<std::byte*>(grad_input) + first * size,
                          y == 0 ? h.stride * w.stride * size : 0);
      store_matrix(
          sums_[slot], w.stride * band.strides.h, grad_input,
          {tensors_.dtype, first + y * strides.h, rows, w.in, h.stride * strides.h, strides.w});
    }
  }
}

void GatherBands::sum_pixels(const Band& band, int64_t slice, void* grad_input, int slot) const {
  const auto& [batch, channels, d, h, w] = tensors_.windows;
  const Strides& strides = tensors_.grad_input;
  const PhaseTerms terms = terms_of(band, slice);
  const int64_t first = strides.plane(band.grid.image, band.grid.channels.begin);
  const int64_t pixel_look_ahead =
      shape_.channels < channels ? strides.h * size_of(tensors_.dtype) : kLookAhead;
  const int64_t end = std::min(band.blocks.end * h.stride, h.in);
  for (int64_t y = band.blocks.begin * h.stride; y < end; ++y) {
    const int64_t place = (y / h.stride - band.blocks.begin) * band.strides.h;
    const Gather gather{choices_[slot] + place, gradients_[slot] + place,
                        std::span(terms[y % h.stride]).first(w.stride)};
    gather.into_pixels(grad_input,
                       {tensors_.dtype, first + strides.cell(slice, y, 0), w.in,
                        band.grid.channels.size(), strides.w, 1},
                       pixel_look_ahead);
  }
}

void GatherBands::run(const void* grad_output, void* grad_input, const Executor& executor,
                      const LoadChoices& load_choices) const {
  parallel_for(executor, slots_, band_count_, [&](int64_t task, int slot) {
    const Band band = this->band(task);
    int64_t loaded_end = 0;
    for (int64_t slice = band.slices.begin; slice < band.slices.end; ++slice) {
      const Range depths = tensors_.windows.d.windows_over(slice);
      for (loaded_end = std::max(loaded_end, depths.begin); loaded_end < depths.end; ++loaded_end) {
        load_windows(band, loaded_end, grad_output, load_choices, slot);
      }
      if (lanes_ == Lanes::kRow) {
        sum_planes(band, slice, grad_input, slot);
      } else {
        sum_pixels(band, slice, grad_input, slot);
      }
    }
  });
}

}  // namespace poolkit::cpu::POOLKIT_TARGET
