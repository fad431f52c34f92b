// The channels-last slide, for values alone. It reads and writes in the order of memory, which
// matters more here than anything else, so the rows that windows share are kept in scratch and not
// in registers.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "core/arithmetic.h"
#include "cpu/max_pool/best.h"
#include "cpu/max_pool/cells.h"
#include "cpu/max_pool/sliding/slide.h"

POOLKIT_SIMD_BEGIN

/// One row of windows. A tap in the padding repeats the nearest real one, which changes no maximum.
template <class Cells, int kKernel, int kStride>
class PixelRow {
 public:
  using Maximum = Best<typename Cells::Tag, false>;
  static constexpr int64_t kWidth = Maximum::kWidth;
  static constexpr int kShared = kKernel - kStride;

  static int64_t vectors_in_row(const Slide& job) {
    return job.w.out * ceil_div(job.channels, kWidth);
  }

  static HWY_NOINLINE void slide(const Slide& job, int64_t window) {
    PixelRow row(job, window);
    const WindowAxis& w = job.w;
    const int64_t inner_end = windows_before_end(w);
    for (int64_t begin = 0, end = 0; begin < w.out; begin = end) {
      end = w.cell(begin, 0) < 0 ? begin + 1 : std::clamp(inner_end, begin + 1, w.out);
      row.pool(job, {begin, end});
    }
  }

 private:
  using From = typename Cells::From;
  using To = typename Cells::To;
  using Kept = typename Maximum::Kept;

  static int64_t nearest_real(const WindowAxis& axis, int64_t window, int tap) {
    return std::clamp<int64_t>(axis.cell(window, tap), 0, axis.in - 1);
  }

  HWY_INLINE PixelRow(const Slide& job, int64_t window)
      : cells_(job.dtype),
        look_ahead_(job.look_ahead),
        to_(job.to.plane<To>(0) + std::max<int64_t>(window, 0) * job.to.strides.h) {
    const int64_t kept_pitch = vectors_in_row(job);
    for (int tap = 0; tap < kKernel; ++tap) {
      const int64_t row = nearest_real(job.h, window, tap);
      kept_[tap] = reinterpret_cast<Kept*>(job.kept_rows) + row % std::max(kShared, 1) * kept_pitch;
      if (tap < kShared) continue;
      fresh_[tap - kShared] = job.plane<From>(0) + row * job.from_strides.h;
    }
  }

  // Neighbouring windows that have the same real taps.
  HWY_INLINE void pool(const Slide& job, Range windows) {
    std::array<int64_t, kKernel> taps;
    for (int tap = 0; tap < kKernel; ++tap) {
      taps[tap] = nearest_real(job.w, windows.begin, tap) * job.from_strides.w;
    }
    const auto vector = [&](int64_t from, To* to) POOLKIT_INLINE_LAMBDA {
      Maximum best, row;
      for (int tap = 0; tap < kKernel; ++tap) {
        row = tap < kShared ? kept_[tap][kept_at_].load()
                            : reduce(fresh_[tap - kShared] + from, taps);
        best = tap == 0 ? row : best.or_else(row);
      }
      if constexpr (kShared > 0) kept_[kKernel - 1][kept_at_++].store(row);
      prefetch_output(to);
      Cells::store(cells_.bits_of(best.key), to);
    };

    const int64_t from_pitch = kStride * job.from_strides.w;
    const int64_t to_pitch = job.to.strides.w;
    const bool is_one_run = from_pitch == job.channels && to_pitch == job.channels;
    const int64_t runs = is_one_run ? 1 : windows.size();
    const int64_t last = job.channels * (is_one_run ? windows.size() : 1) - kWidth;
    for (int64_t run = 0; run < runs; ++run) {
      To* const to = to_ + (windows.begin + run) * to_pitch;
      for (int64_t i = 0; i < last; i += kWidth) vector(run * from_pitch + i, to + i);
      vector(run * from_pitch + last, to + last);
    }
  }

  HWY_INLINE Maximum reduce(const From* first, const std::array<int64_t, kKernel>& taps) const {
    Maximum best;
    for (int tap = 0; tap < kKernel; ++tap) {
      if (tap >= kShared) prefetch(first + taps[tap], look_ahead_);
      const Maximum own{cells_.key_of(Cells::load(first + taps[tap])), Maximum::splat(0)};
      best = tap == 0 ? own : best.or_else(own);
    }
    return best;
  }

  Cells cells_;
  int64_t look_ahead_;
  To* to_;
  int64_t kept_at_ = 0;
  std::array<const From*, kStride> fresh_;
  std::array<Kept*, kKernel> kept_;
};

template <class Cells, int kKernel, int kStride>
void slide_pixels(const Slide& job) {
  using Row = PixelRow<Cells, kKernel, kStride>;
  clear_kept_row<Row>(job, Row::vectors_in_row(job));
  for (int64_t window = -lead_windows(job.h); window < job.h.out; ++window) Row::slide(job, window);
}

POOLKIT_SIMD_END
