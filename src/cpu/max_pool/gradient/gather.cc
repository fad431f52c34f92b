#include "cpu/max_pool/gradient/gather.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/element.h"
#include "cpu/simd/hints.h"
#include "cpu/simd/storage.h"

POOLKIT_SIMD_BEGIN
namespace {

constexpr int kStepVectors = kGatherStep / kLanes;

template <int kVectors>
HWY_INLINE void sum_terms(const Gather& job, const Terms& terms, int64_t place,
                          FloatVec (&sums)[kVectors]) {
  for (FloatVec& sum : sums) sum = hn::Zero(Floats());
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
}

// The last step of a pixel overlaps the one before it instead of passing the end.
template <int kVectors, class T>
void write_pixels(const Gather job, T* to, const StridedMatrix pixels, int64_t look_ahead) {
  constexpr int64_t kStep = kVectors * kLanes;
  const int64_t channels = pixels.columns;
  int64_t place = 0;
  size_t phase = 0;
  for (int64_t x = 0; x < pixels.rows; ++x, to += pixels.row_stride) {
    for (int64_t next = 0; next < channels; next += kStep) {
      const int64_t c = std::min(next, channels - kStep);
      for (int64_t byte = 0; byte < kStep * int64_t{sizeof(T)}; byte += kLineBytes) {
        prefetch(to + c, look_ahead + byte);
      }
      FloatVec sums[kVectors];
      sum_terms(job, job.phases[phase], place + c, sums);
      for (int v = 0; v < kVectors; ++v) store_narrow(Floats(), sums[v], to + c + v * kLanes);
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
    FloatVec evens[kStepVectors];
    sum_terms(job, job.phases[0], place, evens);
    if (job.phases.size() == 1) {
      for (int v = 0; v < kStepVectors; ++v) hn::Store(evens[v], d, sums + place + v * kLanes);
      continue;
    }
    FloatVec odds[kStepVectors];
    sum_terms(job, job.phases[1], place, odds);
    for (int v = 0; v < kStepVectors; ++v) {
      hn::StoreInterleaved2(evens[v], odds[v], d, sums + 2 * (place + v * kLanes));
    }
  }
}

void Gather::into_pixels(void* tensor, const StridedMatrix& pixels, int64_t look_ahead) const {
  const int64_t steps = ceil_div(pixels.columns, kGatherStep);
  const int64_t vectors =
      std::min(ceil_div(pixels.columns, steps * kLanes), pixels.columns / kLanes);
  with_float32_storage(pixels.dtype, [&]<class T>(T) {
    constexpr std::array kWriters{write_pixels<1, T>, write_pixels<2, T>, write_pixels<3, T>,
                                  write_pixels<kStepVectors, T>};
    kWriters[vectors - 1](*this, static_cast<T*>(tensor) + pixels.offset, pixels, look_ahead);
  });
}

POOLKIT_SIMD_END
