#include "cpu/max_pool/gradient/gather_bands.h"

#include <algorithm>
#include <cstring>

#include "core/element.h"
#include "core/parallel.h"
#include "cpu/simd/matrix.h"
#include "cpu/window/row_tiling.h"
#include "cpu/window/tile_copy.h"
#include "cpu/window/tiling.h"

namespace poolkit::cpu::POOLKIT_TARGET {
namespace {

constexpr int64_t kBandsPerSlot = 4;

// Block i of an axis is the `stride` cells from i * stride on.
int64_t count_blocks(const WindowAxis& axis) { return ceil_div(axis.in, axis.stride); }

// The windows that may lie over some blocks, whether they exist or not.
Range windows_near(const WindowAxis& axis, Range blocks) {
  return {blocks.begin - (axis.kernel - 1 - axis.pad) / axis.stride,
          blocks.end + (axis.stride - 1 + axis.pad) / axis.stride};
}

int64_t border(const WindowAxis& axis) { return windows_near(axis, {0, 1}).size() - 1; }

int64_t most_over_a_cell(const WindowAxis& axis) { return ceil_div(axis.kernel, axis.stride); }

RowNeeds row_needs(const Windows& windows) {
  constexpr int64_t kChoiceAndGradient = sizeof(uint8_t) + sizeof(float);
  return {Lanes::kRow, kLanes, most_over_a_cell(windows.d) * kChoiceAndGradient};
}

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

bool GatherBands::accepts(const MaxPoolBackwardProblem& problem) {
  const auto& [batch, channels, d, h, w] = problem.windows;
  const auto is_plain = [](const WindowAxis& axis) {
    return axis.dilation == 1 && axis.pad < axis.kernel;
  };
  return problem.index_kind == IndexKind::kWindow && problem.index_dtype == DType::kUInt8 &&
         widens_to_float32(problem.dtype) && problem.indices.w == 1 && problem.grad_input.w == 1 &&
         is_plain(d) && is_plain(h) && is_plain(w) && h.stride <= kMostGatherStride &&
         w.stride <= kMostGatherStride && w.in >= w.stride * kLanes &&
         fits_whole_rows(problem.windows, row_needs(problem.windows)) &&
         most_over_a_cell(d) * most_over_a_cell(h) * most_over_a_cell(w) <= Terms::kMost;
}

GatherBands::GatherBands(const MaxPoolBackwardProblem& problem, int slots, Arena& arena)
    : problem_(problem) {
  const auto& [batch, channels, d, h, w] = problem.windows;
  slots = useful_slots(problem.windows, slots);
  const TileShape shape = choose_whole_rows(problem.windows, row_needs(problem.windows), slots);
  band_channels_ = shape.channels;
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
  choices_ = arena.take_per_slot<uint8_t>(slots_, ring_size_ * grid_size_);
  gradients_ = arena.take_per_slot<float>(slots_, ring_size_ * grid_size_);
}

GatherBands::Band GatherBands::band(int64_t task) const {
  const auto& [batch, channels, d, h, w] = problem_.windows;
  const auto next = [&](int64_t size, int64_t total) {
    const int64_t count = ceil_div(total, size);
    const Range part = piece(task % count, size, total);
    task /= count;
    return part;
  };
  Band band{};
  band.blocks = next(band_blocks_, count_blocks(h));
  band.slices = next(band_slices_, d.in);
  band.grid.channels = next(band_channels_, channels);
  band.grid.image = task;
  band.grid.rows = windows_near(h, band.blocks);
  band.grid.columns = windows_near(w, {0, count_blocks(w)});
  band.strides = band.grid.dense_strides(Lanes::kRow);
  return band;
}

void GatherBands::load_windows(const Band& band, int64_t depth,
                               const MaxPoolBackwardProblem::Data& data, int slot) const {
  const Windows& windows = problem_.windows;
  const Tile tile{band.grid.image, band.grid.channels, depth,
                  intersection(band.grid.rows, {0, windows.h.out}),
                  intersection(band.grid.columns, {0, windows.w.out})};
  const int64_t grid = depth % ring_size_ * grid_size_;
  const int64_t first =
      grid + band.strides.cell(tile.rows.begin - band.grid.rows.begin, -band.grid.columns.begin);
  std::fill_n(choices_[slot] + grid, band.grid.size(), UINT8_MAX);
  if (tile.rows.empty()) return;
  for_each_matrix(tile, {DType::kUInt8, problem_.indices, Lanes::kRow}, band.strides,
                  [&](const StridedMatrix& matrix, int64_t offset, int64_t pitch) {
                    const auto* const from =
                        static_cast<const uint8_t*>(data.indices) + matrix.offset;
                    for (int64_t row = 0; row < matrix.rows; ++row) {
                      std::memcpy(choices_[slot] + first + offset + row * pitch,
                                  from + row * matrix.row_stride, matrix.columns);
                    }
                  });
  load_tile(data.grad_output, {problem_.dtype, problem_.grad_output, Lanes::kRow}, tile,
            gradients_[slot] + first, band.strides);
}

GatherBands::PhaseTerms GatherBands::terms_of(const Band& band, int64_t slice) const {
  const Windows& windows = problem_.windows;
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

void GatherBands::sum_planes(const Band& band, int64_t slice, void* grad_input, int slot) const {
  const auto& [batch, channels, d, h, w] = problem_.windows;
  const Strides& strides = problem_.grad_input;
  const PhaseTerms terms = terms_of(band, slice);
  const Range rows{band.blocks.begin * h.stride, std::min(band.blocks.end * h.stride, h.in)};
  for (int64_t c = 0; c < band.grid.channels.size(); ++c) {
    const int64_t place = c * band.strides.c;
    const int64_t first = strides.plane(band.grid.image, band.grid.channels.begin + c) +
                          strides.cell(slice, rows.begin, 0);
    const Gather gather{choices_[slot] + place, gradients_[slot] + place, band.strides.h, w.stride,
                        std::span(terms).first(h.stride)};
    gather.write(grad_input, {problem_.dtype, first, rows.size(), w.in, strides.h, 1});
  }
}

void GatherBands::run(const MaxPoolBackwardProblem::Data& data, const RunContext& context) const {
  parallel_for(context.executor, slots_, band_count_, [&](int64_t task, int slot) {
    const Band band = this->band(task);
    int64_t loaded_end = 0;
    for (int64_t slice = band.slices.begin; slice < band.slices.end; ++slice) {
      const Range depths = problem_.windows.d.windows_over(slice);
      for (loaded_end = std::max(loaded_end, depths.begin); loaded_end < depths.end; ++loaded_end) {
        load_windows(band, loaded_end, data, slot);
      }
      sum_planes(band, slice, data.grad_input, slot);
    }
  });
}

}  // namespace poolkit::cpu::POOLKIT_TARGET
