// Sums with neighbouring results of a row in the lanes. A sum starts from zero, so the zeros that
// stand for padding change none of its bits.
#include <array>
#include <utility>

#include "cpu/avg_pool/scan_order.h"
#include "cpu/simd/hints.h"
#include "cpu/simd/pairs.h"

POOLKIT_SIMD_BEGIN
namespace {

constexpr int64_t kAnyTaps = 0;

// kVectors of results in a row, side by side since a sum waits for each of its additions. kStride
// is that of the terms, and kTaps their number in a row if it is known. With kMasks, lanes in the
// padding hold other cells, and are cleared.
template <int kStride, int64_t kTaps, bool kMasks, size_t kVectors = 1>
class RowSums {
 public:
  using Columns = std::array<int64_t, kVectors>;

  // Each vector's first term is kStride times its column into the tile's row.
  HWY_INLINE RowSums(const ScanJob& job, int64_t taps, int64_t rows, const Columns& columns)
      : taps_(taps),
        rows_(rows),
        slices_(job.slices),
        slice_pitch_(job.from.strides.d),
        row_pitch_(job.row_pitch),
        column_pitch_(kStride == 2 ? 1 : job.column_pitch),
        look_ahead_(job.look_ahead),
        base_(job.from.base),
        columns_(columns) {
    for (size_t v = 0; kMasks && v < kVectors; ++v) {
      for (int64_t k = 0; k < kTaps; ++k)
        is_real_[v][k] = load(job.is_real + kStride * columns[v], k);
    }
  }

  HWY_INLINE int64_t column(size_t vector) const { return columns_[vector]; }

  // Rows of results, each a row of terms below the last, which share their loads. A window has at
  // least kRows - 1 rows.
  template <int kRows>
  HWY_INLINE void sum(int64_t first, FloatVec (&sums)[kRows][kVectors]) const {
    const FloatVec one = in_register(hn::Set(Floats(), 1));
    for (auto& row : sums) {
      for (FloatVec& sum : row) sum = hn::Zero(Floats());
    }
    for (int64_t i = slices_; i > 0; --i, first += slice_pitch_) {
      int64_t row = first;
      const auto add_to = [&](int begin, int end) POOLKIT_INLINE_LAMBDA {
        for_each_tap(row, [&](size_t v, FloatVec term) POOLKIT_INLINE_LAMBDA {
          if (kRows > 1) term = in_register(term);
          for (int r = begin; r < end; ++r) {
            // The same bits from the multipliers, where those are units of their own.
            sums[r][v] = HWY_NATIVE_FMA && r % 2 == 1 ? hn::MulAdd(term, one, sums[r][v])
                                                      : hn::Add(sums[r][v], term);
            // Otherwise GCC puts the additions off, and spills their terms.
            if (kRows > 1) sums[r][v] = in_register(sums[r][v]);
          }
        });
        row += row_pitch_;
      };
#pragma GCC unroll 8
      for (int end = 1; end < kRows; ++end) add_to(0, end);
      for (int64_t j = kRows - 1; j < rows_; ++j) add_to(0, kRows);
#pragma GCC unroll 8
      for (int begin = 1; begin < kRows; ++begin) add_to(begin, kRows);
    }
    for (size_t v = 0; kStride == 2 && !kHasDeinterleave && v < kVectors; ++v)
      sums[0][v] = unzipped(Floats(), sums[0][v]);
  }

  HWY_INLINE FloatVec lone_sum(int64_t first) const {
    FloatVec sums[1][1];
    sum(first, sums);
    return sums[0][0];
  }

 private:
  // With stride 2, and without a quick way to part even cells from odd, it is zipped.
  HWY_INLINE FloatVec load(const float* row, int64_t tap) const {
    const Floats d;
    if constexpr (kStride == 1) return hn::LoadU(d, row + tap * column_pitch_);
    if constexpr (!kHasDeinterleave)
      return hn::OddEven(hn::LoadU(d, row + tap + kLanes - 1), hn::LoadU(d, row + tap));
    // Pairs of taps share their loads. None goes beyond the last cell of its last lane.
    const bool is_odd = kTaps == kAnyTaps ? tap > 0 : tap % 2 == 1 || tap == kTaps - 1;
    const float* const pair = row + tap - (is_odd ? 1 : 0);
    const FloatVec lower = in_register(hn::LoadU(d, pair));
    const FloatVec upper = in_register(hn::LoadU(d, pair + kLanes));
    return is_odd ? hn::ConcatOdd(d, upper, lower) : hn::ConcatEven(d, upper, lower);
  }

  template <class Add>
  HWY_INLINE void for_each_tap(int64_t row, const Add& add) const {
    std::array<const float*, kVectors> firsts;
    for (size_t v = 0; v < kVectors; ++v) {
      firsts[v] = in_register(base_ + (row + kStride * columns_[v]));
      for (int i = 0; i < kStride; ++i) prefetch(firsts[v] + i * kLanes, look_ahead_);
    }
    for (int64_t k = 0; k < (kTaps == kAnyTaps ? taps_ : kTaps); ++k) {
      for (size_t v = 0; v < kVectors; ++v)
        add(v, kMasks ? hn::And(load(firsts[v], k), is_real_[v][k]) : load(firsts[v], k));
    }
  }

  int64_t taps_, rows_, slices_, slice_pitch_, row_pitch_, column_pitch_, look_ahead_;
  const float* base_;
  Columns columns_;
  FloatVec is_real_[kVectors][kMostMaskedTaps];
};

// The last step of a row overlaps the one before it, unless it is the only one.
template <class Visit>
HWY_INLINE void for_each_step(int64_t length, int64_t step, const Visit& visit) {
  const int64_t last = std::max<int64_t>(length - step, 0);
  for (int64_t i = 0; i < length; i += step) visit(std::min(i, last));
}

// Rows of results that differ only in where they lie.
struct Band {
  int64_t top, height;
  Span terms;    // Of the first.
  int64_t step;  // Floats from the terms of one to those of the next.
};

Band band_from(const ScanJob& job, int64_t top) {
  const Span* const rows = job.rows + top;
  const int64_t left = job.tile.rows.size() - top;
  const int64_t step = left > 1 ? rows[1].first - rows[0].first : 0;
  int64_t height = 1;
  while (height < left && rows[height] == Span{rows[0].first + height * step, rows[0].count} &&
         job.divisors.of_row(top + height).row == job.divisors.of_row(top).row) {
    ++height;
  }
  return {top, height, rows[0], step * job.from.strides.h};
}

// Calls visit(the first column of each vector) along a row, two vectors at a time. The last vector
// overlaps the one before it, unless it is the only one.
template <class Visit>
HWY_INLINE void for_each_strip(int64_t length, const Visit& visit) {
  const int64_t last = std::max<int64_t>(length - kLanes, 0);
  int64_t i = 0;
  for (; i < last; i += 2 * kLanes) visit(std::array{i, std::min(i + kLanes, last)});
  if (i < length) visit(std::array{last});
}

// kRows go together. Those that share loads, and short ones, walk down the band, so that a row has
// no cost of its own; long lone rows are bound by memory, and go in its order.
template <int kStride, int64_t kTaps, bool kMasks, int kRows>
HWY_NOINLINE void sum_band(const ScanJob job, const Band band, Span left, int64_t pixel) {
  const Floats d;
  const RowDivisor divisor = job.divisors.of_row(band.top);
  const int64_t length = job.tile.columns.size() * pixel;
  const int64_t planes = job.tile.channels.size() / pixel;
  for (int64_t plane = 0; plane < planes; ++plane) {
    const int64_t first = job.from.offset(plane, band.terms.first, left.first);
    float* const to = job.to + plane * job.to_strides.c + band.top * job.to_strides.h;
    const auto pool = [&]<size_t kVectors>(const RowSums<kStride, kTaps, kMasks, kVectors>& strip,
                                           int64_t y) POOLKIT_INLINE_LAMBDA {
      FloatVec sums[kRows][kVectors];
      strip.sum(first + y * band.step, sums);
      for (size_t v = 0; job.divisors.rows != nullptr && v < kVectors; ++v) {
        const FloatVec factors = hn::LoadU(d, job.divisors.columns + strip.column(v));
        for (auto& row : sums) row[v] = divisor.divide(d, row[v], factors);
      }
      for (int r = 0; r < kRows; ++r) {
        for (size_t v = 0; v < kVectors; ++v) {
          float* const results = to + (y + r) * job.to_strides.h + strip.column(v);
          prefetch(results, job.write_ahead);
          hn::StoreU(sums[r][v], d, results);
        }
      }
    };
    const auto strip_of = [&]<size_t kVectors>(
                              std::array<int64_t, kVectors> columns) POOLKIT_INLINE_LAMBDA {
      return RowSums<kStride, kTaps, kMasks, kVectors>(job, left.count, band.terms.count, columns);
    };
    if (kRows == 1 && length > 2 * kLanes) {
      for (int64_t y = 0; y < band.height; ++y)
        for_each_strip(length,
                       [&](auto columns) POOLKIT_INLINE_LAMBDA { pool(strip_of(columns), y); });
      continue;
    }
    for_each_strip(length, [&](auto columns) POOLKIT_INLINE_LAMBDA {
      const auto strip = strip_of(columns);
      for_each_step(band.height, kRows, [&](int64_t y) POOLKIT_INLINE_LAMBDA { pool(strip, y); });
    });
  }
}

template <int kStride, int64_t kTaps, bool kMasks>
void sum_rows(const ScanJob& job, Span left, int64_t pixel) {
  for (int64_t top = 0; top < job.tile.rows.size();) {
    const Band band = band_from(job, top);
    auto sum = sum_band<kStride, kTaps, kMasks, 1>;
    if constexpr (kStride == 1) {
      const int64_t most =
          band.step == job.row_pitch ? std::min(band.height, band.terms.count + 1) : 1;
      if (most >= 4) sum = sum_band<kStride, kTaps, kMasks, 4>;
      if constexpr (!kMasks && kTaps != 2 && kTaps != 3) {
        if (most >= 6) sum = sum_band<kStride, kTaps, kMasks, 6>;
      }
    }
    sum(job, band, left, pixel);
    top += band.height;
  }
}

// The gradient of stride 2. The even cells of a row have their terms alike, and so do the odd.
template <int64_t kEvenTaps, int64_t kOddTaps>
HWY_NOINLINE void sum_interleaved(const ScanJob job, Span even, Span odd) {
  for (int64_t plane = 0; plane < job.tile.channels.size(); ++plane) {
    float* const to = job.to + plane * job.to_strides.c;
    for_each_step(job.tile.columns.size(), 2 * kLanes, [&](int64_t i) POOLKIT_INLINE_LAMBDA {
      FloatVec evens = hn::Zero(Floats()), odds = evens;
      for (int64_t y = 0; y < job.tile.rows.size(); ++y) {
        const Span rows = job.rows[y];
        if (y == 0 || rows != job.rows[y - 1]) {
          const int64_t first = job.from.offset(plane, rows.first, 0);
          evens =
              RowSums<1, kEvenTaps, false>(job, even.count, rows.count, {even.first + (i + 1) / 2})
                  .lone_sum(first);
          odds = RowSums<1, kOddTaps, false>(job, odd.count, rows.count, {odd.first + i / 2})
                     .lone_sum(first);
          if (i % 2 == 1) std::swap(evens, odds);
        }
        float* const results = to + y * job.to_strides.h + i;
        for (const int64_t half : {int64_t{0}, kLanes}) prefetch(results + half, job.write_ahead);
        hn::StoreInterleaved2(evens, odds, Floats(), results);
      }
    });
  }
}

template <int kStride>
void sum_rows_of_stride(const ScanJob& job, Span left, int64_t pixel) {
  const bool masks = job.is_real != nullptr;
  constexpr int64_t kNextUsual = kStride == 1 ? 5 : 4;
  if (left.count == kNextUsual) return sum_rows<kStride, kNextUsual, false>(job, left, pixel);
  const auto sum =
      left.count == 2   ? (masks ? sum_rows<kStride, 2, true> : sum_rows<kStride, 2, false>)
      : left.count == 3 ? (masks ? sum_rows<kStride, 3, true> : sum_rows<kStride, 3, false>)
                        : sum_rows<kStride, kAnyTaps, false>;
  sum(job, left, pixel);
}

}  // namespace

void sum_row_lanes(const ScanJob& job, const SpanAxis& w, bool is_gradient, int64_t pixel) {
  const Span left = padded_span(w, is_gradient, job.tile.columns.begin);
  if (w.windows().stride == 1) return sum_rows_of_stride<1>(job, left, pixel);
  if (!is_gradient) return sum_rows_of_stride<2>(job, left, pixel);
  const Span next = padded_span(w, is_gradient, job.tile.columns.begin + 1);
  const auto sum = left.count == 1 && next.count == 1   ? sum_interleaved<1, 1>
                   : left.count == 1 && next.count == 2 ? sum_interleaved<1, 2>
                                                        : sum_interleaved<kAnyTaps, kAnyTaps>;
  sum(job, left, next);
}

void sum_spread_lanes(const ScanJob job, const int32_t* firsts, const int32_t* counts,
                      int64_t left) {
  const Floats d;
  const Ints di;
  const int64_t width = job.tile.columns.size();
  for (int64_t plane = 0; plane < job.tile.channels.size(); ++plane) {
    float* const to = job.to + plane * job.to_strides.c;
    for_each_step(width, kLanes, [&](int64_t x) POOLKIT_INLINE_LAMBDA {
      const auto is_real = hn::FirstN(di, static_cast<size_t>(std::min(width, kLanes)));
      const IntVec count = hn::IfThenElseZero(is_real, hn::LoadU(di, counts + x));
      const int64_t taps = hn::GetLane(hn::MaxOfLanes(di, count));
      const auto lanes = hn::IndicesFromVec(
          d,
          hn::IfThenElseZero(is_real, hn::Sub(hn::LoadU(di, firsts + x), hn::Set(di, firsts[x]))));
      FloatVec sum = hn::Zero(d);
      for (int64_t y = 0; y < job.tile.rows.size(); ++y) {
        const Span rows = job.rows[y];
        if (y == 0 || rows != job.rows[y - 1]) {
          sum = hn::Zero(d);
          int64_t first = job.from.offset(plane, rows.first, left + firsts[x]);
          for (int64_t i = job.slices; i > 0; --i, first += job.from.strides.d) {
            for (int64_t j = rows.count, row = first; j > 0; --j, row += job.row_pitch) {
              for (int32_t k = 0; k < taps; ++k) {
                const FloatVec term =
                    hn::TableLookupLanes(hn::LoadU(d, job.from.base + row + k), lanes);
                sum = hn::Add(sum, hn::IfThenElseZero(
                                       hn::RebindMask(d, hn::Gt(count, hn::Set(di, k))), term));
              }
            }
          }
        }
        prefetch(to + y * job.to_strides.h + x, job.write_ahead);
        hn::StoreU(sum, d, to + y * job.to_strides.h + x);
      }
    });
  }
}

POOLKIT_SIMD_END
