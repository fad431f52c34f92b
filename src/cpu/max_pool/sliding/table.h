// Lists the windows that have a slide, and merges slides along the depth.
#pragma once

#include <array>
#include <cstdint>
#include <type_traits>

#include "cpu/max_pool/sliding/channels_last.h"
#include "cpu/max_pool/sliding/planar.h"
#include "cpu/max_pool/sliding/slide.h"

POOLKIT_SIMD_BEGIN

template <class Cells, bool kIndexed, int kSlices>
void merge_slices(const SliceMerge job) {
  using To = typename Cells::To;
  using Maximum = Best<typename Cells::Tag, kIndexed>;
  const Cells cells(job.dtype);
  const auto vector = [&](int64_t from, To* to) POOLKIT_INLINE_LAMBDA {
    Maximum best;
    for (int i = 0; i < kSlices; ++i) {
      auto slice =
          Maximum::load(reinterpret_cast<const To*>(job.slices[i]) + from, job.index_offset)
              .moved(Maximum::splat(job.first_index + i * job.index_step));
      slice.key = cells.key_of(slice.key);
      best = i == 0 ? slice : best.or_else(slice);
    }
    Maximum{cells.bits_of(best.key), best.index}.store(to, job.index_offset);
  };
  const int64_t last = job.length - Maximum::kWidth;
  for (int64_t run = 0; run < job.runs; ++run) {
    To* const to = reinterpret_cast<To*>(job.to) + run * job.pitch;
    for (int64_t i = 0; i < last; i += Maximum::kWidth) vector(run * job.length + i, to + i);
    vector(run * job.length + last, to + last);
  }
}

template <class Cells, bool kIndexed>
void merge(const SliceMerge& job) {
  static_assert(kMostSlices == 3);
  if (job.count == 1) return merge_slices<Cells, kIndexed, 1>(job);
  if (job.count == 2) return merge_slices<Cells, kIndexed, 2>(job);
  merge_slices<Cells, kIndexed, 3>(job);
}

template <class Cells, bool kIndexed>
Slider slider_of(Lanes lanes, int64_t kernel, int64_t stride) {
  using Results = std::conditional_t<kIndexed, AsNumbers<float>, Cells>;
  Slider slider{hn::MaxLanes(typename Cells::Tag()), sizeof(typename Cells::To), nullptr,
                merge<Results, kIndexed>};
  const auto offer = [&]<int kKernel, int kStride>() {
    if (kernel != kKernel || stride != kStride) return;
    if (lanes == Lanes::kRow) {
      slider.slide = slide_planes<RowWindows<Cells, kIndexed, kKernel, kStride>>;
    } else if constexpr (!kIndexed) {
      slider.slide = slide_pixels<Cells, kKernel, kStride>;
    }
  };
  offer.template operator()<2, 2>();
  offer.template operator()<3, 2>();
  offer.template operator()<3, 1>();
  offer.template operator()<5, 1>();
  return slider;
}

POOLKIT_SIMD_END
