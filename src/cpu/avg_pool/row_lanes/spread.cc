// Gradients of strided windows, with neighbouring cells of a row in the lanes. Rows that lie in the
// same windows are summed once.
#include <algorithm>
#include <utility>

#include "cpu/avg_pool/row_lanes/job.h"
#include "cpu/simd/hints.h"

POOLKIT_SIMD_BEGIN
namespace {

constexpr int64_t kAnyTaps = 0;

// The last step of a row overlaps the one before it, unless it is the only one.
template <class Visit>
HWY_INLINE void for_each_step(int64_t length, int64_t step, const Visit& visit) {
  const int64_t last = std::max<int64_t>(length - step, 0);
  for (int64_t i = 0; i < length; i += step) visit(std::min(i, last));
}

// Sums term(vector, tap) over so many rows of every slice, and `taps` neighbours in each.
template <class Term>
HWY_INLINE FloatVec sum_terms(const ScanJob& job, int64_t first, int64_t rows, int64_t taps,
                              const Term& term) {
  FloatVec sum = hn::Zero(Floats());
  for (int64_t i = job.slices; i > 0; --i, first += job.from.strides.d) {
    for (int64_t j = rows, row = first; j > 0; --j, row += job.row_pitch) {
      for (int32_t k = 0; k < taps; ++k)
        sum = hn::Add(sum, term(hn::LoadU(Floats(), job.from.base + (row + k)), k));
    }
  }
  return sum;
}

// The even cells of a row have their terms alike, and so do the odd.
template <int64_t kEvenTaps, int64_t kOddTaps>
HWY_NOINLINE void sum_even_and_odd(const ScanJob job, Span even, Span odd) {
  if (kEvenTaps != kAnyTaps) even.count = kEvenTaps;
  if (kOddTaps != kAnyTaps) odd.count = kOddTaps;
  const auto as_it_is = [](FloatVec term, int32_t /*tap*/) POOLKIT_INLINE_LAMBDA { return term; };
  for (int64_t plane = 0; plane < job.tile.channels.size(); ++plane) {
    float* const to = job.to + plane * job.to_strides.c;
    for_each_step(job.tile.columns.size(), 2 * kLanes, [&](int64_t i) POOLKIT_INLINE_LAMBDA {
      FloatVec evens = hn::Zero(Floats()), odds = evens;
      for (int64_t y = 0; y < job.tile.rows.size(); ++y) {
        const Span rows = job.rows[y];
        if (y == 0 || rows != job.rows[y - 1]) {
          const int64_t first = job.from.offset(plane, rows.first, 0);
          evens =
              sum_terms(job, first + even.first + (i + 1) / 2, rows.count, even.count, as_it_is);
          odds = sum_terms(job, first + odd.first + i / 2, rows.count, odd.count, as_it_is);
          if (i % 2 == 1) std::swap(evens, odds);
        }
        float* const results = to + y * job.to_strides.h + i;
        for (const int64_t half : {int64_t{0}, kLanes}) prefetch(results + half, job.write_ahead);
        hn::StoreInterleaved2(evens, odds, Floats(), results);
      }
    });
  }
}

}  // namespace

void sum_interleaved(const RowJob& job, const SpanAxis& w) {
  const Span even = padded_span(w, /*is_gradient=*/true, job.tile.columns.begin);
  const Span odd = padded_span(w, /*is_gradient=*/true, job.tile.columns.begin + 1);
  const auto sum = even.count == 1 && odd.count == 1   ? sum_even_and_odd<1, 1>
                   : even.count == 1 && odd.count == 2 ? sum_even_and_odd<1, 2>
                                                       : sum_even_and_odd<kAnyTaps, kAnyTaps>;
  sum(job, even, odd);
}

void sum_spread(const ScanJob job, const int32_t* firsts, const int32_t* counts, int64_t left) {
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
          sum = sum_terms(job, job.from.offset(plane, rows.first, left + firsts[x]), rows.count,
                          taps, [&](FloatVec terms, int32_t tap) POOLKIT_INLINE_LAMBDA {
                            return hn::IfThenElseZero(
                                hn::RebindMask(d, hn::Gt(count, hn::Set(di, tap))),
                                hn::TableLookupLanes(terms, lanes));
                          });
        }
        prefetch(to + y * job.to_strides.h + x, job.write_ahead);
        hn::StoreU(sum, d, to + y * job.to_strides.h + x);
      }
    });
  }
}

POOLKIT_SIMD_END
