#include "cpu/avg_pool/divisors.h"

POOLKIT_SIMD_BEGIN
namespace {

// The last vector of a row overlaps the one before it, so it is read before that is written.
template <class D>
void divide_rows(D d, const Divisors divisors, float* first, Triple extent, Triple pitch) {
  constexpr int64_t kWidth = hn::MaxLanes(D());
  if constexpr (kWidth > 1) {
    if (extent[2] < kWidth) return divide_rows(hn::Half<D>(), divisors, first, extent, pitch);
  }
  const int64_t last = extent[2] - kWidth;
  for (int64_t plane = 0; plane < extent[0]; ++plane) {
    for (int64_t y = 0; y < extent[1]; ++y) {
      float* const row = first + plane * pitch[0] + y * pitch[1];
      const RowDivisor divisor = divisors.of_row(y);
      const auto quotient = [&](int64_t i) HWY_ATTR {
        return divisor.divide(d, hn::LoadU(d, row + i), hn::LoadU(d, divisors.columns + i));
      };
      const auto tail = quotient(last);
      for (int64_t i = 0; i < last; i += kWidth) hn::StoreU(quotient(i), d, row + i);
      hn::StoreU(tail, d, row + last);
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

void DivisorTables::divide(int slot, const Tile& windows, Lanes lanes, float* first,
                           const Strides& strides) const {
  if (windows.size() == 0) return;
  const int64_t copies = lanes == Lanes::kRow ? 1 : windows.channels.size();
  divide_rows(
      Floats(), of(slot, windows, copies), first,
      {windows.channels.size() / copies, windows.rows.size(), windows.columns.size() * copies},
      {strides.c, strides.h, 1});
}

POOLKIT_SIMD_END
