// One window of geometry/window.h, in a kernel's own integer type.
#pragma once

#include "cuda/device/platform.h"
#include "geometry/window.h"

namespace poolkit::cuda {

/// The real taps [begin, end) of one window on one axis.
template <class Offset>
struct Taps {
  POOLKIT_DEVICE Taps(const WindowAxis& axis, Offset window)
      : first_cell(static_cast<Offset>(axis.cell(window, 0))),
        dilation(static_cast<Offset>(axis.dilation)),
        end(static_cast<Offset>(axis.kernel)) {
    // Most windows lie within the data, and are spared the 64-bit divisions.
    if (first_cell >= 0 && cell(end - 1) < static_cast<Offset>(axis.in)) return;
    const Range real = axis.taps(window);
    begin = real.empty() ? 0 : static_cast<Offset>(real.begin);
    end = real.empty() ? 0 : static_cast<Offset>(real.end);
  }

  POOLKIT_DEVICE bool empty() const { return begin == end; }
  POOLKIT_DEVICE Offset cell(Offset tap) const { return first_cell + tap * dilation; }

  Offset first_cell, dilation, begin = 0, end;
};

}  // namespace poolkit::cuda
