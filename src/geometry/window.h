// Where windows lie, and how a maximum's position is numbered.
#pragma once

#include <cstdint>

#include "core/arithmetic.h"
#include "core/portable.h"
#include "geometry/range.h"
#include "poolkit/window.h"

namespace poolkit {

/// One spatial axis. The default is an axis that is absent.
struct WindowAxis {
  int64_t in = 1;
  int64_t out = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad = 0;        ///< Before the data.
  int64_t pad_after = 0;  ///< Beside `out`, only the divisor of an average depends on it.

  /// Cells from a window's first tap to its last.
  POOLKIT_HD int64_t span() const { return (kernel - 1) * dilation + 1; }

  /// The cell under a tap of a window. It may lie in the padding.
  POOLKIT_HD int64_t cell(int64_t window, int64_t tap) const {
    return window * stride - pad + tap * dilation;
  }

  /// The taps of a window that land on real cells.
  POOLKIT_HD Range taps(int64_t window) const {
    const int64_t first = cell(window, 0);
    if (first >= in) return {};
    return {first < 0 ? ceil_div(-first, dilation) : 0,
            first + span() > in ? ceil_div(in - first, dilation) : kernel};
  }

  /// The taps of a window that land on real cells or padding, and not in ceil_mode's overhang.
  POOLKIT_HD int64_t padded_taps(int64_t window) const {
    const int64_t room = in + pad_after - cell(window, 0);
    return room >= span() ? kernel : ceil_div(room, dilation);
  }

  /// The windows whose span holds a cell. With dilation, not all of them have a tap on it.
  POOLKIT_HD Range windows_over(int64_t at) const {
    const int64_t earliest = at + pad - span() + 1;
    return intersection({earliest > 0 ? ceil_div(earliest, stride) : 0, (at + pad) / stride + 1},
                        {0, out});
  }

  /// What `out` is; 0 if no window fits.
  int64_t count_windows(bool ceil_mode) const {
    const int64_t travel = in + pad + pad_after - span() + (ceil_mode ? stride - 1 : 0);
    if (travel < 0) return 0;
    const int64_t last = travel / stride;
    return ceil_mode && cell(last, 0) >= in ? last : last + 1;
  }

  /// The pad before and after together that gives ceil(in / stride) windows.
  int64_t same_padding() const {
    const int64_t overhang = (ceil_div(in, stride) - 1) * stride + span() - in;
    return overhang > 0 ? overhang : 0;
  }
};

/// A cell, a window or a tap, by its place on the three axes; or the extent of a plane.
struct Point {
  int64_t d = 0, h = 0, w = 0;

  // For an extent.
  POOLKIT_HD int64_t count() const { return d * h * w; }
  POOLKIT_HD int64_t index_of(Point at) const { return (at.d * h + at.h) * w + at.w; }
  POOLKIT_HD Point point_at(int64_t index) const {
    return {index / (h * w), index / w % h, index % w};
  }
};

/// The whole geometry. 1-D and 2-D pooling leave the leading axes absent.
struct Windows {
  int64_t batch = 1;
  int64_t channels = 1;
  WindowAxis d, h, w;

  POOLKIT_HD int64_t in_plane() const { return d.in * h.in * w.in; }
  POOLKIT_HD int64_t out_plane() const { return d.out * h.out * w.out; }
  POOLKIT_HD int64_t taps() const { return d.kernel * h.kernel * w.kernel; }

  POOLKIT_HD Point cell(Point window, Point tap) const {
    return {d.cell(window.d, tap.d), h.cell(window.h, tap.h), w.cell(window.w, tap.w)};
  }
  POOLKIT_HD bool is_real(Point at) const {
    return at.d >= 0 && at.d < d.in && at.h >= 0 && at.h < h.in && at.w >= 0 && at.w < w.in;
  }

  POOLKIT_HD int64_t plane_index(Point at) const { return (at.d * h.in + at.h) * w.in + at.w; }
  POOLKIT_HD int64_t window_index(Point tap) const {
    return (tap.d * h.kernel + tap.h) * w.kernel + tap.w;
  }
  POOLKIT_HD Point tap_of(int64_t index) const {
    return {index / (h.kernel * w.kernel), index / w.kernel % h.kernel, index % w.kernel};
  }

  /// The index that reports a tap of a window, in plane image * channels + channel.
  POOLKIT_HD int64_t index_of(IndexKind kind, int64_t plane, Point window, Point tap) const {
    const Point at = cell(window, tap);
    switch (kind) {
      case IndexKind::kWindow: return window_index(tap);
      case IndexKind::kTensor: return plane * in_plane() + plane_index(at);
      case IndexKind::kTensorColumnMajor:
        return plane * in_plane() + (at.w * h.in + at.h) * d.in + at.d;
      default: return plane_index(at);
    }
  }

  /// The plane index of the cell that a kPlane or kWindow index names; -1 for none or for padding.
  POOLKIT_HD int64_t named_cell(IndexKind kind, Point window, int64_t index) const {
    if (kind == IndexKind::kPlane || index < 0) return index;
    const Point at = cell(window, tap_of(index));
    return is_real(at) ? plane_index(at) : -1;
  }
};

}  // namespace poolkit
