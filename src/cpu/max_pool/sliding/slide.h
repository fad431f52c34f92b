// A slide pools one depth slice of a tile in a single pass: each input row is read once and reduced
// along its width, and the rows that the next window shares are kept. Types are erased here.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "core/strides.h"
#include "cpu/window/tile.h"
#include "poolkit/tensor.h"

namespace poolkit::cpu::POOLKIT_TARGET {

/// Where maxima go. Their indices, if any, are int32 and lie `index_offset` bytes further on.
struct MaximaAt {
  std::byte* first;
  Strides strides;

  template <class T>
  T* plane(int64_t channel) const {
    return reinterpret_cast<T*>(first) + channel * strides.c;
  }
};

/// The most taps of a window that may lie in the padding at either end of an axis.
constexpr int64_t most_padding_before(int64_t kernel) { return kernel / 2; }
constexpr int64_t most_padding_after(int64_t kernel) { return kernel / 2 + (kernel > 2 ? 1 : 0); }

struct Slide {
  const std::byte* from;  ///< The first real cell.
  Strides from_strides;
  MaximaAt to;
  int64_t channels;
  WindowAxis h, w;
  DType dtype;
  Point index_steps;
  int64_t index_offset;
  /// How many bytes beyond a row to prefetch.
  int64_t look_ahead;
  /// Room for kernel - stride + 1 rows of windows: of one plane, or of pixels, in whole vectors.
  std::byte* kept_rows;

  template <class T>
  const T* plane(int64_t channel) const {
    return reinterpret_cast<const T*>(from) + channel * from_strides.c;
  }
};

/// How many windows before the first it takes to read the real rows that they share with it. They
/// write junk to the first row of the result.
inline int64_t lead_windows(const WindowAxis& axis) {
  return axis.kernel == axis.stride ? 0
                                    : std::max<int64_t>(axis.kernel - axis.stride - axis.pad, 1);
}

/// The leading windows read the first kept row before it is written, and must find no NaN there.
template <class Row>
void clear_kept_row(const Slide& job, int64_t vectors) {
  if (Row::kShared > 0)
    std::memset(job.kept_rows, 0, vectors * sizeof(typename Row::Maximum::Kept));
}

inline constexpr int64_t kMostSlices = 3;

/// The maximum of the slides under one depth of windows, which are dense and in scan order.
struct SliceMerge {
  std::array<const std::byte*, kMostSlices> slices;
  int64_t count;
  int64_t first_index, index_step;
  std::byte* to;
  /// `to` is made of runs, each at least a vector long and `pitch` elements after the last.
  int64_t runs, length, pitch;
  DType dtype;
  int64_t index_offset;
};

/// The code for one type, layout and window.
struct Slider {
  int64_t vector;     ///< Elements in a vector.
  int64_t cell_size;  ///< Bytes of a maximum.
  /// A planar slide reads up to kernel + stride * vector elements beyond each end of a row. If a
  /// row of windows is shorter than a vector, it also writes that far.
  void (*slide)(const Slide&);
  void (*merge)(const SliceMerge&);
};

/// `slide` is null unless the window is one of the few that have code.
Slider value_slider(DType dtype, Lanes lanes, const WindowAxis& w);
/// The same with indices. The maxima are float32.
Slider indexed_slider(DType dtype, Lanes lanes, const WindowAxis& w);

}  // namespace poolkit::cpu::POOLKIT_TARGET
