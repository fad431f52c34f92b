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
    if constexpr (!kIndexed) prefetch_output(to);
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

/// Values of short planar rows take narrower vectors. One as wide as a line crosses two at each
/// load.
template <class Cells, bool kIndexed>
Slider slider_of(Lanes lanes, const WindowAxis& w) {
  constexpr int64_t kBytes = sizeof(hn::Vec<typename Cells::Tag>);
  constexpr int64_t kWidth = hn::MaxLanes(typename Cells::Tag());
  if constexpr (!kIndexed && kBytes > 16 && kWidth > 4) {
    const bool is_too_wide =
        kBytes < kLineBytes ? w.out <= kWidth / 2
                            : w.out < kWidth || prefers_half_lines<typename Cells::To>(w.stride);
    if (lanes == Lanes::kRow && w.kernel > w.stride && is_too_wide) {
      return slider_of<typename Cells::Narrower, false>(lanes, w);
    }
  }
  using Results = std::conditional_t<kIndexed, AsNumbers<float>, Cells>;
  Slider slider{kWidth, sizeof(typename Cells::To), nullptr, merge<Results, kIndexed>};
  const auto offer = [&]<int kKernel, int kStride>() {
    if (w.kernel != kKernel || w.stride != kStride) return;
    if (lanes == Lanes::kRow) {
      // Only the vector at each end of a row may meet padding.
      if constexpr (kWidth >= most_padding_after(kKernel)) {
        slider.slide = slide_planes<RowWindows<Cells, kIndexed, kKernel, kStride>>;
      }
    } else if constexpr (!kIndexed && kBytes == kVectorBytes) {
      slider.slide = slide_pixels<Cells, kKernel, kStride>;
    }
  };
  if constexpr (kBytes == kVectorBytes) offer.template operator()<2, 2>();
  offer.template operator()<3, 2>();
  offer.template operator()<3, 1>();
  offer.template operator()<5, 1>();
  return slider;
}

POOLKIT_SIMD_END
