// A vector of neighbouring windows along a planar row.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <type_traits>

#include "cpu/max_pool/slide.h"
#include "cpu/max_pool/slide_lanes.h"

POOLKIT_SIMD_BEGIN

/// With stride 2, the even lanes hold the first half of the windows and the odd lanes the second.
/// That takes a blend for each tap, and a shuffle only for each result.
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

  /// Windows that touch no padding, and follow others.
  struct Inner {};

  /// Any windows, from column `first` on.
  struct Edge {
    /// For each tap: the highest key where it is real, and the lowest where it is padding.
    std::array<Vec, kKernel> ceilings;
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
  template <class Place>
  HWY_INLINE Maximum reduce(const From* first, const Place& place) {
    constexpr bool kIsEdge = std::is_same_v<Place, Edge>;
    Maximum best;
    Vec watched;
    for (int tap = 0; tap < kKernel; ++tap) {
      Vec cells = load(first + tap);
      // Together, these are every cell of the row.
      if (tap >= kShared || (kIsEdge && tap == 0)) {
        cells = in_register(cells);
        watched = tap == (kIsEdge ? 0 : kShared) ? cells : hn::Add(watched, cells);
      }
      Maximum own{cells_.key_of(cells), Maximum::splat(tap * index_step_)};
      if constexpr (kIsEdge) {
        own.key = hn::Min(place.ceilings[tap], own.key);
        if (tap == 0) own.index = place.first_real_tap;  // Padding wins a tie with a later -inf.
      }
      best = tap == 0 ? own : best.or_else(own);
    }
    cells_.watch(watched);
    return best;
  }

  HWY_INLINE void store(Maximum best, To* to) const {
    const typename Maximum::IndexTag di;
    Maximum{in_order(D(), cells_.bits_of(best.key)), in_order(di, best.index)}.store(to,
                                                                                     index_offset_);
  }

  HWY_INLINE bool is_exact() const { return cells_.is_exact(); }

 private:
  static HWY_INLINE Vec load(const From* first) {
    if constexpr (kStride == 1) return Cells::load(first);
    return hn::OddEven(Cells::load(first + kWidth - 1), Cells::load(first));
  }

  template <class Tag>
  static HWY_INLINE hn::Vec<Tag> in_order(Tag d, hn::Vec<Tag> v) {
    if constexpr (kStride == 1) {
      return v;
    } else if constexpr (sizeof(hn::TFromD<Tag>) == 2) {  // Highway 1.0 has no lookup for these.
      return hn::ConcatLowerLower(d, hn::ConcatOdd(d, v, v), hn::ConcatEven(d, v, v));
    } else {
      const Ints di;
      const auto twice = hn::Add(hn::Iota(di, 0), hn::Iota(di, 0));
      const auto last = hn::Set(di, kWidth - 1);
      const auto lanes = hn::Sub(twice, hn::IfThenElseZero(hn::Gt(twice, last), last));
      return hn::TableLookupLanes(v, hn::IndicesFromVec(d, lanes));
    }
  }

  Cells cells_;
  int64_t index_step_, index_offset_;
};

POOLKIT_SIMD_END
