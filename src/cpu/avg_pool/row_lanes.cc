// Sums with neighbouring results of a row in the lanes. A sum starts from zero, so the zeros that
// stand for padding change none of its bits.
#include "cpu/avg_pool/scan_order.h"
#include "cpu/simd/hints.h"
#include "cpu/simd/pairs.h"

POOLKIT_SIMD_BEGIN
namespace {

constexpr int64_t kAnyTaps = 0;

// kStride is that of the terms, and kTaps their number in a row if it is known.
template <int kStride, int64_t kTaps>
class RowSums {
 public:
  HWY_INLINE RowSums(const ScanJob& job, int64_t taps) : job_(job), taps_(taps) {}

  // A vector of results. With stride 2 it is zipped until the end.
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
      add_to(0, 1), add_to(0, 2), add_to(0, 3);
      for (int64_t j = 3; j < rows; ++j) add_to(0, 4);
      add_to(1, 4), add_to(2, 4), add_to(3, 4);
    }
  }

 private:
  template <class Add>
  HWY_INLINE void for_each_tap(int64_t at, const Add& add) const {
    for (int64_t k = 0; k < (kTaps == kAnyTaps ? taps_ : kTaps); ++k, at += job_.column_pitch) {
      const float* const first = job_.from.base + at;
      const FloatVec cells = hn::LoadU(Floats(), first);
      add(kStride == 1 ? cells : hn::OddEven(hn::LoadU(Floats(), first + kLanes - 1), cells));
    }
  }

  const ScanJob& job_;
  int64_t taps_;
};

// The last step of a row overlaps the one before it, unless it is the only one.
template <class Visit>
HWY_INLINE void for_each_step(int64_t length, int64_t step, const Visit& visit) {
  const int64_t last = std::max<int64_t>(length - step, 0);
  for (int64_t i = 0; i < length; i += step) visit(std::min(i, last));
}

template <int kStride, int64_t kTaps>
HWY_NOINLINE void sum_rows(const ScanJob job, Span left, int64_t pixel) {
  const Floats d;
  const RowSums<kStride, kTaps> sums_at(job, left.count);
  const int64_t length = job.tile.columns.size() * pixel;
  const int64_t height = job.tile.rows.size();
  for (int64_t plane = 0; plane < job.tile.channels.size() / pixel; ++plane) {
    for (int64_t y = 0; y < height;) {
      const Span rows = job.rows[y];
      const int64_t first = job.from.offset(plane, rows.first, left.first);
      float* const to = job.to + plane * job.to_strides.c + y * job.to_strides.h;
      const auto store = [&](FloatVec sum, int r, int64_t i) POOLKIT_INLINE_LAMBDA {
        if (job.divisors.rows != nullptr) {
          sum = job.divisors.of_row(y + r).divide(d, sum, hn::LoadU(d, job.divisors.columns + i));
        }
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
          sums_at.four_rows(first + i, rows.count, sums);
          for (int r = 0; r < 4; ++r) store(sums[r], r, i);
        });
        y += 4;
      } else {
        for_each_step(length, kLanes, [&](int64_t i) POOLKIT_INLINE_LAMBDA {
          store(sums_at.one_row(first + kStride * i, rows.count), 0, i);
        });
        ++y;
      }
    }
  }
}

// The gradient of stride 2. The even cells of a row have their terms alike, and so do the odd.
HWY_NOINLINE void sum_interleaved(const ScanJob job, const SpanAxis w) {
  for (int64_t plane = 0; plane < job.tile.channels.size(); ++plane) {
    for (int64_t y = 0; y < job.tile.rows.size(); ++y) {
      const Span rows = job.rows[y];
      const int64_t first = job.from.offset(plane, rows.first, 0);
      float* const to = job.to + plane * job.to_strides.c + y * job.to_strides.h;
      for_each_step(job.tile.columns.size(), 2 * kLanes, [&](int64_t i) POOLKIT_INLINE_LAMBDA {
        const auto every_other = [&](int64_t cell) POOLKIT_INLINE_LAMBDA {
          const Span terms = padded_span(w, /*is_gradient=*/true, job.tile.columns.begin + cell);
          return RowSums<1, kAnyTaps>(job, terms.count).one_row(first + terms.first, rows.count);
        };
        hn::StoreInterleaved2(every_other(i), every_other(i + 1), Floats(), to + i);
      });
    }
  }
}

template <int kStride>
void sum_rows_of_stride(const ScanJob& job, Span left, int64_t pixel) {
  if (left.count == 2) return sum_rows<kStride, 2>(job, left, pixel);
  if (left.count == 3) return sum_rows<kStride, 3>(job, left, pixel);
  sum_rows<kStride, kAnyTaps>(job, left, pixel);
}

}  // namespace

void sum_row_lanes(const ScanJob& job, const SpanAxis& w, bool is_gradient, int64_t pixel) {
  const Span left = padded_span(w, is_gradient, job.tile.columns.begin);
  if (w.windows().stride == 1) return sum_rows_of_stride<1>(job, left, pixel);
  return is_gradient ? sum_interleaved(job, w) : sum_rows_of_stride<2>(job, left, pixel);
}

POOLKIT_SIMD_END
