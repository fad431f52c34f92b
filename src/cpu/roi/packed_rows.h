// The rows of a channel block that a run of boxes reads, packed on first use.
//
// Only the columns under some box are packed, and only the rows that are asked for. The boxes come
// from the top down, so the rows live in a ring as tall as the tallest box and stay in the cache.
#pragma once

#include <cstdint>

#include "cpu/roi/box_queue.h"
#include "cpu/roi/channel_block.h"

POOLKIT_SIMD_BEGIN

class PackedRows {
 public:
  struct Row {
    uint64_t unpacked;  ///< One bit for each stretch of columns that is still to be packed.
    const float* cells;
  };

  /// A lone channel's row goes on with a copy of its last cell, and then with zeros from this far
  /// past that cell. A vector can be read at any cell, and four floats at the first zero.
  static constexpr int64_t kZerosAfterLast = 2;

  /// `ring` holds tallest(boxes) rows of scratch, and `rows` has an entry for each row of the map.
  PackedRows(const void* map, const BlockOfTensor& source, BoxRun boxes, bool find_nan, float* ring,
             Row* rows);

  /// Packs a row of the current box's footprint, unless that is done.
  HWY_INLINE void require(int64_t row) {
    if (rows_[row].unpacked != 0) pack(row);
  }

  /// Cell 0 of a row that the current box has required.
  HWY_INLINE const float* operator[](int64_t row) const { return rows_[row].cells; }

  int64_t width() const { return source_.width; }

  /// Floats from one cell to the next. Unless it looks for NaN, this may read a map where it is.
  int64_t cell_pitch() const { return in_place_ ? source_.strides.w : source_.block.pitch(); }

  /// Whether anything packed so far was NaN, if the constructor was asked to look.
  bool has_nan() const { return has_nan_; }

 private:
  void pack(int64_t row);

  const void* map_;
  BlockOfTensor source_;
  float* ring_;
  Row* rows_;
  int64_t ring_rows_;
  int stretch_shift_;
  bool find_nan_;
  bool in_place_;
  bool has_nan_ = false;
};

POOLKIT_SIMD_END
