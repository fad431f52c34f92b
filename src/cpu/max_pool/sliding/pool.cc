#include "cpu/max_pool/sliding/pool.h"

#include <algorithm>
#include <cstring>
#include <memory>

#include "core/arithmetic.h"
#include "core/element.h"
#include "cpu/window/row_tiling.h"
#include "cpu/window/tiling.h"

namespace poolkit::cpu::POOLKIT_TARGET {
namespace {

// Empirical: how far to prefetch in memory that is read in order.
constexpr int64_t kLookAhead = 3072;

Slider slider_for(const PoolInput& input, Purpose purpose) {
  const auto& [windows, dtype, strides] = input;
  return (purpose == Purpose::kValues ? value_slider : indexed_slider)(
      dtype, lanes_for(windows, strides), windows.w);
}

bool can_slide_along(const WindowAxis& axis) {
  return axis.dilation == 1 && axis.pad <= most_padding_before(axis.kernel) &&
         reach(axis, axis.out) - axis.pad - axis.in <= most_padding_after(axis.kernel);
}

int64_t ring_size(const Windows& windows) { return windows.d.kernel > 1 ? windows.d.kernel : 0; }

int64_t fields_for(Purpose purpose) { return purpose == Purpose::kValues ? 1 : 2; }

// The ring, and the result unless it goes straight to the output.
int64_t count_buffers(const Windows& windows, Lanes lanes, Purpose purpose, const Slider& slider) {
  const bool has_short_rows = lanes == Lanes::kRow && windows.w.out < slider.vector;
  return ring_size(windows) + (purpose != Purpose::kValues || has_short_rows ? 1 : 0);
}

RowNeeds needs_of(const Windows& windows, Lanes lanes, Purpose purpose, const Slider& slider) {
  const int64_t buffers = count_buffers(windows, lanes, purpose, slider);
  return {lanes, slider.vector, buffers * fields_for(purpose) * slider.cell_size};
}

// Empirical: separable/ is quicker where it can join short planar rows end to end, and where a row
// of pixels is too short to repay setting it up.
bool has_long_enough_rows(const Windows& windows, Lanes lanes, int64_t vector) {
  const WindowAxis& w = windows.w;
  if (lanes == Lanes::kRow) return w.in > 1 && (w.kernel > w.stride || w.out >= vector);
  return windows.channels >= vector && w.out * ceil_div(windows.channels, vector) >= 6 * w.kernel;
}

}  // namespace

bool SlidingPool::accepts(const PoolInput& input, Purpose purpose) {
  const auto& [batch, channels, d, h, w] = input.windows;
  if (!is_served(input.dtype, purpose) || h.kernel != w.kernel || h.stride != w.stride ||
      d.kernel > kMostSlices || !can_slide_along(d) || !can_slide_along(h) || !can_slide_along(w)) {
    return false;
  }
  const Lanes lanes = lanes_for(input.windows, input.strides);
  const Slider slider = slider_for(input, purpose);
  const bool can_pass_row_ends = input.readable() > 0 && h.in > 1 && input.strides.h == w.in;
  return slider.slide != nullptr && is_contiguous(lanes, input.strides) &&
         (lanes == Lanes::kChannels || can_pass_row_ends) &&
         has_long_enough_rows(input.windows, lanes, slider.vector) &&
         fits_whole_rows(input.windows, needs_of(input.windows, lanes, purpose, slider));
}

SlidingPool::SlidingPool(const PoolInput& input, Purpose purpose, Point index_steps, int slots,
                         Arena& arena)
    : input_(input),
      lanes_(lanes_for(input.windows, input.strides)),
      slider_(slider_for(input, purpose)),
      index_steps_(index_steps),
      slots_(slots),
      readable_(input.readable()) {
  const Windows& windows = input.windows;
  const bool planar = lanes_ == Lanes::kRow;
  const int64_t fields = fields_for(purpose);
  shape_ = choose_whole_rows(windows, needs_of(windows, lanes_, purpose, slider_), slots);
  const int64_t tile_bytes = (shape_.size() + slider_.vector) * slider_.cell_size;
  buffer_bytes_ = round_up(tile_bytes, Arena::kAlignment);
  index_offset_ = count_buffers(windows, lanes_, purpose, slider_) * buffer_bytes_;
  buffers_ = arena.take_per_slot<std::byte>(slots, fields * index_offset_);
  latest_ = arena.take_per_slot<std::optional<Tile>>(slots, 1);
  if (planar) {
    const int64_t cells = shape_.channels * reach(windows.h, shape_.rows) * windows.w.in;
    copies_ = arena.take_per_slot<std::byte>(slots, (cells + 2 * margin()) * size_of(input.dtype));
  }
  const int64_t row = planar ? round_up(windows.w.out, slider_.vector)
                             : windows.w.out * round_up(shape_.channels, slider_.vector);
  const int64_t rows = windows.h.kernel - windows.h.stride + 1;
  kept_rows_ = arena.take_per_slot<std::byte>(slots, rows * row * fields * slider_.cell_size);
}

void SlidingPool::begin() const {
  for (int slot = 0; slot < slots_; ++slot) std::construct_at(latest_[slot]);
}

void SlidingPool::write_maxima(const void* x, const Tile& tile, int slot, void* out,
                               const Strides& out_strides) const {
  const int64_t size = slider_.cell_size;
  std::byte* const first = static_cast<std::byte*>(out) + tile.offset_in(out_strides) * size;
  if (lanes_ == Lanes::kChannels || tile.columns.size() >= slider_.vector) {
    return pool(x, tile, slot, {first, out_strides});
  }
  // Each short row spills into the next, which the last can do only in scratch.
  const MaximaAt result = buffer(slot, ring_size(input_.windows), tile);
  pool(x, tile, slot, result);
  const int64_t runs = out_strides.c == result.strides.c ? 1 : tile.channels.size();
  const int64_t bytes = tile.size() / runs * size;
  for (int64_t i = 0; i < runs; ++i) {
    std::memcpy(first + i * out_strides.c * size, result.first + i * bytes, bytes);
  }
}

Maxima SlidingPool::find_maxima(const void* x, const Tile& tile, int slot) const {
  const MaximaAt result = buffer(slot, ring_size(input_.windows), tile);
  pool(x, tile, slot, result);
  return {reinterpret_cast<const float*>(result.first),
          reinterpret_cast<const int32_t*>(result.first + index_offset_)};
}

MaximaAt SlidingPool::buffer(int slot, int64_t number, const Tile& tile) const {
  return {buffers_[slot] + number * buffer_bytes_, tile.dense_strides(lanes_)};
}

void SlidingPool::pool(const void* x, const Tile& tile, int slot, const MaximaAt& to) const {
  const WindowAxis& d = input_.windows.d;
  const Range slices = cells_under(d, {tile.depth, tile.depth + 1});
  if (d.kernel == 1) return slide(x, tile, slices.begin, slot, to);

  std::optional<Tile>& latest = *latest_[slot];
  const int64_t kept_end =
      latest && tile.lies_behind(*latest) ? d.cell(latest->depth, d.kernel) : 0;
  latest = tile;
  const bool planar = lanes_ == Lanes::kRow;
  const int64_t length = planar ? tile.rows.size() * tile.columns.size() : tile.channels.size();
  const int64_t pitch = planar ? to.strides.c : to.strides.w;
  const int64_t runs = pitch == length ? 1 : tile.size() / length;
  SliceMerge merge{.count = slices.size(),
                   .first_index = (slices.begin - d.cell(tile.depth, 0)) * index_steps_.d,
                   .index_step = index_steps_.d,
                   .to = to.first,
                   .runs = runs,
                   .length = std::max(tile.size() / runs, slider_.vector),
                   .pitch = pitch,
                   .dtype = input_.dtype,
                   .index_offset = index_offset_};
  for (int64_t slice = slices.begin; slice < slices.end; ++slice) {
    const MaximaAt kept = buffer(slot, slice % d.kernel, tile);
    if (slice >= kept_end) slide(x, tile, slice, slot, kept);
    merge.slices[slice - slices.begin] = kept.first;
  }
  slider_.merge(merge);
}

void SlidingPool::slide(const void* x, const Tile& tile, int64_t slice, int slot,
                        const MaximaAt& to) const {
  const auto& [windows, dtype, strides] = input_;
  const Range rows = cells_under(windows.h, tile.rows);
  const Tile cells{tile.image, tile.channels, slice, rows, {0, windows.w.in}};
  Slide job{.from = static_cast<const std::byte*>(x) + cells.offset_in(strides) * size_of(dtype),
            .from_strides = strides,
            .to = to,
            .channels = tile.channels.size(),
            .h = cropped(windows.h, tile.rows, rows),
            .w = windows.w,
            .dtype = dtype,
            .index_steps = index_steps_,
            .index_offset = index_offset_,
            .look_ahead = look_ahead(),
            .kept_rows = kept_rows_[slot]};
  if (lanes_ == Lanes::kRow) keep_within_input(x, slot, job);
  slider_.slide(job);
}

// Where a tile's cells do not follow each other in memory, the hardware cannot guess what is next.
// Pixels that come from memory also gain from a second stream of reads.
int64_t SlidingPool::look_ahead() const {
  const auto& [windows, dtype, strides] = input_;
  if (lanes_ == Lanes::kChannels &&
      (shape_.channels < windows.channels || exceeds_cache(windows, dtype))) {
    return windows.h.stride * strides.h * size_of(dtype);
  }
  if (lanes_ == Lanes::kRow && shape_.channels > 1 && windows.d.in > 1) {
    return strides.d * size_of(dtype);
  }
  return kLookAhead;
}

int64_t SlidingPool::margin() const {
  return input_.windows.w.kernel + input_.windows.w.stride * slider_.vector;
}

// A planar slide reads past the ends of rows, so at either end of the input it gets a copy.
void SlidingPool::keep_within_input(const void* x, int slot, Slide& job) const {
  const int64_t size = size_of(input_.dtype);
  const int64_t first = (job.from - static_cast<const std::byte*>(x)) / size;
  const int64_t plane = job.h.in * job.w.in;
  const int64_t end = first + (job.channels - 1) * job.from_strides.c + plane;
  if (first >= job.w.pad && end + margin() <= readable_) return;

  std::byte* const copy = copies_[slot] + margin() * size;
  std::memset(copies_[slot], 0, margin() * size);
  for (int64_t c = 0; c < job.channels; ++c) {
    std::memcpy(copy + c * plane * size, job.from + c * job.from_strides.c * size, plane * size);
  }
  std::memset(copy + job.channels * plane * size, 0, margin() * size);
  job.from = copy;
  job.from_strides.c = plane;
}

}  // namespace poolkit::cpu::POOLKIT_TARGET
