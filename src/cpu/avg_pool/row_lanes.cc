// Sums with neighbouring results of a row in the lanes. A sum starts from zero, so the zeros that
// stand for padding change none of its bits.
#include "cpu/avg_pool/scan_order.h"
#include "cpu/simd/hints.h"
#include "cpu/simd/pairs.h"

POOLKIT_SIMD_BEGIN
namespace {

constexpr int64_t kAnyTaps = 0;

// A vector of results. kStride is that of the terms, and kTaps their number in a row if it is
// known. With kMasks, lanes in the padding hold other cells, and are cleared.
template <int kStride, int64_t kTaps, bool kMasks>
class RowSums {
 public:
  // `place` is that of the first term in the tile's row.
  HWY_INLINE RowSums(const ScanJob& job, int64_t taps, int64_t place)
      : job_(job), taps_(taps), place_(place) {
    for (int64_t k = 0; kMasks && k < kTaps; ++k)
      is_real_[k] = load(job.is_real + place + k * job.column_pitch);
  }

  HWY_INLINE FloatVec one_row(int64_t first, int64_t rows) const {
    FloatVec sum = hn::Zero(Floats());
    for (int64_t i = 0; i < job_.slices; ++i) {
      int64_t row = first + i * job_.from.strides.d;
      for (int64_t j = rows; j > 0; --j, row += job_.row_pitch) {
        for_each_tap(row, [&](FloatVec term) POOLKIT_INLINE_LAMBDA { sum = hn::Add(sum, term); });
      }
    }
    return kStride == 2 ? unzipped(Floats(), sum) : sum;
  }

  // Four rows of results, each a row of terms below the last, which share their loads.
  HWY_INLINE void four_rows(int64_t first, int64_t rows, FloatVec (&sums)[4]) const {
    for (FloatVec& sum : sums) sum = hn::Zero(Floats());
    for (int64_t i = 0; i < job_.slices; ++i) {
      int64_t row = first + i * job_.from.strides.d;
      const auto add_to = [&](int begin, int end) POOLKIT_INLINE_LAMBDA {
        for_each_tap(row, [&](FloatVec term) POOLKIT_INLINE_LAMBDA {
          term = in_register(term);
          for (int r = begin; r < end; ++r) sums[r] = hn::Add(sums[r], term);
        });
        row += job_.row_pitch;
      };
      add_to(0, 1);
      add_to(0, 2);
      add_to(0, 3);
      for (int64_t j = 3; j < rows; ++j) add_to(0, 4);
      add_to(1, 4);
      add_to(2, 4);
      add_to(3, 4);
    }
  }

 private:
  // With stride 2 it is zipped.
  static HWY_INLINE FloatVec load(const float* first) {
    const FloatVec cells = hn::LoadU(Floats(), first);
    return kStride == 1 ? cells : hn::OddEven(hn::LoadU(Floats(), first + kLanes - 1), cells);
  }

  template <class Add>
  HWY_INLINE void for_each_tap(int64_t row, const Add& add) const {
    const float* const first = in_register(job_.from.base + (row + place_));
    for (int i = 0; i < kStride; ++i) prefetch(first + i * kLanes, job_.look_ahead);
    for (int64_t k = 0; k < (kTaps == kAnyTaps ? taps_ : kTaps); ++k) {
      const FloatVec term = load(first + k * job_.column_pitch);
      add(kMasks ? hn::And(term, is_real_[k]) : term);
    }
  }

  const ScanJob& job_;
  int64_t taps_, place_;
  FloatVec is_real_[kMostMaskedTaps];
};

// The last step of a row overlaps the one before it, unless it is the only one.
template <class Visit>
HWY_INLINE void for_each_step(int64_t length, int64_t step, const Visit& visit) {
  const int64_t last = std::max<int64_t>(length - step, 0);
  for (int64_t i = 0; i < length; i += step) visit(std::min(i, last));
}

template <int kStride, int64_t kTaps, bool kMasks>
HWY_NOINLINE void sum_rows(const ScanJob job, Span left, int64_t pixel) {
  using Sums = RowSums<kStride, kTaps, kMasks>;
  const Floats d;
  const int64_t length = job.tile.columns.size() * pixel;
  const int64_t height = job.tile.rows.size();
  const int64_t planes = job.tile.channels.size() / pixel;
  for (int64_t plane = 0; plane < planes; ++plane) {
    for (int64_t y = 0; y < height;) {
      const Span rows = job.rows[y];
      const int64_t first = job.from.offset(plane, rows.first, left.first);
      float* const to = job.to + plane * job.to_strides.c + y * job.to_strides.h;
      const auto store = [&](FloatVec sum, int r, int64_t i) POOLKIT_INLINE_LAMBDA {
        if (job.divisors.rows != nullptr) {
          sum = job.divisors.of_row(y + r).divide(d, sum, hn::LoadU(d, job.divisors.columns + i));
        }
        prefetch(to + r * job.to_strides.h + i, job.write_ahead);
        hn::StoreU(sum, d, to + r * job.to_strides.h + i);
      };
      const auto follows = [&](int r) {
        const Span next = job.rows[y + r];
        return next.count == rows.count &&
               (next.first - rows.first) * job.from.strides.h == r * job.row_pitch;
      };
      if (kStride == 1 && rows.count >= 3 && y + 4 <= height && follows(3) && follows(2) &&
          follows(1)) {
        for_each_step(length, kLanes, [&](int64_t i) POOLKIT_INLINE_LAMBDA {
          FloatVec sums[4];
          Sums(job, left.count, i).four_rows(first, rows.count, sums);
          for (int r = 0; r < 4; ++r) store(sums[r], r, i);
        });
        y += 4;
      } else {
        for_each_step(length, kLanes, [&](int64_t i) POOLKIT_INLINE_LAMBDA {
          store(Sums(job, left.count, kStride * i).one_row(first, rows.count), 0, i);
        });
        ++y;
      }
    }
  }
}

// The gradient of stride 2. The even cells of a row have their terms alike, and so do the odd.
template <int64_t kEvenTaps, int64_t kOddTaps>
HWY_NOINLINE void sum_interleaved(const ScanJob job, Span even, Span odd) {
  const int64_t length = job.tile.columns.size();
  for (int64_t plane = 0; plane < job.tile.channels.size(); ++plane) {
    for (int64_t y = 0; y < job.tile.rows.size(); ++y) {
      const Span rows = job.rows[y];
      const int64_t first = job.from.offset(plane, rows.first, 0);
      float* const to = job.to + plane * job.to_strides.c + y * job.to_strides.h;
      for_each_step(length, 2 * kLanes, [&](int64_t i) POOLKIT_INLINE_LAMBDA {
        const FloatVec evens =
            RowSums<1, kEvenTaps, false>(job, even.count, even.first + (i + 1) / 2)
                .one_row(first, rows.count);
        const FloatVec odds = RowSums<1, kOddTaps, false>(job, odd.count, odd.first + i / 2)
                                  .one_row(first, rows.count);
        for (const int64_t half : {i, i + kLanes}) prefetch(to + half, job.write_ahead);
        hn::StoreInterleaved2(i % 2 == 0 ? evens : odds, i % 2 == 0 ? odds : evens, Floats(),
                              to + i);
      });
    }
  }
}

template <int kStride>
void sum_rows_of_stride(const ScanJob& job, Span left, int64_t pixel) {
  const bool masks = job.is_real != nullptr;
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

POOLKIT_SIMD_END
