#include "cpu/max_pool/gradient/scatter_bands.h"

#include <algorithm>
#include <utility>

#include "core/parallel.h"
#include "cpu/window/tile_copy.h"
#include "cpu/window/tiling.h"

namespace poolkit::cpu::POOLKIT_TARGET {
namespace {

// All empirical. Sums in scratch should stay in the level-2 cache; but a window on a cut is met
// twice, so a band is several times as thick as the overlap.
constexpr int64_t kScratchSums = 1 << 15;
constexpr int64_t kMostScratchSums = 900'000;
constexpr int64_t kBandsPerSlot = 4;
constexpr int64_t kOverlapsPerBand = 4;
// Sums to prefetch for each window, while the additions keep the memory idle.
constexpr int64_t kMostLookAhead = 4;
// Threads should not write the same cache line.
constexpr int64_t kChannelsInLine = 32;

// That takes float32 cells at their plane index times a stride, within the reach of Sums.
bool can_sum_in_place(const GradientTensors& tensors, Lanes lanes, int64_t channels) {
  const Windows& windows = tensors.windows;
  const Strides& strides = tensors.grad_input;
  return tensors.dtype == DType::kFloat32 && is_contiguous(lanes, strides) && strides.c > 0 &&
         strides.w > 0 && strides.is_one_run(windows.d.in, windows.h.in, windows.w.in) &&
         (channels - 1) * strides.c + (windows.in_plane() - 1) * strides.w <= INT32_MAX;
}

// Whether a tile lies in a tensor just as it would in scratch.
bool is_dense(const Tile& tile, Lanes lanes, const Strides& strides) {
  const Strides dense = tile.dense_strides(lanes);
  return (tile.channels.size() == 1 || strides.c == dense.c) &&
         (tile.rows.size() == 1 || strides.h == dense.h) &&
         (tile.columns.size() == 1 || strides.w == dense.w);
}

// Windows with no real cell go to the band at their end of the axis.
Range windows_touching(const WindowAxis& axis, Range cells) {
  return {cells.begin == 0 ? 0 : axis.windows_over(cells.begin).begin,
          cells.end == axis.in ? axis.out : axis.windows_over(cells.end - 1).end};
}

// The real cell nearest to a window's last tap.
int64_t last_cell(const WindowAxis& axis, int64_t window) {
  return std::clamp<int64_t>(axis.cell(window, axis.kernel - 1), 0, axis.in - 1);
}

}  // namespace

struct ScatterBands::Band {
  int64_t image;
  Range channels, d, h, w;
};

ScatterBands::ScatterBands(const GradientTensors& tensors, Lanes lanes, const TileShape& shape,
                           int slots, Arena& arena, Choices choices)
    : tensors_(tensors),
      lanes_(lanes),
      shape_(shape),
      slots_(slots),
      choices_(choices),
      in_place_(can_sum_in_place(tensors, lanes, shape.channels)) {
  if (choices == Choices::kInWindow) {
    divide_work();
  } else {
    cut_bands(tensors.windows.in_plane(), 0);
  }
  slots_ = static_cast<int>(std::min<int64_t>(slots, count_bands()));
  if (!in_place_) sums_ = arena.take_per_slot<float>(slots_, band_size());
  gradients_ = arena.take_per_slot<float>(slots_, shape_.size());
  places_ = arena.take_per_slot<int32_t>(slots_, shape_.size() + kLanes);
}

// Starts from the tiles' channels and thick bands, and gives up the cheapest thing first until the
// scratch is reasonable and the threads have equal shares.
void ScatterBands::divide_work() {
  const Windows& windows = tensors_.windows;

  for (int64_t overlaps = kOverlapsPerBand;;) {
    const int64_t blocks = windows.batch * ceil_div(windows.channels, shape_.channels);
    const int64_t share =
        ceil_div(windows.in_plane(), slots_ == 1 ? 1 : ceil_div(slots_ * kBandsPerSlot, blocks));
    cut_bands(in_place_ ? share : std::min(share, ceil_div(kScratchSums, shape_.channels)),
              overlaps);

    const int64_t size = in_place_ ? 0 : band_size();
    const bool is_even = count_bands() % slots_ == 0 || count_bands() >= slots_ * kBandsPerSlot;
    const bool is_small = size <= kMostScratchSums;
    if (is_small && is_even) return;
    const bool is_pressed = !is_small || count_bands() < slots_;
    const auto narrow_to = [&](int64_t unit) {
      if (shape_.channels <= unit) return false;
      shape_.channels = round_up(shape_.channels / 2, unit);
      return true;
    };
    const auto thin_to = [&](int64_t least) {
      if (overlaps <= least) return false;
      overlaps /= 2;
      return true;
    };
    const bool gave_up_something =
        narrow_to(lanes_ == Lanes::kRow ? 1 : kChannelsInLine) || thin_to(2) ||
        (is_pressed && (narrow_to(kLanes) || thin_to(1))) || (!is_small && narrow_to(1));
    if (!gave_up_something) return;
  }
}

int64_t ScatterBands::band_size() const {
  const Windows& windows = tensors_.windows;
  return shape_.channels * std::min(d_.size, windows.d.in) * std::min(h_.size, windows.h.in) *
         std::min(w_.size, windows.w.in);
}

int64_t ScatterBands::count_bands() const {
  const Windows& windows = tensors_.windows;
  return windows.batch * ceil_div(windows.channels, shape_.channels) * d_.count * h_.count *
         w_.count;
}

// Cuts bands of about `cells`. They must be ranges of plane indices, so an axis is cut only if
// those outside it are cut into single cells.
void ScatterBands::cut_bands(int64_t cells, int64_t overlaps) {
  const Windows& windows = tensors_.windows;
  bool may_cut = true;
  const auto cut = [&](const WindowAxis& axis, int64_t cells_per_step) -> Cuts {
    if (!may_cut || axis.in == 1) return {axis.in, 0, 1};
    if (axis.span() == 1 && cells < cells_per_step) return {1, 0, axis.in};
    may_cut = false;
    const int64_t met_twice = round_up(overlap(axis), axis.stride);
    const int64_t least = std::max(
        {cells / cells_per_step, overlaps * met_twice, std::min(axis.span(), axis.stride)});
    if (least >= axis.in) return {axis.in, 0, 1};
    if (axis.stride > least) return {least, 0, ceil_div(axis.in, least)};
    const int64_t shift = axis.pad % axis.stride;
    const int64_t size = round_up(ceil_div(axis.in + shift, axis.in / least), axis.stride);
    return {size, shift, ceil_div(axis.in + shift, size)};
  };
  d_ = cut(windows.d, windows.h.in * windows.w.in);
  h_ = cut(windows.h, windows.w.in);
  w_ = cut(windows.w, 1);
}

ScatterBands::Band ScatterBands::band(int64_t task) const {
  const Windows& windows = tensors_.windows;
  const auto next = [&](const Cuts& cuts, int64_t total) {
    const int64_t begin = task % cuts.count * cuts.size - cuts.shift;
    task /= cuts.count;
    return intersection({begin, begin + cuts.size}, {0, total});
  };
  Band band{};
  band.w = next(w_, windows.w.in);
  band.h = next(h_, windows.h.in);
  band.d = next(d_, windows.d.in);
  band.channels =
      next({shape_.channels, 0, ceil_div(windows.channels, shape_.channels)}, windows.channels);
  band.image = task;
  return band;
}

// With none of its cells cleared, as yet.
Sums ScatterBands::sums_of(const Band& band, void* grad_input, int slot) const {
  const int64_t first = tensors_.windows.plane_index({band.d.begin, band.h.begin, band.w.begin});
  const Range none{first, first};
  if (in_place_) {
    const Strides& strides = tensors_.grad_input;
    float* const plane =
        static_cast<float*>(grad_input) + strides.plane(band.image, band.channels.begin);
    return {plane + first * strides.w, strides.c, strides.w, none};
  }
  if (lanes_ == Lanes::kChannels) return {sums_[slot], 1, band.channels.size(), none};
  return {sums_[slot], band.d.size() * band.h.size() * band.w.size(), 1, none};
}

// Extends the sums with zeros, up to the plane index `end`.
void ScatterBands::clear(Sums& sums, int64_t channels, int64_t end) const {
  const int64_t cells = end - sums.cells.end;
  if (cells <= 0) return;
  float* const first = sums.first + sums.cells.size() * sums.cell_stride;
  const bool planar = lanes_ == Lanes::kRow;
  int64_t runs = planar ? channels : cells;
  int64_t length = planar ? cells : channels;
  const int64_t pitch = planar ? sums.channel_stride : sums.cell_stride;
  if (pitch == length) length *= std::exchange(runs, 1);
  for (int64_t i = 0; i < runs; ++i) std::fill_n(first + i * pitch, length, 0.0F);
  sums.cells.end = end;
}

const float* ScatterBands::gradients_of(const Tile& tile, const void* grad_output, int slot) const {
  const Strides& strides = tensors_.grad_output;
  if (tensors_.dtype == DType::kFloat32 && is_dense(tile, lanes_, strides)) {
    return static_cast<const float*>(grad_output) + tile.offset_in(strides);
  }
  load_tile(grad_output, {tensors_.dtype, strides, lanes_}, tile, gradients_[slot],
            tile.dense_strides(lanes_));
  return gradients_[slot];
}

void ScatterBands::store(const Band& band, const Sums& sums, void* grad_input) const {
  const TileLayout layout{tensors_.dtype, tensors_.grad_input, lanes_};
  // A tile is dense in scratch: one slice, and, if a planar band has several, one channel.
  const int64_t step = lanes_ == Lanes::kRow && band.d.size() > 1 ? 1 : band.channels.size();
  for (int64_t c = 0; c < band.channels.size(); c += step) {
    const Range channels{band.channels.begin + c, band.channels.begin + c + step};
    for (int64_t d = 0; d < band.d.size(); ++d) {
      const int64_t cell = d * band.h.size() * band.w.size();
      store_tile(sums.first + c * sums.channel_stride + cell * sums.cell_stride,
                 {band.image, channels, band.d.begin + d, band.h, band.w}, layout, grad_input);
    }
  }
}

void ScatterBands::run(const void* grad_output, void* grad_input, const Executor& executor,
                       const AddTile& add_tile) const {
  const Windows& windows = tensors_.windows;
  const int64_t cells_per_window = windows.in_plane() / windows.out_plane();
  const int64_t look_ahead = in_place_ && exceeds_cache(windows, tensors_.dtype)
                                 ? std::min(cells_per_window, kMostLookAhead)
                                 : 0;
  parallel_for(executor, slots_, count_bands(), [&](int64_t task, int slot) {
    const Band band = this->band(task);
    const int64_t end = windows.plane_index({band.d.end - 1, band.h.end - 1, band.w.end});
    Sums sums = sums_of(band, grad_input, slot);
    const Range depths = windows_touching(windows.d, band.d);
    const Range rows = windows_touching(windows.h, band.h);
    const Range columns = windows_touching(windows.w, band.w);
    if (choices_ == Choices::kAnywhereInPlane) clear(sums, band.channels.size(), end);

    for (int64_t d = depths.begin; d < depths.end; ++d) {
      for (int64_t h = rows.begin; h < rows.end; h += shape_.rows) {
        for (int64_t w = columns.begin; w < columns.end; w += shape_.columns) {
          const Tile tile{band.image, band.channels, d, intersection({h, h + shape_.rows}, rows),
                          intersection({w, w + shape_.columns}, columns)};
          // Clearing only as far as the tile reaches leaves those cells in the cache for it.
          const int64_t last =
              windows.plane_index({last_cell(windows.d, d), last_cell(windows.h, tile.rows.end - 1),
                                   last_cell(windows.w, tile.columns.end - 1)});
          clear(sums, band.channels.size(), std::min(last + 1, end));
          add_tile({windows, lanes_, tile, gradients_of(tile, grad_output, slot), sums,
                    places_[slot], look_ahead},
                   slot);
        }
      }
    }
    clear(sums, band.channels.size(), end);
    if (!in_place_) store(band, sums, grad_input);
  });
}

}  // namespace poolkit::cpu::POOLKIT_TARGET
