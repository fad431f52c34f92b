// The register transpose behind every change of layout.
#pragma once

#include <array>
#include <cstdint>

#include "cpu/simd/target.h"

POOLKIT_SIMD_BEGIN

using Quad = hn::FixedTag<float, 4>;

/// A vector whose i-th group of four lanes is load_quad(first + 4 * i). Inserting from memory costs
/// no shuffle on x86, which leaves only in-group shuffles for the transpose.
template <class D, class LoadQuad>
HWY_INLINE hn::Vec<D> gather_quads(D d, int64_t first, const LoadQuad& load_quad) {
  constexpr int64_t kWidth = hn::MaxLanes(D());
  if constexpr (kWidth == 4) {
    return load_quad(first);
  } else {
    const hn::Half<D> half;
    return hn::Combine(d, gather_quads(half, first + kWidth / 2, load_quad),
                       gather_quads(half, first, load_quad));
  }
}

/// The four columns of a Lanes(d) x 4 matrix, whose row i is load_quad(i).
template <class D, class LoadQuad>
HWY_INLINE std::array<hn::Vec<D>, 4> load_columns(D d, const LoadQuad& load_quad) {
  const auto r0 = gather_quads(d, 0, load_quad);
  const auto r1 = gather_quads(d, 1, load_quad);
  const auto r2 = gather_quads(d, 2, load_quad);
  const auto r3 = gather_quads(d, 3, load_quad);
  const auto even_front = hn::InterleaveLower(d, r0, r2);
  const auto even_back = hn::InterleaveUpper(d, r0, r2);
  const auto odd_front = hn::InterleaveLower(d, r1, r3);
  const auto odd_back = hn::InterleaveUpper(d, r1, r3);
  return {hn::InterleaveLower(d, even_front, odd_front),
          hn::InterleaveUpper(d, even_front, odd_front),
          hn::InterleaveLower(d, even_back, odd_back), hn::InterleaveUpper(d, even_back, odd_back)};
}

POOLKIT_SIMD_END
