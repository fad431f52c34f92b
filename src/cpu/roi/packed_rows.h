// The rows of a channel block that a run of boxes reads, packed on first use.
//
// Only the columns under some box are packed, and only the rows that are asked for. The boxes come
// from the top down, so the rows live in a ring as tall as the tallest box that it has room
// for, and stay in the cache.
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

  /// The most rows of a box that is held, and the most from one top of a run to another.
  static constexpr int64_t kMostRows = 1 << 12;
  static constexpr int64_t kTableRows = 2 * kMostRows;

  /// `ring` holds `room` rows of scratch. `rows` has an entry for each row of the map, up to
  /// kTableRows.
  PackedRows(const void* map, const BlockOfTensor& source, BoxRun boxes, bool find_nan, float* ring,
             int64_t room, Row* rows);

  /// A box that is not held must load() its own cells.
  bool holds(const BoxCells& footprint) const { return footprint.rows.size() <= room_; }

  /// Packs a row of the current box's footprint, unless that is done.
  HWY_INLINE void require(int64_t row) {
    if (entry(row).unpacked != 0) pack(row);
  }

  /// Cell 0 of a row that the current box has required.
  HWY_INLINE const float* operator[](int64_t row) const { return entry(row).cells; }

  /// Packs some cells into other memory.
  void load(int64_t row, Range columns, float* cells) const {
    source_.load(map_, {row, row + 1}, columns, cells);
  }

  /// For kernels that find rows by arithmetic. Unless the map is read in place, row y is row
  /// y % rows of this.
  RowRing ring() const {
    return {ring_, ring_rows_, scratch_row_pitch(width(), source_.block.pitch())};
  }
  bool is_in_place() const { return in_place_; }

  const void* map() const { return map_; }
  const BlockOfTensor& source() const { return source_; }
  int64_t width() const { return source_.width; }

  /// Floats from one cell to the next. Unless it looks for NaN, this may read a map where it is.
  int64_t cell_pitch() const { return in_place_ ? source_.strides.w : source_.block.pitch(); }

  /// Whether anything packed so far was NaN, if the constructor was asked to look.
  bool has_nan() const { return has_nan_; }

 private:
  HWY_INLINE Row& entry(int64_t row) const { return rows_[row & (kTableRows - 1)]; }
  void pack(int64_t row);

  const void* map_;
  BlockOfTensor source_;
  float* ring_;
  Row* rows_;
  int64_t room_;
  int64_t ring_rows_ = 1;
  int stretch_shift_;
  bool find_nan_;
  bool in_place_;
  bool has_nan_ = false;
};

POOLKIT_SIMD_END
