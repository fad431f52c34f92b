// The extents of the tensors on either side of a window operator.
#pragma once

#include "cuda/device/layout.h"
#include "geometry/spans.h"

namespace poolkit::cuda {

inline Extents in_extents(const Windows& windows) {
  return {windows.batch, windows.channels, windows.d.in, windows.h.in, windows.w.in};
}

inline Extents out_extents(const Windows& windows) {
  return {windows.batch, windows.channels, windows.d.out, windows.h.out, windows.w.out};
}

inline Extents extents_of(int64_t batch, int64_t channels, Point plane) {
  return {batch, channels, plane.d, plane.h, plane.w};
}

inline Extents in_extents(const Spans& spans) {
  return extents_of(spans.batch, spans.channels, spans.cells());
}

inline Extents out_extents(const Spans& spans) {
  return extents_of(spans.batch, spans.channels, spans.results());
}

}  // namespace poolkit::cuda
