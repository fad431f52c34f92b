#include <algorithm>
#include <array>

#include "cpu/avg_pool/channel_lanes/job.h"
#include "cpu/simd/hints.h"
#include "cpu/simd/storage.h"

POOLKIT_SIMD_BEGIN
namespace {

// The terms of two windows, one above the other.
struct Overlap {
  int64_t upper, both, lower;  // The rows under only the first, and so on.
  int64_t taps, new_taps;      // Of each row. The new ones are not under the window to the left.

  bool operator==(const Overlap&) const = default;
};

// Such pairs along a row. Pitches are in bytes.
template <class T>
struct Run {
  const T* from;
  T* to;
  int64_t pixels, channels;
  int64_t row_pitch, tap_pitch, from_step, to_pitch, to_step;
  float upper_divisor, lower_divisor;  // 0 where sums stay as they are.
};

template <int kVectors, class T>
HWY_INLINE void sum_pair(const Run<T>& run, const Overlap& overlap, int64_t channel) {
  using Sums = std::array<FloatVec, kVectors>;
  constexpr int64_t kBytes = kVectors * kLanes * sizeof(T);
  const Floats d;
  const auto fetch = [](const T* pixel) POOLKIT_INLINE_LAMBDA {
    for (int64_t byte = 0; byte < kBytes; byte += kLineBytes) prefetch(pixel, kPixelsAhead + byte);
  };
  const FloatVec one = in_register(hn::Set(d, 1));
  Sums upper, lower;
  for (int v = 0; v < kVectors; ++v) upper[v] = lower[v] = hn::Zero(d);
  const T* row = run.from + channel;
  const auto add_rows = [&](int64_t count, bool to_upper, bool to_lower) POOLKIT_INLINE_LAMBDA {
    for (; count > 0; --count, row = bytes_after(row, run.row_pitch)) {
      const T* pixel = row;
      for (int64_t left = overlap.taps; left > 0; --left) {
        if (left <= overlap.new_taps) fetch(pixel);
        for (int v = 0; v < kVectors; ++v) {
          const FloatVec term = in_register(load_wide(d, pixel + v * kLanes));
          // Pinned, or GCC puts the additions off and spills their terms.
          if (to_upper) upper[v] = in_register(hn::Add(upper[v], term));
          if (!to_lower) continue;
          lower[v] = in_register(kVectors >= 4 ? add_by_multiplier(lower[v], term, one)
                                               : hn::Add(lower[v], term));
        }
        pixel = bytes_after(pixel, run.tap_pitch);
      }
    }
  };
  add_rows(overlap.upper, true, false);
  add_rows(overlap.both, true, true);
  add_rows(overlap.lower, false, true);
  const auto store = [&](const Sums& sums, float divisor, T* to) POOLKIT_INLINE_LAMBDA {
    fetch(to);
    for (int v = 0; v < kVectors; ++v)
      store_narrow(d, divisor != 0 ? hn::Div(sums[v], hn::Set(d, divisor)) : sums[v],
                   to + v * kLanes);
  };
  store(upper, run.upper_divisor, run.to + channel);
  store(lower, run.lower_divisor, bytes_after(run.to + channel, run.to_pitch));
}

// The last vector of a pixel overlaps the one before it.
template <Overlap kKnown, class T>
void sum_run(const Run<T>& whole, const Overlap& any) {
  const Overlap overlap = kKnown.taps > 0 ? kKnown : any;
  for (Run<T> run = whole; run.pixels > 0; --run.pixels) {
    int64_t c = 0;
    for (; kRegisters > 16 && kKnown.taps == 0 && c + 8 * kLanes <= run.channels; c += 8 * kLanes)
      sum_pair<8>(run, overlap, c);
    for (; c + 4 * kLanes <= run.channels; c += 4 * kLanes) sum_pair<4>(run, overlap, c);
    for (; c < run.channels; c += 2 * kLanes)
      sum_pair<2>(run, overlap, std::min(c, run.channels - 2 * kLanes));
    run.from = bytes_after(run.from, run.from_step);
    run.to = bytes_after(run.to, run.to_step);
  }
}

}  // namespace

RowPairs::RowPairs(const PixelJob& job) : job_(job) {
  const Span* const columns = job.columns;
  const int64_t width = job.tile.columns.size(), middle = (width - 1) / 2;
  if (width > 1) step_ = columns[middle + 1].first - columns[middle].first;
  const auto is_alike = [&](int64_t x) {
    const float* const factors = job.divisors.columns;
    return columns[x] ==
               Span{columns[middle].first + (x - middle) * step_, columns[middle].count} &&
           (factors == nullptr || factors[x] == factors[middle]);
  };
  alike_ = {middle, middle + 1};
  while (alike_.begin > 0 && is_alike(alike_.begin - 1)) --alike_.begin;
  while (alike_.end < width && is_alike(alike_.end)) ++alike_.end;
}

bool RowPairs::starts_at(int64_t y) const {
  if (y + 1 == job_.tile.rows.size() || job_.tile.channels.size() < 2 * kLanes ||
      job_.slices != 1 || job_.divisors.in_turn || job_.row_pitch != job_.from.strides.h) {
    return false;
  }
  const Span upper = job_.rows[y], lower = job_.rows[y + 1];
  const int64_t end = upper.first + upper.count;
  // Windows that repeat along the row are better copied.
  const bool repeats =
      job_.divisors.rows == nullptr && alike_.size() < job_.tile.columns.size() / 2;
  return !repeats && upper != lower && Range{upper.first, end}.contains(lower.first) &&
         lower.first + lower.count >= end;
}

template <class T>
void RowPairs::sum(int64_t y, const T* from, T* to) const {
  constexpr int64_t kSize = sizeof(T);
  constexpr Overlap kOfStride1{1, 2, 1, 3, 1}, kOfStride2{2, 1, 2, 3, 2};
  const Span upper = job_.rows[y], lower = job_.rows[y + 1];
  const int64_t shift = lower.first - upper.first, both = upper.count - shift;
  const Divisors& divisors = job_.divisors;
  for (int64_t x = 0, pixels = 0; x < job_.tile.columns.size(); x += pixels) {
    pixels = x == alike_.begin ? alike_.size() : 1;
    const auto divisor = [&](int64_t row) {
      return divisors.rows == nullptr ? 0
                                      : divisors.depth * divisors.rows[row] * divisors.columns[x];
    };
    const Overlap overlap{shift, both, lower.count - both, job_.columns[x].count, step_};
    const auto sum = overlap == kOfStride1   ? sum_run<kOfStride1, T>
                     : overlap == kOfStride2 ? sum_run<kOfStride2, T>
                                             : sum_run<Overlap{}, T>;
    sum({from + job_.from.offset(0, upper.first, job_.columns[x].first),
         to + job_.to_strides.cell(y, x), pixels, job_.tile.channels.size(), job_.row_pitch * kSize,
         job_.column_pitch * kSize, step_ * job_.from.strides.w * kSize, job_.to_strides.h * kSize,
         job_.to_strides.w * kSize, divisor(y), divisor(y + 1)},
        overlap);
  }
}

template void RowPairs::sum(int64_t, const float*, float*) const;
template void RowPairs::sum(int64_t, const Float16*, Float16*) const;
template void RowPairs::sum(int64_t, const BFloat16*, BFloat16*) const;

POOLKIT_SIMD_END
