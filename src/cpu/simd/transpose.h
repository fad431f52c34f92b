// The register transpose behind every change of layout.
#pragma once

#include <array>
#include <cstdint>

#include "cpu/simd/hints.h"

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

/// GCC keeps an address for each row across the steps of a loop, and sixteen spill to the stack.
template <class D, class T>
HWY_INLINE T* pinned_for(T* address) {
  return hn::MaxLanes(D()) > 8 ? in_register(address) : address;
}

/// The addresses of a vector's worth of rows, from one register for every four.
template <class D, class T>
class RowAddresses {
 public:
  HWY_INLINE RowAddresses(D /*d*/, const T* first, int64_t pitch) : pitch_(pitch) {
    for (const T*& group : groups_) {
      group = pinned_for<D>(first);
      first = group + 4 * pitch;
    }
  }

  HWY_INLINE const T* operator[](int64_t row) const { return groups_[row / 4] + row % 4 * pitch_; }

 private:
  std::array<const T*, hn::MaxLanes(D()) / 4> groups_;
  int64_t pitch_;
};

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
