// How the lanes of a slide hold, compare and store each type.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>

#include "cpu/max_pool/sliding/slide.h"
#include "cpu/max_pool/sort_keys.h"
#include "cpu/simd/hints.h"
#include "cpu/simd/nan_alarm.h"
#include "cpu/simd/storage.h"

POOLKIT_SIMD_BEGIN

/// Any type as float32. A NaN is lost, and raises the alarm.
template <class T>
class AsFloats {
 public:
  using Tag = Floats;
  using From = T;
  using To = float;
  static constexpr float kLowest = -std::numeric_limits<float>::infinity();
  static constexpr float kHighest = std::numeric_limits<float>::infinity();

  explicit AsFloats(DType /*dtype*/) {}

  static HWY_INLINE FloatVec load(const T* from) { return load_wide(Tag(), from); }
  static HWY_INLINE FloatVec key_of(FloatVec cells) { return cells; }
  static HWY_INLINE FloatVec bits_of(FloatVec key) { return key; }
};

/// Halves as 16-bit keys, twice as many to a vector. They carry NaN.
class AsKeys : public SortKeys<hn::ScalableTag<int16_t>> {
 public:
  using Tag = hn::ScalableTag<int16_t>;
  using From = int16_t;
  using To = int16_t;
  static constexpr int16_t kLowest = INT16_MIN;
  static constexpr int16_t kHighest = INT16_MAX;

  using SortKeys::SortKeys;

  static HWY_INLINE hn::Vec<Tag> load(const From* from) { return hn::LoadU(Tag(), from); }
};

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

/// The leading windows read the first kept row before it is written, and must find no NaN there.
template <class Row>
void clear_kept_row(const Slide& job, int64_t vectors) {
  if (Row::kShared > 0)
    std::memset(job.kept_rows, 0, vectors * sizeof(typename Row::Maximum::Kept));
}

POOLKIT_SIMD_END
