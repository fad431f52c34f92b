#include <algorithm>
#include <array>
#include <cstring>

#include "cpu/avg_pool/channel_lanes/job.h"
#include "cpu/simd/hints.h"
#include "cpu/simd/storage.h"
#include "cpu/simd/transpose.h"

POOLKIT_SIMD_BEGIN
namespace {

// A row of results.
template <class T>
struct ResultRow {
  Span rows;
  RowDivisor divisor;
  const T* from;  // What the job's offsets count from.
  T* to;
};

// kPixels results from column x on, which have as many terms, and kVectors of each from channel c.
template <int kPixels, int kVectors, class D, class T>
HWY_INLINE void sum_together(D d, const PixelJob& job, const ResultRow<T>& row, int64_t x,
                             int64_t c) {
  constexpr int64_t kWidth = hn::MaxLanes(D());
  constexpr int64_t kSize = sizeof(T);
  const int64_t taps = job.columns[x].count;
  std::array<const T*, kPixels> firsts;
  for (int p = 0; p < kPixels; ++p) {
    firsts[p] = row.from + job.from.offset(0, row.rows.first, job.columns[x + p].first) + c;
  }
  hn::Vec<D> sums[kPixels * kVectors];
  for (auto& one : sums) one = hn::Zero(d);
  for (int64_t i = 0; i < job.slices; ++i) {
    int64_t line = i * job.from.strides.d;
    for (int64_t j = row.rows.count; j > 0; --j, line += job.row_pitch) {
      if (kWidth < kLanes) prefetch(firsts[0] + line, job.look_ahead);
      int64_t at = line;
      for (int64_t k = taps; k > 0; --k, at += job.column_pitch) {
        for (int v = 0; v < kPixels * kVectors; ++v) {
          const T* const term = firsts[v / kVectors] + at + v % kVectors * kWidth;
          sums[v] = hn::Add(sums[v], load_wide(d, term));
        }
      }
    }
  }
  const int64_t newest = (job.slices - 1) * job.from.strides.d +
                         (row.rows.count - 1) * job.row_pitch + (taps - 1) * job.column_pitch;
  for (int p = 0; p < kPixels; ++p) {
    T* const to = row.to + (x + p) * job.to_strides.w + c;
    for (int64_t byte = 0; kWidth == kLanes && byte < kVectors * kWidth * kSize;
         byte += kLineBytes) {
      prefetch(firsts[p], newest * kSize + job.look_ahead + byte);
      prefetch(to, job.write_ahead + byte);
    }
    for (int v = 0; v < kVectors; ++v) {
      auto sum = sums[p * kVectors + v];
      if (job.divisors.rows != nullptr)
        sum = row.divisor.divide(d, sum, hn::Set(d, job.divisors.columns[x + p]));
      store_narrow(d, sum, to + v * kWidth);
    }
  }
}

template <class T>
HWY_INLINE ResultRow<T> row_of(const PixelJob& job, const T* from, T* to, int64_t y) {
  return {job.rows[y], job.divisors.of_row(y), from, to + y * job.to_strides.h};
}

// Neighbouring cells of a gradient often lie in the same windows.
HWY_INLINE bool repeats(const PixelJob& job, const Span* spans, int64_t i) {
  return job.divisors.rows == nullptr && i > 0 && spans[i] == spans[i - 1];
}

// Pixels of one vector, several at a time: alone, they would wait for their own sums and loops.
template <class D>
HWY_NOINLINE void sum_narrow_pixels(D d, const PixelJob job) {
  const int64_t width = job.tile.columns.size();
  for (int64_t y = 0; y < job.tile.rows.size(); ++y) {
    const auto row = row_of(job, job.from.base, job.to, y);
    if (repeats(job, job.rows, y) && job.to_strides.w == job.tile.channels.size()) {
      std::copy_n(row.to - job.to_strides.h, width * job.to_strides.w, row.to);
      continue;
    }
    for (int64_t x = 0, end = 1; x < width; end = x + 1) {
      while (end < width && job.columns[end].count == job.columns[x].count) ++end;
      for (; x + 8 <= end; x += 8) sum_together<8, 1>(d, job, row, x, 0);
      for (; x + 3 <= end; x += 3) sum_together<3, 1>(d, job, row, x, 0);
      for (; x < end; ++x) sum_together<1, 1>(d, job, row, x, 0);
    }
  }
}

// The last vector of a pixel overlaps the one before it.
template <class T>
HWY_NOINLINE void sum_wide_pixels(const PixelJob job, const T* from, T* first) {
  const Floats d;
  const int64_t channels = job.tile.channels.size();
  const int64_t last = channels - kLanes;
  const PixelRuns runs(job);
  for (int64_t y = 0; y < job.tile.rows.size(); ++y) {
    if (const int64_t rows = runs.rows_from(y); rows > 0) {
      runs.sum(y, rows, from, first);
      y += rows - 1;
      continue;
    }
    const auto row = row_of(job, from, first, y);
    const bool repeats_row = repeats(job, job.rows, y);
    for (int64_t x = 0; x < job.tile.columns.size(); ++x) {
      if (repeats_row || repeats(job, job.columns, x)) {
        T* const to = row.to + x * job.to_strides.w;
        const T* const same = to - (repeats_row ? job.to_strides.h : job.to_strides.w);
        for (int64_t c = 0; c < channels; c += kLanes) {
          prefetch(to + c, job.write_ahead);
          std::memcpy(to + std::min(c, last), same + std::min(c, last), kLanes * sizeof(T));
        }
        continue;
      }
      int64_t c = 0;
      // Empirical: large windows want longer runs of each pixel, where there are the registers.
      if (kLanes == 16 && job.slices * row.rows.count * job.columns[x].count > 32) {
        for (; c + 16 * kLanes <= channels; c += 16 * kLanes)
          sum_together<1, 16>(d, job, row, x, c);
      }
      for (; c + 8 * kLanes <= channels; c += 8 * kLanes) sum_together<1, 8>(d, job, row, x, c);
      for (; c + 4 * kLanes <= channels; c += 4 * kLanes) sum_together<1, 4>(d, job, row, x, c);
      for (; c + 2 * kLanes <= channels; c += 2 * kLanes) sum_together<1, 2>(d, job, row, x, c);
      for (; c < channels; c += kLanes) sum_together<1, 1>(d, job, row, x, std::min(c, last));
    }
  }
}

}  // namespace

void sum_pixels(const PixelJob& job) {
  const int64_t channels = job.tile.channels.size();
  if (channels <= 4) return sum_narrow_pixels(Quad(), job);
  if (channels <= std::min<int64_t>(8, kLanes))
    return sum_narrow_pixels(hn::CappedTag<float, 8>(), job);
  if (channels <= kLanes) return sum_narrow_pixels(Floats(), job);
  sum_wide_pixels(job, job.from.base, job.to);
}

void sum_pixels(const PixelJob& job, DType dtype, const AvgPoolProblem::Data& tensors) {
  with_float32_storage(dtype, [&]<class T>(T) {
    sum_wide_pixels(job, static_cast<const T*>(tensors.from),
                    static_cast<T*>(tensors.to) + job.tile.offset_in(job.to_strides));
  });
}

POOLKIT_SIMD_END
