// The planar slides. In both, a row of padding repeats the nearest real one, which changes no
// maximum, and the last vector of a row overlaps the one before it instead of passing the end.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <type_traits>

#include "core/arithmetic.h"
#include "cpu/max_pool/sliding/row_windows.h"

POOLKIT_SIMD_BEGIN

template <Padded kSides>
inline constexpr std::integral_constant<Padded, kSides> kPadded;

/// For narrow planes. One vector of windows walks down each plane, with the maxima of unfinished
/// windows in registers, so a row has no cost of its own.
template <class Row, Padded kSides>
HWY_NOINLINE void slide_down(const Slide& job, int64_t column) {
  using Maximum = typename Row::Maximum;
  const Row windows(job);
  const typename Row::Edge edge(job, column);
  const WindowAxis h = job.h;
  const int64_t width = job.w.in;
  const int64_t out_width = job.w.out;
  const int64_t row_step = job.index_steps.h;
  const int64_t look_ahead = job.look_ahead;
  const int64_t whole_windows = std::min(windows_before_end(h), h.out);

  for (int64_t c = 0; c < job.channels; ++c) {
    const auto* const plane = job.plane<typename Row::From>(c) + job.w.cell(column, 0);
    auto* to = job.to.plane<typename Row::To>(c) + column;
    const auto reduce = [&](int64_t row) POOLKIT_INLINE_LAMBDA {
      prefetch(plane + row * width, look_ahead);
      if (Row::kBytes > kLineBytes) prefetch(plane + row * width, look_ahead + kLineBytes);
      return windows.template reduce<kSides>(plane + row * width, edge)
          .moved(Maximum::splat(row * row_step));
    };
    Maximum latest = reduce(0);
    Maximum unfinished[std::max(Row::kShared, 1)];
    for (Maximum& one : unfinished) one = latest;
    const auto share_latest = [&]() POOLKIT_INLINE_LAMBDA {
      for (int i = 0; i < Row::kShared; ++i) {
        unfinished[i] = i + 1 < Row::kShared ? unfinished[i + 1].or_else(latest) : latest;
      }
    };
    const auto finish = [&](int64_t window, const auto& real_row) POOLKIT_INLINE_LAMBDA {
      const int64_t top = window * Row::kStride - h.pad;
      Maximum best = real_row(top + Row::kShared);
      if constexpr (Row::kShared > 0) best = unfinished[0].or_else(best);
      if constexpr (Row::kStride == 2) best = best.or_else(real_row(top + Row::kShared + 1));
      share_latest();
      windows.store(best.moved(Maximum::splat(-top * row_step)), to);
      to += out_width;
    };
    const auto inner_row = [&](int64_t row) POOLKIT_INLINE_LAMBDA {
      return latest = reduce(Row::kShared == 0 ? std::max<int64_t>(row, 0) : row);
    };
    const auto outer_row = [&](int64_t row) POOLKIT_INLINE_LAMBDA {
      return row < h.in ? inner_row(row) : latest;
    };

    if constexpr (Row::kShared > 1) {
      for (int64_t row = 1; row < Row::kShared - h.pad; ++row) {
        outer_row(row);
        share_latest();
      }
    }
    int64_t window = 0;
    for (; window < whole_windows; ++window) finish(window, inner_row);
    for (; window < h.out; ++window) finish(window, outer_row);
  }
}

/// For wide planes: row by row, in the order of memory, with the shared rows kept in scratch.
template <class Row>
HWY_NOINLINE void slide_across(const Slide& job) {
  using Maximum = typename Row::Maximum;
  const Row windows(job);
  const WindowAxis h = job.h;
  const int64_t width = job.w.in;
  const int64_t last = job.w.out - Row::kWidth;
  const int64_t row_step = job.index_steps.h;
  const int64_t look_ahead = job.look_ahead;
  const typename Row::Edge left(job, 0);
  const typename Row::Edge right(job, last);
  // The vectors between those two move left if the last of them would touch padding.
  const int64_t inner_span = round_up(last, Row::kWidth) - Row::kWidth;
  const int64_t inner_end = std::min(Row::kWidth + inner_span, windows_before_end(job.w));
  auto* const ring = reinterpret_cast<typename Maximum::Kept*>(job.kept_rows);
  const int64_t kept_pitch = inner_span / Row::kWidth + 2;
  clear_kept_row<Row>(job, kept_pitch);

  for (int64_t c = 0; c < job.channels; ++c) {
    const auto* const plane = job.plane<typename Row::From>(c) - job.w.pad;
    auto* to = job.to.plane<typename Row::To>(c);
    std::array<typename Maximum::Kept*, Row::kShared + 1> kept;
    kept.fill(ring);
    for (int64_t window = -lead_windows(h); window < h.out; ++window) {
      const int64_t top = window * Row::kStride - h.pad;
      std::array<const typename Row::From*, Row::kKernel> rows;
      typename Row::Index row_indices[Row::kKernel];
      for (int tap = 0; tap < Row::kKernel; ++tap) {
        const int64_t row = std::min(std::max<int64_t>(top + tap, 0), h.in - 1);
        rows[tap] = plane + row * width;
        row_indices[tap] = Maximum::splat((row - top) * row_step);
      }
      int64_t at = 0;
      const auto vector = [&](int64_t column, auto sides) POOLKIT_INLINE_LAMBDA {
        const auto& edge = sides == Padded::kLeft ? left : right;
        Maximum best, row;
        for (int tap = 0; tap < Row::kKernel; ++tap) {
          const auto* const first = rows[tap] + column * Row::kStride;
          for (int64_t byte = 0; tap >= Row::kShared && byte < Row::kBytes; byte += kLineBytes) {
            prefetch(first, look_ahead + byte);
          }
          row = tap < Row::kShared ? kept[tap][at].load()
                                   : windows.template reduce<sides()>(first, edge);
          best = tap == 0 ? row.moved(row_indices[0]) : best.or_else(row.moved(row_indices[tap]));
        }
        if constexpr (Row::kShared > 0) kept.back()[at++].store(row);
        windows.store(best, to + column);
      };
      vector(0, kPadded<Padded::kLeft>);
      for (int64_t column = inner_end - inner_span; column < inner_end; column += Row::kWidth) {
        vector(column, kPadded<Padded::kNeither>);
      }
      vector(last, kPadded<Padded::kRight>);

      if (window >= 0) to += last + Row::kWidth;
      if constexpr (Row::kShared > 1) {
        for (int i = 0; i < Row::kShared; ++i) kept[i] = kept[i + 1];
        kept.back() += kept_pitch;
        if (kept.back() == ring + kept.size() * kept_pitch) kept.back() = ring;
      }
    }
  }
}

/// Empirical: with stride 2, each tap takes two loads, and vectors of floats are quicker if few of
/// those cross a line. Other narrow vectors serve only short rows.
template <class T>
constexpr bool prefers_half_lines(int64_t stride) {
  return std::is_same_v<T, float> && stride == 2;
}

template <class Row>
void slide_planes(const Slide& job) {
  constexpr bool kIsWidest = sizeof(Row::Maximum::key) == kVectorBytes;
  constexpr int64_t kMostVectorsDown = Row::kStride == 1 ? 4 : kIsWidest ? 1 : 2;  // Empirical.
  if constexpr (kIsWidest || (prefers_half_lines<typename Row::To>(Row::kStride) &&
                              sizeof(Row::Maximum::key) == kLineBytes / 2)) {
    if (job.w.out > kMostVectorsDown * Row::kWidth) return slide_across<Row>(job);
  }
  const int64_t last = std::max<int64_t>(job.w.out - Row::kWidth, 0);
  for (int64_t column = 0; column < job.w.out; column += Row::kWidth) {
    const int64_t first = std::min(column, last);
    auto slide = slide_down<Row, Padded::kBoth>;
    if constexpr (kIsWidest && kMostVectorsDown > 1) {
      if (job.w.cell(first, 0) >= 0 && last > 0) slide = slide_down<Row, Padded::kRight>;
      if (first + Row::kWidth <= windows_before_end(job.w)) slide = slide_down<Row, Padded::kLeft>;
    }
    slide(job, first);
  }
}

POOLKIT_SIMD_END
