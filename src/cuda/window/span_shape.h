// What a plan can tell about all the spans of a problem.
#pragma once

#include <algorithm>

#include "cuda/tuning.h"
#include "cuda/window/extents.h"

namespace poolkit::cuda {

/// The most real cells in a span.
inline int64_t most_cells(const SpanAxis& axis) {
  return std::clamp<int64_t>(axis.longest(), 1,
                             ceil_div(std::max<int64_t>(axis.cells(), 1), axis.step()));
}

inline Point most_cells(const Spans& spans) {
  return {most_cells(spans.d), most_cells(spans.h), most_cells(spans.w)};
}

/// The offsets from one cell of a span to the next. Spans of one cell may have any step.
template <class Offset>
Axes<Offset> steps_of(const Spans& spans, const Strides& strides) {
  const auto step = [](const SpanAxis& axis, int64_t stride) {
    return static_cast<Offset>(most_cells(axis) > 1 ? axis.step() * stride : 0);
  };
  return {0, 0, step(spans.d, strides.d), step(spans.h, strides.h), step(spans.w, strides.w)};
}

/// Whether a thread for each span of a tensor would read it without coalescing.
inline bool are_far_apart(const Spans& spans, const Strides& strides) {
  const SpanAxis& inner = spans.w.cells() > 1 ? spans.w : spans.h.cells() > 1 ? spans.h : spans.d;
  return !Layout::of(in_extents(spans), strides).is_channels_last() &&
         inner.cells() > tuning::kMostCellsApart * inner.results() &&
         most_cells(inner) > tuning::kMostCellsApart;
}

}  // namespace poolkit::cuda
