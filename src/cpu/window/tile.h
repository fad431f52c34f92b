// The pieces into which window operators cut their work, and how they lie in tensors and in
// scratch.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "core/strides.h"
#include "geometry/window.h"

namespace poolkit::cpu::POOLKIT_TARGET {

/// What the lanes of a vector run across: a planar row, or the channels of a pixel.
enum class Lanes { kRow, kChannels };

/// A size, a place or a stride on each axis of a tile, outermost first.
using Triple = std::array<int64_t, 3>;

/// Tiles lie in scratch as [channel][row][column] or [row][column][channel].
inline Triple in_memory_order(Lanes lanes, int64_t channel, int64_t row, int64_t column) {
  return lanes == Lanes::kRow ? Triple{channel, row, column} : Triple{row, column, channel};
}

/// Whether vectors can run that way through a tensor.
inline bool is_contiguous(Lanes lanes, const Strides& strides) {
  return (lanes == Lanes::kRow ? strides.w : strides.c) == 1;
}

/// The better way for a tensor. An axis of one element has stride 1 but fills no vector.
inline Lanes lanes_for(const Windows& windows, const Strides& strides) {
  const bool rows_are_worse = strides.w != 1 || (windows.w.in == 1 && windows.channels > 1);
  return strides.c == 1 && rows_are_worse ? Lanes::kChannels : Lanes::kRow;
}

/// How many elements from its start an input may be read, or 0 if it has gaps or an axis that
/// runs backwards.
inline int64_t readable_elements(const Windows& windows, const Strides& strides) {
  if (std::min({strides.n, strides.c, strides.d, strides.h, strides.w}) < 0) return 0;
  const int64_t end = strides.plane(windows.batch - 1, windows.channels - 1) +
                      strides.cell(windows.d.in - 1, windows.h.in - 1, windows.w.in - 1) + 1;
  return end > windows.batch * windows.channels * windows.in_plane() ? 0 : end;
}

/// In scratch, an index with this bit stands for a window with no real cell.
inline constexpr uint32_t kNoIndex = 1U << 31;

struct TileShape {
  int64_t channels = 1, rows = 1, columns = 1;

  int64_t size() const { return channels * rows * columns; }
};

/// A box in one depth slice of one image. It holds windows, unless it is said to hold cells.
struct Tile {
  int64_t image = 0;
  Range channels;
  int64_t depth = 0;
  Range rows, columns;

  int64_t size() const { return channels.size() * rows.size() * columns.size(); }
  Triple extent(Lanes lanes) const {
    return in_memory_order(lanes, channels.size(), rows.size(), columns.size());
  }
  int64_t offset_in(const Strides& strides) const {
    return strides.plane(image, channels.begin) + strides.cell(depth, rows.begin, columns.begin);
  }
  bool lies_behind(const Tile& before) const {
    return depth == before.depth + 1 && image == before.image && channels == before.channels &&
           rows == before.rows && columns == before.columns;
  }
  /// The strides of a dense copy.
  Strides dense_strides(Lanes lanes) const {
    if (lanes == Lanes::kRow) return {.c = rows.size() * columns.size(), .h = columns.size()};
    return {.h = columns.size() * channels.size(), .w = channels.size()};
  }
};

/// The size of the fewest equal pieces that are not much above `most`.
inline int64_t even_piece(int64_t total, int64_t most) {
  most = std::max<int64_t>(most, 1);
  return ceil_div(total, std::max<int64_t>((total + most / 2) / most, 1));
}

/// Cells from the first tap of a window to the last tap of the one `count - 1` further on.
inline int64_t reach(const WindowAxis& axis, int64_t count) {
  return (count - 1) * axis.stride + axis.span();
}

/// The real cells within the reach of some windows.
inline Range cells_under(const WindowAxis& axis, Range windows) {
  const int64_t first = axis.cell(windows.begin, 0);
  return intersection({first, first + reach(axis, windows.size())}, {0, axis.in});
}

/// How many windows end before the padding after the data starts.
inline int64_t windows_before_end(const WindowAxis& axis) {
  return (axis.in + axis.pad - axis.span() + axis.stride) / axis.stride;
}

/// A lone window has no neighbour, whatever its stride.
inline int64_t effective_stride(const WindowAxis& axis) {
  return axis.out == 1 ? axis.span() : axis.stride;
}

/// The cells that neighbouring windows share.
inline int64_t overlap(const WindowAxis& axis) {
  return std::max<int64_t>(axis.span() - effective_stride(axis), 0);
}

/// The fewest windows whose own cells are `ratio` times those they share with the next tile.
inline int64_t windows_to_dilute(const WindowAxis& axis, int64_t ratio) {
  return std::clamp<int64_t>(ceil_div(ratio * overlap(axis), axis.stride), 1, axis.out);
}

/// The axis of a block that holds just `cells`, and gives just `windows`.
inline WindowAxis cropped(WindowAxis axis, Range windows, Range cells) {
  axis.pad = cells.empty() ? 0 : cells.begin - axis.cell(windows.begin, 0);
  axis.in = cells.size();
  axis.out = windows.size();
  return axis;
}

}  // namespace poolkit::cpu::POOLKIT_TARGET
