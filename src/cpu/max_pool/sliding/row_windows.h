// A vector of neighbouring windows along a planar row.
#pragma once

#include <algorithm>
#include <cstdint>

#include "cpu/max_pool/sliding/lanes.h"
#include "cpu/max_pool/sliding/slide.h"
#include "cpu/simd/pairs.h"

POOLKIT_SIMD_BEGIN

enum class Padded { kNeither, kLeft, kRight, kBoth };

/// With stride 2, they are zipped until they are stored.
template <class Cells, bool kIndexed, int kKernelSize, int kStrideSize>
class RowWindows {
  using D = typename Cells::Tag;
  using Vec = hn::Vec<D>;

 public:
  using From = typename Cells::From;
  using To = typename Cells::To;
  using Maximum = Best<D, kIndexed>;
  using Index = typename Maximum::Index;
  static constexpr int kKernel = kKernelSize;
  static constexpr int kStride = kStrideSize;
  static constexpr int kShared = kKernel - kStride;
  static constexpr int64_t kWidth = Maximum::kWidth;
  static_assert(kStride == 1 || (kStride == 2 && kShared <= 1));

  /// Where the windows from column `first` on have padding.
  struct Edge {
    /// For each tap: the highest key where it is real, and the lowest where it is padding.
    Vec ceilings[kKernel];
    Index first_real_tap;

    HWY_INLINE Edge(const Slide& job, int64_t first) {
      const auto splat = Maximum::splat;
      Index lefts = hn::Iota(typename Maximum::IndexTag(), 0);
      if constexpr (kStride == 2) lefts = hn::OddEven(hn::Add(lefts, splat(kWidth - 1)), lefts);
      const int64_t left = job.w.cell(first, 0);
      const Index begin = splat(std::max<int64_t>(-left, 0));
      const Index end = splat(std::min(job.w.in - left, kStride * kWidth + kKernel));
      for (int tap = 0; tap < kKernel; ++tap) {
        const Index column = hn::Add(lefts, splat(tap));
        const auto is_real = hn::AndNot(hn::Lt(column, begin), hn::Lt(column, end));
        ceilings[tap] = hn::IfThenElse(hn::RebindMask(D(), is_real), hn::Set(D(), Cells::kHighest),
                                       hn::Set(D(), Cells::kLowest));
      }
      first_real_tap = hn::Mul(hn::Sub(hn::Max(lefts, begin), lefts), splat(job.index_steps.w));
    }
  };

  HWY_INLINE explicit RowWindows(const Slide& job)
      : cells_(job.dtype), index_step_(job.index_steps.w), index_offset_(job.index_offset) {}

  /// The maxima of one row's taps. `first` is the first window's first tap.
  template <Padded kSides>
  HWY_INLINE Maximum reduce(const From* first, const Edge& edge) const {
    Maximum best;
    for (int tap = 0; tap < kKernel; ++tap) {
      Maximum own{cells_.key_of(load(first + tap)), Maximum::splat(tap * index_step_)};
      if (may_be_padding(kSides, tap)) {
        own.key = watched_min(edge.ceilings[tap], own.key);
        if (tap == 0) own.index = edge.first_real_tap;  // Padding wins a tie with a later -inf.
      }
      best = tap == 0 ? own : best.or_else(own);
    }
    return best;
  }

  HWY_INLINE void store(Maximum best, To* to) const {
    best.key = cells_.bits_of(best.key);
    if constexpr (kStride == 2) {
      best = {unzipped(D(), best.key), unzipped(typename Maximum::IndexTag(), best.index)};
    }
    best.store(to, index_offset_);
  }

 private:
  static constexpr bool may_be_padding(Padded sides, int tap) {
    return sides == Padded::kBoth ||
           (sides == Padded::kLeft && tap < most_padding_before(kKernel)) ||
           (sides == Padded::kRight && tap >= kKernel - most_padding_after(kKernel));
  }

  static HWY_INLINE Vec load(const From* first) {
    if constexpr (kStride == 1) return Cells::load(first);
    return hn::OddEven(Cells::load(first + kWidth - 1), Cells::load(first));
  }

  Cells cells_;
  int64_t index_step_, index_offset_;
};

POOLKIT_SIMD_END
