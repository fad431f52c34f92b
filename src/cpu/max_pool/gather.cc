#include "cpu/max_pool/gather.h"

#include <algorithm>

#include "core/element.h"
#include "cpu/simd/hints.h"
#include "cpu/simd/storage.h"

POOLKIT_SIMD_BEGIN
namespace {

constexpr int kStepVectors = kGatherStep / kLanes;

template <int kVectors>
HWY_INLINE std::array<FloatVec, kVectors> sum_terms(const Gather& job, const Terms& terms,
                                                    int64_t place) {
  std::array<FloatVec, kVectors> sums;
  sums.fill(hn::Zero(Floats()));
  for (const Term& term : terms.all()) {
    const IntVec tap = hn::Set(Ints(), term.tap);
    const int32_t* const choices = job.choices + (place + term.offset);
    const float* const gradients = job.gradients + (place + term.offset);
    for (int v = 0; v < kVectors; ++v) {
      const auto chose = hn::Eq(tap, hn::LoadU(Ints(), choices + v * kLanes));
      const FloatVec gradient = hn::LoadU(Floats(), gradients + v * kLanes);
      sums[v] = hn::Add(sums[v], hn::IfThenElseZero(hn::RebindMask(Floats(), chose), gradient));
    }
  }
  return sums;
}

template <int kVectors, class T>
HWY_INLINE void write_sums(const Gather& job, const Terms& terms, int64_t place, T* to,
                           int64_t look_ahead) {
  for (size_t byte = 0; byte < kVectors * kLanes * sizeof(T); byte += kLineBytes) {
    prefetch(to, look_ahead + static_cast<int64_t>(byte));
  }
  const auto sums = sum_terms<kVectors>(job, terms, place);
  for (int v = 0; v < kVectors; ++v) store_narrow(Floats(), sums[v], to + v * kLanes);
}

template <class T>
void write_pixels(const Gather job, T* to, const StridedMatrix pixels, int64_t look_ahead) {
  const int64_t channels = pixels.columns;
  int64_t place = 0;
  size_t phase = 0;
  for (int64_t x = 0; x < pixels.rows; ++x, to += pixels.row_stride) {
    const Terms& terms = job.phases[phase];
    int64_t c = 0;
    for (; c + kGatherStep <= channels; c += kGatherStep) {
      write_sums<kStepVectors>(job, terms, place + c, to + c, look_ahead);
    }
    for (; c < channels; c += kLanes) {
      const int64_t at = std::min(c, channels - kLanes);
      write_sums<1>(job, terms, place + at, to + at, look_ahead);
    }
    if (++phase < job.phases.size()) continue;
    phase = 0;
    place += channels;
  }
}

}  // namespace

void Gather::into_scratch(int64_t count, float* sums, const void* ahead,
                          int64_t ahead_bytes) const {
  const Gather job = *this;
  const Floats d;
  int64_t fetched = 0;
  for (int64_t place = 0; place < count; place += kGatherStep) {
    for (; fetched < (place + kGatherStep) * ahead_bytes; fetched += kLineBytes) {
      prefetch(ahead, fetched);
    }
    const auto evens = sum_terms<kStepVectors>(job, job.phases[0], place);
    if (job.phases.size() == 1) {
      for (int v = 0; v < kStepVectors; ++v) hn::Store(evens[v], d, sums + place + v * kLanes);
      continue;
    }
    const auto odds = sum_terms<kStepVectors>(job, job.phases[1], place);
    for (int v = 0; v < kStepVectors; ++v) {
      hn::StoreInterleaved2(evens[v], odds[v], d, sums + 2 * (place + v * kLanes));
    }
  }
}

void Gather::into_pixels(void* tensor, const StridedMatrix& pixels, int64_t look_ahead) const {
  with_float32_storage(pixels.dtype, [&]<class T>(T) {
    write_pixels(*this, static_cast<T*>(tensor) + pixels.offset, pixels, look_ahead);
  });
}

POOLKIT_SIMD_END
