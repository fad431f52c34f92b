// A running maximum in each lane, with its index.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/simd/hints.h"
#include "cpu/simd/nan_alarm.h"

POOLKIT_SIMD_BEGIN

/// The best so far in each lane. Without kIndexed nothing reads `index`, so it costs nothing.
template <class D, bool kIndexed>
struct Best {
  using IndexTag = hn::RebindToSigned<D>;
  using Index = hn::Vec<IndexTag>;
  static constexpr int64_t kWidth = hn::MaxLanes(D());

  hn::Vec<D> key;
  Index index;

  // An implicit constructor would not be compiled for the target.
  HWY_INLINE Best() : Best(hn::Zero(D()), hn::Zero(IndexTag())) {}
  HWY_INLINE Best(hn::Vec<D> keys, Index indices) : key(keys), index(indices) {}

  static HWY_INLINE Index splat(int64_t value) {
    return hn::Set(IndexTag(), static_cast<hn::TFromD<IndexTag>>(value));
  }

  /// `later` comes later in scan order, so it loses a tie.
  HWY_INLINE Best or_else(Best later) const {
    if constexpr (kIndexed) later.key = in_register(later.key);
    const auto wins = hn::RebindMask(IndexTag(), hn::Gt(later.key, key));
    return {watched_max(key, later.key), hn::IfThenElse(wins, later.index, index)};
  }

  HWY_INLINE Best moved(Index by) const { return {key, hn::Add(index, by)}; }

  static HWY_INLINE Best load(const hn::TFromD<D>* from, int64_t index_offset) {
    const auto key = hn::LoadU(D(), from);
    if constexpr (!kIndexed) return {key, hn::Zero(IndexTag())};
    const auto* const indices = reinterpret_cast<const std::byte*>(from) + index_offset;
    return {key, hn::LoadU(IndexTag(), reinterpret_cast<const hn::TFromD<IndexTag>*>(indices))};
  }

  HWY_INLINE void store(hn::TFromD<D>* to, int64_t index_offset) const {
    hn::StoreU(key, D(), to);
    if constexpr (kIndexed) {
      auto* const indices = reinterpret_cast<std::byte*>(to) + index_offset;
      hn::StoreU(index, IndexTag(), reinterpret_cast<int32_t*>(indices));
    }
  }

  /// One in scratch.
  struct Kept {
    static constexpr int64_t kIndexOffset = kWidth * sizeof(hn::TFromD<D>);
    hn::TFromD<D> lanes[kIndexed ? 2 * kWidth : kWidth];

    HWY_INLINE Best load() const { return Best::load(lanes, kIndexOffset); }
    HWY_INLINE void store(Best best) { best.store(lanes, kIndexOffset); }
  };
};

POOLKIT_SIMD_END
