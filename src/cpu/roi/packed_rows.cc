#include "cpu/roi/packed_rows.h"

#include <algorithm>
#include <bit>

POOLKIT_SIMD_BEGIN
namespace {

// log2 of the columns in a stretch: a cache line of a planar row, or a 64th of a wider map.
int stretch_shift_for(int64_t width) {
  return std::max(4, static_cast<int>(std::bit_width(static_cast<uint64_t>(width - 1))) - 6);
}

// For at least a vector of values.
template <class D>
bool any_nan(D d, const float* values, int64_t count) {
  const int64_t last = count - hn::MaxLanes(d);
  auto found = hn::IsNaN(hn::LoadU(d, values + last));
  for (int64_t i = 0; i < last; i += hn::MaxLanes(d)) {
    found = hn::Or(found, hn::IsNaN(hn::LoadU(d, values + i)));
  }
  return !hn::AllFalse(d, found);
}

// Such a block already looks like packed rows. Empirical: a copy, which is kinder to the cache,
// pays only if the boxes are enough to cover the map.
bool is_better_in_place(const BlockOfTensor& source, BoxRun boxes) {
  if (source.dtype != DType::kFloat32 || source.strides.c != 1 ||
      source.block.count % kLanes != 0) {
    return false;
  }
  int64_t cells = 0;
  for (const QueuedBox& box : boxes) cells = saturating_add(cells, box.footprint.area());
  return cells <= source.height * source.width;
}

}  // namespace

PackedRows::PackedRows(const void* map, const BlockOfTensor& source, BoxRun boxes, bool find_nan,
                       float* ring, int64_t room, Row* rows)
    : map_(map),
      source_(source),
      ring_(ring),
      rows_(rows),
      room_(room),
      stretch_shift_(stretch_shift_for(source.width)),
      find_nan_(find_nan),
      in_place_(!find_nan && is_better_in_place(source, boxes)) {
  int64_t cleared = 0;
  for (const QueuedBox& box : boxes) {
    const Range box_rows = box.footprint.rows;
    const Range columns = box.footprint.columns;
    if (box_rows.empty() || !holds(box.footprint)) continue;
    ring_rows_ = std::max(ring_rows_, box_rows.size());
    for (cleared = std::max(cleared, box_rows.begin); cleared < box_rows.end; ++cleared) {
      entry(cleared) = {};
    }
    const uint64_t stretches = (uint64_t{2} << ((columns.end - 1) >> stretch_shift_)) -
                               (uint64_t{1} << (columns.begin >> stretch_shift_));
    for (int64_t row = box_rows.begin; row < box_rows.end; ++row) entry(row).unpacked |= stretches;
  }
}

void PackedRows::pack(int64_t row) {
  if (in_place_) {
    entry(row) = {0, static_cast<const float*>(map_) + source_.cells(row, {}).offset};
    return;
  }
  const int64_t pitch = source_.block.pitch();
  float* const cells = ring_ + row % ring_rows_ * scratch_row_pitch(width(), pitch);
  for (uint64_t left = entry(row).unpacked; left != 0;) {
    const int64_t first = std::countr_zero(left);
    const int64_t end = first + std::countr_one(left >> first);
    left &= left + (uint64_t{1} << first);  // The carry clears this run of ones.
    const Range columns{first << stretch_shift_, std::min(end << stretch_shift_, width())};
    float* const packed = cells + columns.begin * pitch;
    const int64_t floats = columns.size() * pitch;
    load(row, columns, packed);
    if (find_nan_ && !has_nan_) {
      has_nan_ =
          floats >= kLanes ? any_nan(Floats(), packed, floats) : any_nan(OneLane(), packed, floats);
    }
  }
  if (pitch == 1) {
    float* const last = cells + width() - 1;
    last[1] = last[0];
    std::fill_n(last + kZerosAfterLast, 4, 0.0F);
  }
  entry(row) = {0, cells};
}

POOLKIT_SIMD_END
