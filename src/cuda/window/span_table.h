// The spans of geometry/spans.h cost 64-bit divisions. A first launch works each out once, for
// every place along each axis, and the kernel then looks them up.
#pragma once

#include <algorithm>

#include "core/arena.h"
#include "cuda/device/launch.h"
#include "cuda/tuning.h"
#include "cuda/window/extents.h"

namespace poolkit::cuda {

/// A Span in a kernel's own integer type.
template <class Offset>
struct alignas(2 * sizeof(Offset)) Run {
  Offset first, count;

  POOLKIT_DEVICE static Run of(poolkit::Span span) {
    return {static_cast<Offset>(span.first), static_cast<Offset>(span.count)};
  }
};

using SpanAxisOf = SpanAxis Spans::*;

template <class Entry, class Rule>
struct Tabulate {
  Grid grid() const { return {ceil_div(lengths.d + lengths.h + lengths.w, tuning::kThreads)}; }

  POOLKIT_DEVICE void operator()(int64_t block) const {
    last_phase([&](int thread) {
      const int64_t d = block * tuning::kThreads + thread, h = d - lengths.d, w = h - lengths.h;
      if (w >= lengths.w) return;
      const SpanAxisOf axis = h < 0 ? &Spans::d : w < 0 ? &Spans::h : &Spans::w;
      write_global(entries + d, rule(axis, h < 0 ? d : w < 0 ? h : w));
    });
  }

  Rule rule;
  Point lengths;
  Entry* entries;
};

/// An Entry for each place along each of three axes, in the workspace.
template <class Entry>
class SpanTable {
 public:
  SpanTable(Point lengths, Arena& arena)
      : lengths_(lengths), d_(arena.take<Entry>(lengths.d + lengths.h + lengths.w)) {
    if (arena.is_measuring()) return;
    h_ = d_ + lengths.d;
    w_ = h_ + lengths.h;
  }

  /// rule(axis, place) gives an entry.
  template <class Rule>
  void fill(const Rule& rule, void* stream) const {
    launch(Tabulate<Entry, Rule>{rule, lengths_, d_}, stream);
  }

  POOLKIT_HD const Entry* d() const { return d_; }
  POOLKIT_HD const Entry* h() const { return h_; }
  POOLKIT_HD const Entry* w() const { return w_; }

 private:
  Point lengths_;
  Entry *d_, *h_ = nullptr, *w_ = nullptr;
};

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
