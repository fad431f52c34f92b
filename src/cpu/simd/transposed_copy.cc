#include "cpu/simd/transposed_copy.h"

#include <algorithm>

#include "cpu/simd/hints.h"
#include "cpu/simd/transpose.h"

POOLKIT_SIMD_BEGIN
namespace {

// Each 16 bytes of these vectors are a square matrix. A perfect shuffle of its rows, done once for
// each bit of their count, transposes it.
template <class D, int kSide>
HWY_INLINE void transpose_squares(D d, hn::Vec<D> (&rows)[kSide]) {
#pragma GCC unroll 4
  for (int bit = 1; bit < kSide; bit *= 2) {
    hn::Vec<D> shuffled[kSide];
    for (int i = 0; i < kSide / 2; ++i) {
      shuffled[2 * i] = hn::InterleaveLower(d, rows[i], rows[kSide / 2 + i]);
      shuffled[2 * i + 1] = hn::InterleaveUpper(d, rows[i], rows[kSide / 2 + i]);
    }
    for (int i = 0; i < kSide; ++i) rows[i] = shuffled[i];
  }
}

// Moves a vector's worth of rows, 16 bytes of each.
template <class D, class T>
HWY_INLINE void move_block(D d, const T* from, int64_t from_pitch, T* to, int64_t to_pitch) {
  constexpr int kSide = kLeastTransposedBytes / sizeof(T);
  const auto load_quad = [&](int64_t lane) POOLKIT_INLINE_LAMBDA {
    return hn::BitCast(Quad(), hn::LoadU(hn::Full128<T>(), from + lane / 4 * kSide * from_pitch));
  };
  hn::Vec<D> lines[kSide];
#pragma GCC unroll 16
  for (int i = 0; i < kSide; ++i, from = in_register(from + from_pitch)) {
    lines[i] = hn::BitCast(d, gather_quads(hn::Repartition<float, D>(), 0, load_quad));
  }
  transpose_squares(d, lines);
#pragma GCC unroll 16
  for (int i = 0; i < kSide; ++i, to = in_register(to + to_pitch)) hn::StoreU(lines[i], d, to);
}

// In both directions, the last block overlaps the one before it instead of passing the end.
template <class D, class T = hn::TFromD<D>>
void transpose(D d, const std::byte* from, int64_t rows, int64_t columns, std::byte* to) {
  constexpr int64_t kSide = kLeastTransposedBytes / sizeof(T);
  constexpr int64_t kWidth = hn::MaxLanes(D());
  if constexpr (kWidth > kSide) {
    if (rows < kWidth) return transpose(hn::Half<D>(), from, rows, columns, to);
  }
  for (int64_t next_row = 0; next_row < rows; next_row += kWidth) {
    const int64_t row = std::min(next_row, rows - kWidth);
    for (int64_t next_column = 0; next_column < columns; next_column += kSide) {
      const int64_t column = std::min(next_column, columns - kSide);
      move_block(d, reinterpret_cast<const T*>(from) + row * columns + column, columns,
                 reinterpret_cast<T*>(to) + column * rows + row, rows);
    }
  }
}

}  // namespace

void copy_transposed(const std::byte* from, int64_t rows, int64_t columns, int64_t size,
                     std::byte* to) {
  switch (size) {
    case 1: return transpose(hn::ScalableTag<uint8_t>(), from, rows, columns, to);
    case 2: return transpose(hn::ScalableTag<uint16_t>(), from, rows, columns, to);
    case 4: return transpose(hn::ScalableTag<uint32_t>(), from, rows, columns, to);
    default: return transpose(hn::ScalableTag<uint64_t>(), from, rows, columns, to);
  }
}

POOLKIT_SIMD_END
