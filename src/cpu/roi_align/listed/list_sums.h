// Adds listed samples to the sums of their bins. Each lane does exactly the operations of the
// reference, in its order.
#pragma once

#include <algorithm>
#include <cstdint>

#include "cpu/roi/prefetch.h"
#include "cpu/roi_align/listed/sample_list.h"
#include "cpu/simd/storage.h"
#include "cpu/simd/transpose.h"

POOLKIT_SIMD_BEGIN

/// With a channel to a lane. The sums of a bin lie `pitch` floats from the next one's.
template <class Shape, size_t N, class T>
HWY_NOINLINE void add_in_channel_lanes(const SampleList<N>& list, const T* cells,
                                       BinPrefetch& result, float* tile, int64_t pitch) {
  const typename Shape::Tag d;
  BinPrefetch prefetch = result;
  const int64_t bins = list.bins;
  const int64_t count = list.count();
  list.for_each_run([&](int64_t first, int64_t place) POOLKIT_INLINE_LAMBDA {
    float* target = tile + place * pitch;
    for (int64_t b = first; b < first + list.run_length; ++b, target += pitch) {
      if constexpr (Shape::kBytes >= kLineBytes) prefetch.next_bin(Shape::kBytes);
      typename Shape::Vec sums[Shape::kVectors];
      for (int v = 0; v < Shape::kVectors; ++v) sums[v] = hn::Load(d, target + v * Shape::kStep);
      for (int64_t i = b; i < count; i += bins) {
        const int64_t right = list.right[i];
        if (HWY_UNLIKELY(right == list.kAbsent)) continue;
        typename Shape::Vec values[Shape::kVectors];
#pragma GCC unroll 8
        for (int corner = 0; corner < 2 * list.kRows; ++corner) {
          const T* const cell = cells + list.left[corner / 2][i] + corner % 2 * right;
          const auto weight = hn::Set(d, list.weights[corner][i]);
          for (int v = 0; v < Shape::kVectors; ++v) {
            const auto term = hn::Mul(weight, load_wide(d, cell + v * Shape::kStep));
            values[v] = corner == 0 ? term : hn::Add(values[v], term);
          }
        }
        for (int v = 0; v < Shape::kVectors; ++v) sums[v] = hn::Add(sums[v], values[v]);
      }
      for (int v = 0; v < Shape::kVectors; ++v) hn::Store(sums[v], d, target + v * Shape::kStep);
    }
  });
  result = prefetch;
}

/// With a sample to a lane, from a plane whose rows are contiguous. It reads four cells from each
/// left corner: plain loads and a partial transpose are quicker than most CPUs' gathers.
template <size_t N, class T>
HWY_NOINLINE void add_in_sample_lanes(SampleList<N>& list, const T* plane, float* tile) {
  const Floats d;
  const Ints di;
  float* const values = list.positions[0].data();
  const int64_t bins = list.bins;
  const int64_t count = list.count();
  for (int64_t i = 0; i < count; i += kLanes) {
    const IntVec right = hn::LoadU(di, &list.right[i]);
    const auto is_at_edge = hn::RebindMask(d, hn::Eq(right, hn::Zero(di)));
    FloatVec value = hn::Zero(d);
    for (int row = 0; row < list.kRows; ++row) {
      const int32_t* const left = &list.left[row][i];
      const auto cells = load_columns(
          d, [&](int64_t lane) HWY_ATTR { return load_wide(Quad(), plane + left[lane]); });
      const FloatVec term = hn::Mul(hn::LoadU(d, &list.weights[2 * row][i]), cells[0]);
      value = hn::Add(row == 0 ? term : hn::Add(value, term),
                      hn::Mul(hn::LoadU(d, &list.weights[2 * row + 1][i]),
                              hn::IfThenElse(is_at_edge, cells[0], cells[1])));
    }
    hn::StoreU(hn::IfThenZeroElse(hn::RebindMask(d, hn::Lt(right, hn::Zero(di))), value), d,
               values + i);
  }
  // Only a piece of one bin can find a sum begun.
  const FloatVec start = hn::Set(d, tile[list.run_places[0]]);
  for (int64_t b = 0; b < bins; b += kLanes) {
    FloatVec sum = start;
    for (int64_t i = b; i < count; i += bins) sum = hn::Add(sum, hn::LoadU(d, values + i));
    hn::StoreU(sum, d, values + b);
  }
  list.for_each_run([&](int64_t first, int64_t place) {
    std::copy_n(values + first, list.run_length, tile + place);
  });
}

POOLKIT_SIMD_END
