// Sums with one channel to a lane, so that every term of a result is a few contiguous vectors.
#include "cpu/avg_pool/scan_order.h"
#include "cpu/simd/hints.h"
#include "cpu/simd/transpose.h"

POOLKIT_SIMD_BEGIN
namespace {

// The last vector of a pixel overlaps the one before it, unless it is the only one.
template <class D>
void sum_pixels(D d, const ScanJob job) {
  constexpr int64_t kWidth = hn::MaxLanes(D());
  const int64_t channels = job.tile.channels.size();
  const int64_t last = std::max<int64_t>(channels - kWidth, 0);
  for (int64_t y = 0; y < job.tile.rows.size(); ++y) {
    const Span rows = job.rows[y];
    // Neighbouring cells of a gradient often lie in the same windows.
    const bool may_repeat = job.divisors.rows == nullptr && channels >= kWidth;
    const bool repeats_row = may_repeat && y > 0 && rows == job.rows[y - 1];
    const RowDivisor divisor = job.divisors.of_row(y);
    for (int64_t x = 0; x < job.tile.columns.size(); ++x) {
      const Span columns = job.columns[x];
      float* const to = job.to + job.to_strides.cell(y, x);
      if (repeats_row || (may_repeat && x > 0 && columns == job.columns[x - 1])) {
        const float* const same = to - (repeats_row ? job.to_strides.h : job.to_strides.w);
        for (int64_t c = 0; c < channels; c += kWidth) {
          prefetch(to + c, job.write_ahead);
          hn::StoreU(hn::LoadU(d, same + std::min(c, last)), d, to + std::min(c, last));
        }
        continue;
      }
      const int64_t first = job.from.offset(0, rows.first, columns.first);
      const int64_t newest = first + (job.slices - 1) * job.from.strides.d +
                             (rows.count - 1) * job.row_pitch +
                             (columns.count - 1) * job.column_pitch;
      const auto sum = [&]<int kVectors>(int64_t c) POOLKIT_INLINE_LAMBDA {
        hn::Vec<D> sums[kVectors];
        for (auto& one : sums) one = hn::Zero(d);
        for (int64_t i = 0; i < job.slices; ++i) {
          int64_t row = first + c + i * job.from.strides.d;
          for (int64_t j = rows.count; j > 0; --j, row += job.row_pitch) {
            int64_t at = row;
            for (int64_t k = columns.count; k > 0; --k, at += job.column_pitch) {
              for (int v = 0; v < kVectors; ++v) {
                sums[v] = hn::Add(sums[v], hn::LoadU(d, job.from.base + at + v * kWidth));
              }
            }
          }
        }
        for (int64_t byte = 0; kWidth == kLanes && byte < int64_t{sizeof(sums)};
             byte += kLineBytes) {
          prefetch(job.from.base, (newest + c) * int64_t{sizeof(float)} + job.look_ahead + byte);
          prefetch(to + c, job.write_ahead + byte);
        }
        for (int v = 0; v < kVectors; ++v) {
          if (job.divisors.rows != nullptr)
            sums[v] = divisor.divide(d, sums[v], hn::Set(d, job.divisors.columns[x]));
          hn::StoreU(sums[v], d, to + c + v * kWidth);
        }
      };
      int64_t c = 0;
      if constexpr (kWidth == kLanes) {
        for (; c + 8 * kWidth <= channels; c += 8 * kWidth) sum.template operator()<8>(c);
        for (; c + 4 * kWidth <= channels; c += 4 * kWidth) sum.template operator()<4>(c);
        for (; c + 2 * kWidth <= channels; c += 2 * kWidth) sum.template operator()<2>(c);
      }
      for (; c < channels; c += kWidth) sum.template operator()<1>(std::min(c, last));
    }
  }
}

}  // namespace

void sum_channel_lanes(const ScanJob& job) {
  return job.tile.channels.size() <= 4 ? sum_pixels(Quad(), job) : sum_pixels(Floats(), job);
}

POOLKIT_SIMD_END
