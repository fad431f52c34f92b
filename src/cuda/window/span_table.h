// The spans of geometry/spans.h cost 64-bit divisions. A first launch works each out once, for
// every place along each axis, and the kernel then looks them up.
#pragma once

#include "core/arena.h"
#include "cuda/device/launch.h"
#include "cuda/tuning.h"
#include "cuda/window/span_shape.h"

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

}  // namespace poolkit::cuda
