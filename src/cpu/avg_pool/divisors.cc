#include "cpu/avg_pool/divisors.h"

#include "cpu/simd/hints.h"

POOLKIT_SIMD_BEGIN
namespace {

constexpr int64_t kLookAhead = 2048;  // Empirical.

struct Rows {
  int64_t planes, height, length;
  const float* from;
  Strides from_strides;
  float* to;
  Strides to_strides;
};

// The last vector of a row overlaps the one before it, so it is read before that is written.
template <class D>
void divide_rows(D d, const Divisors divisors, const Rows rows) {
  constexpr int64_t kWidth = hn::MaxLanes(D());
  if constexpr (kWidth > 1) {
    if (rows.length < kWidth) return divide_rows(hn::Half<D>(), divisors, rows);
  }
  const int64_t last = rows.length - kWidth;
  for (int64_t plane = 0; plane < rows.planes; ++plane) {
    for (int64_t y = 0; y < rows.height; ++y) {
      const float* const from = rows.from + plane * rows.from_strides.c + y * rows.from_strides.h;
      float* const to = rows.to + plane * rows.to_strides.c + y * rows.to_strides.h;
      const RowDivisor divisor = divisors.of_row(y);
      const auto quotient = [&](int64_t i) POOLKIT_INLINE_LAMBDA {
        prefetch(from + i, kLookAhead);
        return divisor.divide(d, hn::Add(hn::Zero(d), hn::LoadU(d, from + i)),
                              hn::LoadU(d, divisors.columns + i));
      };
      const auto tail = quotient(last);
      for (int64_t i = 0; i < last; i += kWidth) hn::StoreU(quotient(i), d, to + i);
      hn::StoreU(tail, d, to + last);
    }
  }
}

// Those without padding, which have one divisor.
Range whole_windows(const SpanAxis& axis) {
  const WindowAxis& w = axis.windows();
  if (axis.has_bins() || w.in + w.pad < w.span()) return {};
  return {ceil_div(w.pad, w.stride), (w.in + w.pad - w.span()) / w.stride + 1};
}

}  // namespace

Divisors DivisorTables::of(int slot, const Tile& windows, int64_t copies) const {
  return {problem_.divisor == Divisor::kEachAxis, problem_.factor<float>(&Spans::d, windows.depth),
          rows_.of(slot, windows.rows, 1,
                   [&](int64_t i) { return problem_.factor<float>(&Spans::h, i); }),
          columns_.of(
              slot, windows.columns, copies,
              [&](int64_t i) { return problem_.factor<float>(&Spans::w, i); },
              whole_windows(problem_.spans.w))};
}

void DivisorTables::divide(int slot, const Tile& windows, Lanes lanes, const float* from,
                           const Strides& from_strides, float* to,
                           const Strides& to_strides) const {
  if (windows.size() == 0) return;
  const int64_t copies = lanes == Lanes::kRow ? 1 : windows.channels.size();
  divide_rows(Floats(), of(slot, windows, copies),
              {windows.channels.size() / copies, windows.rows.size(),
               windows.columns.size() * copies, from, from_strides, to, to_strides});
}

POOLKIT_SIMD_END
