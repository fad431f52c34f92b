#include "cpu/max_pool/gradient/gather.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/element.h"
#include "cpu/simd/hints.h"
#include "cpu/simd/indices.h"
#include "cpu/simd/pairs.h"
#include "cpu/simd/storage.h"

POOLKIT_SIMD_BEGIN
namespace {

// Writes kVectors * kStride vectors from `column` on. With stride 2, the even and the odd cells are
// summed apart.
template <int kVectors, int kStride, class T>
HWY_INLINE void write_cells(const Gather& job, const RowTerms& phases, int64_t row_place,
                            uint64_t column, T* row) {
  const Floats d;
  FloatVec sums[kStride][kVectors];
#pragma GCC unroll 2
  for (int i = 0; i < kStride; ++i) {
    for (FloatVec& sum : sums[i]) sum = hn::Zero(d);
    const int64_t place = row_place + static_cast<int64_t>((column + i) / kStride);
    for (const Term& term : phases[(column + i) % kStride].all()) {
      const uint8_t* const choices = in_register(job.choices + place + term.offset);
      const float* const gradients = in_register(job.gradients + place + term.offset);
      for (int v = 0; v < kVectors; ++v) {
        const FloatVec sum = hn::Add(sums[i][v], hn::LoadU(d, gradients + v * kLanes));
        sums[i][v] =
            hn::IfThenElse(indices_equal(d, choices + v * kLanes, term.tap), sum, sums[i][v]);
      }
    }
  }
  for (int v = 0; v < kVectors; ++v) {
    if constexpr (kStride == 2) {
      for (auto& phase : sums) phase[v] = zipped(phase[v]);
      exchange_pairs(sums[0][v], sums[1][v]);
    }
    for (int i = 0; i < kStride; ++i) {
      T* const to = row + column + (v * kStride + i) * kLanes;
      prefetch_output(to);
      store_narrow(d, sums[i][v], to);
    }
  }
}

// The last vectors of a row overlap those before them instead of passing the end.
template <int kStride, class T>
HWY_NOINLINE void write_rows(const Gather job, T* row, const StridedMatrix plane) {
  constexpr int64_t kStep = kStride * kLanes;
  const int64_t width = plane.columns;
  int64_t place = 0;
  size_t phase = 0;
  for (int64_t y = 0; y < plane.rows; ++y, row += plane.row_stride) {
    const RowTerms& terms = job.phases[phase];
    int64_t column = 0;
    for (; column + 3 * kStep < width && width >= 4 * kStep; column += 4 * kStep) {
      write_cells<4, kStride>(job, terms, place, std::min(column, width - 4 * kStep), row);
    }
    for (; column + kStep < width && width >= 2 * kStep; column += 2 * kStep) {
      write_cells<2, kStride>(job, terms, place, std::min(column, width - 2 * kStep), row);
    }
    for (; column < width; column += kStep) {
      write_cells<1, kStride>(job, terms, place, std::min(column, width - kStep), row);
    }
    if (++phase < job.phases.size()) continue;
    phase = 0;
    place += job.pitch;
  }
}

}  // namespace

void Gather::write(void* tensor, const StridedMatrix& plane) const {
  with_float32_storage(plane.dtype, [&]<class T>(T) {
    const auto write = stride == 1 ? write_rows<1, T> : write_rows<2, T>;
    write(*this, static_cast<T*>(tensor) + plane.offset, plane);
  });
}

POOLKIT_SIMD_END
