#include <algorithm>
#include <array>

#include "cpu/avg_pool/channel_lanes/job.h"
#include "cpu/simd/hints.h"
#include "cpu/simd/storage.h"

POOLKIT_SIMD_BEGIN
namespace {

// The terms in a slice of a window, and of the one below it if they overlap.
struct Terms {
  int64_t upper, both, lower;  // The rows under only the first, and so on.
  int64_t taps, new_taps;      // Of each row. The new ones are not under the window to the left.

  bool operator==(const Terms&) const = default;
};

// Such windows along a row. Pitches and steps are in bytes.
template <class T>
struct Run {
  const T* from;
  T* to;
  int64_t pixels, channels, slices;
  int64_t slice_pitch, row_pitch, tap_pitch, from_step, to_pitch, to_step;
  float upper_divisor, lower_divisor;  // 0 where sums stay as they are.
};

template <bool kIsPair, int kVectors, class T>
HWY_INLINE void sum_channels(const Run<T>& run, const Terms& terms, int64_t first) {
  using Sums = std::array<FloatVec, kVectors>;
  constexpr int64_t kBytes = kVectors * kLanes * sizeof(T);
  const Floats d;
  const auto fetch = [](const T* pixel) POOLKIT_INLINE_LAMBDA {
    for (int64_t byte = 0; byte < kBytes; byte += kLineBytes) prefetch(pixel, kPixelsAhead + byte);
  };
  const FloatVec one = in_register(hn::Set(d, 1));
  Sums upper{}, lower{};
  for (int v = 0; v < kVectors; ++v) upper[v] = lower[v] = hn::Zero(d);
  const auto add_rows = [&](const T*& row, int64_t count, bool to_upper,
                            bool to_lower) POOLKIT_INLINE_LAMBDA {
    for (; count > 0; --count, row = bytes_after(row, run.row_pitch)) {
      const T* pixel = row;
      for (int64_t left = terms.taps; left > 0; --left) {
        if (left <= terms.new_taps) fetch(pixel);
        for (int v = 0; v < kVectors; ++v) {
          const FloatVec loaded = load_wide(d, pixel + v * kLanes);
          const FloatVec term = to_upper && to_lower ? in_register(loaded) : loaded;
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
  const T* slice = run.from + first;
  for (int64_t left = run.slices; left > 0; --left, slice = bytes_after(slice, run.slice_pitch)) {
    const T* row = slice;
    add_rows(row, terms.upper, true, false);
    if (kIsPair) add_rows(row, terms.both, true, true);
    if (kIsPair) add_rows(row, terms.lower, false, true);
  }
  const auto store = [&](const Sums& sums, float divisor, T* to) POOLKIT_INLINE_LAMBDA {
    fetch(to);
    for (int v = 0; v < kVectors; ++v) {
      store_narrow(d, divisor != 0 ? hn::Div(sums[v], hn::Set(d, divisor)) : sums[v],
                   to + v * kLanes);
    }
  };
  store(upper, run.upper_divisor, run.to + first);
  if (kIsPair) store(lower, run.lower_divisor, bytes_after(run.to + first, run.to_pitch));
}

// The last vectors of a pixel overlap those before them.
template <bool kIsPair, Terms kKnown, class T>
void sum_run(const Run<T>& whole, const Terms& any) {
  const Terms terms = kKnown.taps > 0 ? kKnown : any;
  for (Run<T> run = whole; run.pixels > 0; --run.pixels) {
    int64_t c = 0;
    for (; kRegisters > 16 && kKnown.taps == 0 && c + 8 * kLanes <= run.channels; c += 8 * kLanes)
      sum_channels<kIsPair, 8>(run, terms, c);
    for (; c + 4 * kLanes <= run.channels; c += 4 * kLanes) sum_channels<kIsPair, 4>(run, terms, c);
    for (; c < run.channels; c += 2 * kLanes)
      sum_channels<kIsPair, 2>(run, terms, std::min(c, run.channels - 2 * kLanes));
    run.from = bytes_after(run.from, run.from_step);
    run.to = bytes_after(run.to, run.to_step);
  }
}

template <class T>
auto run_of(const Terms& terms) {
  constexpr Terms k2x2{2, 0, 0, 2, 2}, k3x3{1, 2, 1, 3, 1}, k3x3OfStride2{2, 1, 2, 3, 2};
  if (terms.both == 0) return terms == k2x2 ? sum_run<false, k2x2, T> : sum_run<false, Terms{}, T>;
  return terms == k3x3            ? sum_run<true, k3x3, T>
         : terms == k3x3OfStride2 ? sum_run<true, k3x3OfStride2, T>
                                  : sum_run<true, Terms{}, T>;
}

}  // namespace

PixelRuns::PixelRuns(const PixelJob& job) : job_(job) {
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

int64_t PixelRuns::rows_from(int64_t y) const {
  if (job_.tile.channels.size() < 2 * kLanes || job_.divisors.in_turn ||
      2 * alike_.size() < job_.tile.columns.size()) {
    return 0;
  }
  const Span upper = job_.rows[y];
  if (y + 1 < job_.tile.rows.size() && job_.row_pitch == job_.from.strides.h) {
    const Span lower = job_.rows[y + 1];
    const Range rows{upper.first, upper.first + upper.count};
    if (upper != lower && rows.contains(lower.first) && lower.first + lower.count >= rows.end)
      return 2;
  }
  // Empirical: the hardware follows the long rows of larger windows better by itself.
  return job_.divisors.rows != nullptr &&
                 (job_.columns[alike_.begin].count <= 3 || job_.tile.columns.size() > 16)
             ? 1
             : 0;
}

template <class T>
void PixelRuns::sum(int64_t y, int64_t rows, const T* from, T* to) const {
  constexpr int64_t kSize = sizeof(T);
  const Span upper = job_.rows[y], lower = job_.rows[y + rows - 1];
  const int64_t both = rows == 2 ? upper.first + upper.count - lower.first : 0;
  const Divisors& divisors = job_.divisors;
  const Strides& strides = job_.from.strides;
  for (int64_t x = 0, pixels = 0; x < job_.tile.columns.size(); x += pixels) {
    pixels = x == alike_.begin ? alike_.size() : 1;
    const auto divisor = [&](int64_t row) {
      return divisors.rows == nullptr ? 0
                                      : divisors.depth * divisors.rows[row] * divisors.columns[x];
    };
    const Terms terms{upper.count - both, both, rows == 2 ? lower.count - both : 0,
                      job_.columns[x].count, step_};
    run_of<T>(terms)({.from = from + job_.from.offset(0, upper.first, job_.columns[x].first),
                      .to = to + job_.to_strides.cell(y, x),
                      .pixels = pixels,
                      .channels = job_.tile.channels.size(),
                      .slices = job_.slices,
                      .slice_pitch = strides.d * kSize,
                      .row_pitch = job_.row_pitch * kSize,
                      .tap_pitch = job_.column_pitch * kSize,
                      .from_step = step_ * strides.w * kSize,
                      .to_pitch = job_.to_strides.h * kSize,
                      .to_step = job_.to_strides.w * kSize,
                      .upper_divisor = divisor(y),
                      .lower_divisor = divisor(y + rows - 1)},
                     terms);
  }
}

template void PixelRuns::sum(int64_t, int64_t, const float*, float*) const;
template void PixelRuns::sum(int64_t, int64_t, const Float16*, Float16*) const;
template void PixelRuns::sum(int64_t, int64_t, const BFloat16*, BFloat16*) const;

POOLKIT_SIMD_END
