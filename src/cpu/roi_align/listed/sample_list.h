// The samples of a piece of a box, each with its own corners and weights. Unlike a table for each
// axis, a list serves a box at any angle.
#pragma once

#include <array>
#include <cstdint>

#include "cpu/roi_align/listed/pieces.h"

POOLKIT_SIMD_BEGIN

/// How cells become offsets in some memory: the sum of (cell - origin) * pitch over the axes.
template <size_t N>
struct CellOffsets {
  std::array<int32_t, N> origin, pitch;
  /// In a ring the outermost axis starts again after so many cells.
  int32_t period = INT32_MAX;

  /// For the rows from `top` on, as many as the ring has.
  static CellOffsets of_ring(const RowRing& ring, int64_t top, int64_t pitch) {
    const auto narrow = [](int64_t value) { return static_cast<int32_t>(value); };
    return {{narrow(top - top % ring.rows)},
            {narrow(ring.row_pitch), narrow(pitch)},
            narrow(ring.rows)};
  }
};

/// Sample s of bin b is entry s * bins + b, so vectors of entries are full whatever the piece's
/// shape, and vectors of bins are contiguous.
template <size_t N>
struct SampleList {
  /// Empirical: such a list leaves half of the L1 cache to the map.
  static constexpr int64_t kMost = 512;
  /// The corners of a sample lie in pairs on this many rows.
  static constexpr int kRows = 1 << (N - 1);
  static constexpr int32_t kAbsent = -1;

  template <class T>
  using Field = std::array<T, kMost + 2 * kLanes>;

  /// `tile` holds the piece's bins, and `cells` what it may touch.
  void fill(const SampledBox<N>& box, const Piece<N>& piece, const Ranges<N>& tile,
            const Ranges<N>& cells, const CellOffsets<N>& offsets);

  int64_t count() const { return bins * per_bin; }

  /// Calls visit(b, place in the tile) for the first bin of each row of bins.
  template <class Visit>
  HWY_INLINE void for_each_run(const Visit& visit) const {
    for (int64_t run = 0; run * run_length < bins; ++run) visit(run * run_length, run_places[run]);
  }

  /// The offset of the left corner on each row. On a map, it is kAbsent for a row beyond `cells`.
  std::array<Field<int32_t>, kRows> left;
  /// From there to the right corner: 0 at the edge of the map. kAbsent for a sample off the map.
  Field<int32_t> right;
  std::array<Field<float>, 2 * kRows> weights;
  /// Free for other uses once the list is filled.
  std::array<Field<float>, N> positions;

  int64_t bins, per_bin;
  int64_t run_length;
  Field<int32_t> run_places;

 private:
  void fill_positions(const SampledBox<N>& box, const Piece<N>& piece, const Ranges<N>& tile);
};

extern template struct SampleList<2>;
extern template struct SampleList<3>;

POOLKIT_SIMD_END
