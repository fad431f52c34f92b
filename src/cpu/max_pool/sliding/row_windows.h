// A vector of neighbouring windows along a planar row.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

#include "cpu/max_pool/best.h"
#include "cpu/max_pool/cells.h"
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
  /// Of a row of the input.
  static constexpr int64_t kBytes = kStride * kWidth * sizeof(From);
  static_assert(kStride == 1 || (kStride == 2 && kShared <= 1));

  /// Where the windows from column `first` on have padding.
  struct Edge {
    /// For each tap: the highest key where it is real, and the lowest where it is padding.
    Vec ceilings[kKernel];
    Index first_real_tap;

    HWY_INLINE Edge(const Slide& job, int64_t first) {
      using Limits = std::numeric_limits<To>;
      const Vec highest = hn::Set(D(), Limits::has_infinity ? Limits::infinity() : Limits::max());
      Index lefts = hn::Iota(typename Maximum::IndexTag(), 0);
      if constexpr (kStride == 2) {
        lefts = hn::OddEven(hn::Add(lefts, Maximum::splat(kWidth - 1)), lefts);
      }
      // The lanes' own columns are the only numbers that are sure to fit in them.
      const auto lie_before = [&](int64_t column) POOLKIT_INLINE_LAMBDA {
        const int64_t bound = column - job.w.cell(first, 0);
        return hn::Lt(lefts, Maximum::splat(std::clamp<int64_t>(bound, 0, 2 * kWidth - 1)));
      };
      for (int tap = 0; tap < kKernel; ++tap) {
        const auto is_real = hn::AndNot(lie_before(-tap), lie_before(job.w.in - tap));
        ceilings[tap] =
            hn::IfThenElse(hn::RebindMask(D(), is_real), highest, hn::Set(D(), kLowest<To>));
      }
      first_real_tap = Maximum::splat(0);
      if constexpr (kIndexed) {
        const Index padding = hn::Sub(Maximum::splat(-job.w.cell(first, 0)), lefts);
        first_real_tap =
            hn::Mul(hn::Max(padding, first_real_tap), Maximum::splat(job.index_steps.w));
      }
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
