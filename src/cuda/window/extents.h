// The extents of the tensors on either side of a window operator.
#pragma once

#include "cuda/device/layout.h"
#include "geometry/window.h"

namespace poolkit::cuda {

inline Extents in_extents(const Windows& windows) {
  return {windows.batch, windows.channels, windows.d.in, windows.h.in, windows.w.in};
}

inline Extents out_extents(const Windows& windows) {
  return {windows.batch, windows.channels, windows.d.out, windows.h.out, windows.w.out};
}

}  // namespace poolkit::cuda
