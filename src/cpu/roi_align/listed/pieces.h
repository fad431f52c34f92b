// Cuts the samples of a box into pieces that are small enough to list, and drops those that miss
// the map, so a huge box costs no more than the map under it. The cuts depend on the box alone.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "cpu/roi/channel_block.h"
#include "geometry/rotated_samples.h"

POOLKIT_SIMD_BEGIN

/// A run along each of N axes, outermost first.
template <size_t N>
using Ranges = std::array<Range, N>;

template <size_t N>
int64_t volume(const Ranges<N>& ranges) {
  int64_t count = 1;
  for (const Range range : ranges) count = saturating_mul(count, range.size());
  return count;
}

/// These samples of each of these bins. Only a piece of one bin lacks any of its samples.
template <size_t N>
struct Piece {
  Ranges<N> bins, samples;

  int64_t count() const { return saturating_mul(volume(bins), volume(samples)); }

  /// Bins part across the longest side. The samples of one bin part in the order of their sum.
  std::array<Piece, 2> halves() const {
    const auto side = [&](size_t a) {
      return bins[a].size() > 1 ? bins[a].size() * samples[a].size() : 0;
    };
    const bool is_one_bin = volume(bins) == 1;
    size_t axis = 0;
    for (size_t a = 1; a < N; ++a) {
      if (is_one_bin ? samples[axis].size() == 1 : side(a) > side(axis)) axis = a;
    }
    std::array parts{*this, *this};
    const auto cut = is_one_bin ? &Piece::samples : &Piece::bins;
    const Range whole = (this->*cut)[axis];
    (parts[0].*cut)[axis].end = (parts[1].*cut)[axis].begin = (whole.begin + whole.end) / 2;
    return parts;
  }
};

/// The samples of any kind of box, by axis.
template <size_t N>
struct SampledBox {
  std::array<SampleLine<float>, N> lines;
  std::array<MapAxis<float>, N> axes;
  /// The part of the map whose samples are wanted.
  std::array<Interval<float>, N> window;
  float divisor;
  /// Null if the lines run along the axes.
  const RotatedSamples<float>* rotated = nullptr;

  Piece<N> piece(const Ranges<N>& bins) const {
    Piece<N> whole{bins, {}};
    for (size_t a = 0; a < N; ++a) whole.samples[a] = {0, lines[a].grid()};
    return whole;
  }

  /// The cells that a piece may touch. One bin also loses samples that miss the window, which does
  /// not change the order of the others.
  Ranges<N> trim(Piece<N>& piece) const {
    if (volume(piece.samples) == 0) return {};
    const bool may_narrow = volume(piece.bins) == 1;
    const auto span = [&](size_t a) { return lines[a].positions(piece.bins[a], piece.samples[a]); };
    if (rotated != nullptr) {
      const Interval<float> vs = span(0);
      Range& columns = piece.samples[1];
      if (may_narrow)
        columns = rotated->near_window(vs, piece.bins[1].begin, columns, window[0], window[1]);
      if (columns.empty()) return {};
      return {rotated->rows_under(vs, span(1)), rotated->columns_under(vs, span(1))};
    }
    Ranges<N> cells;
    for (size_t a = 0; a < N; ++a) {
      const auto position = [&](int64_t i) { return lines[a].position(piece.bins[a].begin, i); };
      if (may_narrow) piece.samples[a] = window[a].run_of(piece.samples[a], position);
      if (piece.samples[a].empty()) return {};
      cells[a] = axes[a].cells_under(span(a));
    }
    return cells;
  }

  Ranges<N> cells(const Ranges<N>& bins) const {
    Piece<N> whole = piece(bins);
    return trim(whole);
  }

  /// Halves a piece until take(piece, cells) returns true, as it must for a single sample.
  template <class Take>
  void for_each_piece(Piece<N> piece, const Take& take) const {
    const Ranges<N> under = trim(piece);
    if (volume(under) == 0 || take(piece, under)) return;
    for (const Piece<N>& half : piece.halves()) for_each_piece(half, take);
  }
};

inline SampledBox<2> by_axis(const BoxSamples<float>& box) {
  return {{box.y, box.x}, {box.y, box.x}, {box.y.reach(), box.x.reach()}, box.divisor()};
}

inline SampledBox<3> by_axis(const VolumeSamples<float>& box) {
  return {{box.z, box.y, box.x},
          {box.z, box.y, box.x},
          {box.z.reach(), box.y.reach(), box.x.reach()},
          box.divisor()};
}

inline SampledBox<2> by_axis(const RotatedSamples<float>& box) {
  return {{box.v, box.u},
          {box.rows, box.columns},
          {box.rows.reach(), box.columns.reach()},
          box.divisor(),
          &box};
}

template <size_t N>
Ranges<N> all_bins(const Regions& regions) {
  const Range rows{0, regions.bins_y};
  const Range columns{0, regions.bins_x};
  if constexpr (N == 2) {
    return {rows, columns};
  } else {
    return {Range{0, regions.bins_z}, rows, columns};
  }
}

/// The most bins that a kernel holds at once. Empirical: with the widest block, a part of L2.
inline constexpr int64_t kTileBins = 1024;

/// Calls visit(bins) for tiles that are as wide as they can be.
template <size_t N, class Visit>
void for_each_tile(const Ranges<N>& bins, const Visit& visit) {
  if (volume(bins) <= kTileBins) return visit(bins);
  const size_t axis =
      std::ranges::find_if(bins, [](Range run) { return run.size() > 1; }) - bins.begin();
  const int64_t step = std::max<int64_t>(kTileBins / (volume(bins) / bins[axis].size()), 1);
  Ranges<N> part = bins;
  for (int64_t first = bins[axis].begin; first < bins[axis].end; first += step) {
    part[axis] = intersection({first, first + step}, bins[axis]);
    for_each_tile(part, visit);
  }
}

/// BlockOfTensor::for_each_matrix() for any number of axes.
template <size_t N, class Visit>
void for_each_matrix(BlockOfTensor block, const Ranges<N>& cells, const Visit& visit) {
  const Range slices = N == 3 ? cells[0] : Range{0, 1};
  const Range rows = cells[N - 2];
  const int64_t step = block.strides.d == rows.size() * block.strides.h ? slices.size() : 1;
  for (block.slice = slices.begin; block.slice < slices.end; block.slice += step) {
    const int64_t before = (block.slice - slices.begin) * rows.size() * cells[N - 1].size();
    block.for_each_matrix(
        {rows.begin, rows.begin + step * rows.size()}, cells[N - 1],
        [&](const StridedMatrix& matrix, int64_t cell) { visit(matrix, before + cell); });
  }
}

POOLKIT_SIMD_END
