#include "cpu/max_pool/scatter.h"

#include <cstdint>

#include "cpu/simd/target.h"

POOLKIT_SIMD_BEGIN
namespace {

// A window, by its place in the output and by the cell under its first tap.
struct Window {
  int64_t row, column;
  int64_t top, left;
  int64_t origin;  // That cell's plane index, counted from the first of the sums.
};

// cell_of(index, window) is counted like the origin. missed(index, window) hears of the rest.
// Everything comes by value, so that the stores to the sums leave it in registers.
template <class Index, class CellOf, class Missed>
HWY_INLINE void scatter(const Scatter& job, const TileData<Index> indices, const CellOf cell_of,
                        const Missed missed) {
  const Tile tile = job.tile;
  const Windows windows = job.windows;
  const TileData<float> gradients = job.gradients;
  const Sums sums = job.sums;
  const auto count = static_cast<uint64_t>(sums.cells.size());
  const int64_t front = windows.d.cell(tile.depth, 0);

  const auto window_at = [&](int64_t h, int64_t w) {
    Window window{tile.rows.begin + h, tile.columns.begin + w};
    window.top = windows.h.cell(window.row, 0);
    window.left = windows.w.cell(window.column, 0);
    window.origin = windows.plane_index({front, window.top, window.left}) - sums.cells.begin;
    return window;
  };
  const auto add = [&](Index index, const Window& window, float gradient, float* channel,
                       int64_t cell_stride) {
    const int64_t cell = cell_of(index, window);
    if (HWY_LIKELY(static_cast<uint64_t>(cell) < count)) {
      channel[cell * cell_stride] += gradient;
    } else {
      missed(index, window);
    }
  };

  if (job.lanes == Lanes::kRow) {
    for (int64_t c = 0; c < tile.channels.size(); ++c) {
      float* const channel = sums.first + c * sums.channel_stride;
      for (int64_t h = 0; h < tile.rows.size(); ++h) {
        const Index* index = indices.first + c * indices.strides.c + h * indices.strides.h;
        const float* gradient = gradients.first + c * gradients.strides.c + h * gradients.strides.h;
        for (Window window = window_at(h, 0); window.column < tile.columns.end; ++window.column) {
          add(*index, window, *gradient, channel, 1);
          index += indices.strides.w;
          gradient += gradients.strides.w;
          window.left += windows.w.stride;
          window.origin += windows.w.stride;
        }
      }
    }
    return;
  }
  const int64_t channels = tile.channels.size();
  for (int64_t h = 0; h < tile.rows.size(); ++h) {
    for (int64_t w = 0; w < tile.columns.size(); ++w) {
      const Window window = window_at(h, w);
      const Index* const index = indices.first + indices.strides.cell(h, w);
      const float* const gradient = gradients.first + gradients.strides.cell(h, w);
      for (int64_t c = 0; c < channels; ++c) {
        add(index[c * indices.strides.c], window, gradient[c * gradients.strides.c], sums.first + c,
            sums.cell_stride);
      }
    }
  }
}

constexpr auto kIgnore = [](auto /*index*/, const Window& /*window*/) {};

// Between the window's first real cell and its last, in scan order. That is near enough, since a
// band is never cut along an axis inside one that the window spans.
HWY_NOINLINE bool is_near(const Windows& windows, Point window, int64_t cell) {
  const Range d = cells_under(windows.d, {window.d, window.d + 1});
  const Range h = cells_under(windows.h, {window.h, window.h + 1});
  const Range w = cells_under(windows.w, {window.w, window.w + 1});
  return !d.empty() && !h.empty() && !w.empty() &&
         cell >= windows.plane_index({d.begin, h.begin, w.begin}) &&
         cell <= windows.plane_index({d.end - 1, h.end - 1, w.end - 1});
}

}  // namespace

void Scatter::by_offset(TileData<uint32_t> offsets) const {
  // kNoIndex is further than any plane reaches.
  const auto cell_of = [](uint32_t offset, const Window& window) { return window.origin + offset; };
  scatter(*this, offsets, cell_of, kIgnore);
}

template <class Index>
void Scatter::by_tap(TileData<Index> indices, const TapOffset* taps) const {
  const auto rows = static_cast<uint64_t>(windows.h.in);
  const auto columns = static_cast<uint64_t>(windows.w.in);
  const auto cell_of = [=](Index index, const Window& window) {
    const TapOffset& tap = taps[static_cast<Index>(index + 1)];
    // A tap in the padding of the depth axis falls outside the plane by itself.
    const bool is_real = static_cast<uint64_t>(window.top + tap.rows) < rows &&
                         static_cast<uint64_t>(window.left + tap.columns) < columns;
    return HWY_LIKELY(is_real) ? window.origin + tap.cells : -1;
  };
  scatter(*this, indices, cell_of, kIgnore);
}

template <class Index>
bool Scatter::by_cell(TileData<Index> indices) const {
  bool all_near = true;
  scatter(
      *this, indices,
      [first = sums.cells.begin](Index cell, const Window&) { return cell - first; },
      [&](Index cell, const Window& window) {
        all_near &= cell < 0 || is_near(windows, {tile.depth, window.row, window.column}, cell);
      });
  return all_near;
}

template void Scatter::by_tap(TileData<uint8_t>, const TapOffset*) const;
template void Scatter::by_tap(TileData<uint16_t>, const TapOffset*) const;
template bool Scatter::by_cell(TileData<int32_t>) const;
template bool Scatter::by_cell(TileData<int64_t>) const;

void list_taps(const Windows& windows, TapOffset* taps) {
  *taps++ = {0, INT32_MIN, INT32_MIN};
  for (int64_t d = 0; d < windows.d.span(); d += windows.d.dilation) {
    for (int64_t h = 0; h < windows.h.span(); h += windows.h.dilation) {
      for (int64_t w = 0; w < windows.w.span(); w += windows.w.dilation) {
        *taps++ = {static_cast<int32_t>(windows.plane_index({d, h, w})), static_cast<int32_t>(h),
                   static_cast<int32_t>(w)};
      }
    }
  }
}

POOLKIT_SIMD_END
