#include "cpu/simd/transposed_copy.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "cpu/simd/hints.h"
#include "cpu/simd/transpose.h"

POOLKIT_SIMD_BEGIN
namespace {

// Each 16 bytes of these vectors are a square matrix. A perfect shuffle of its rows, done once for
// each bit of their count, transposes it.
template <size_t kRounds, class D, size_t kSide>
HWY_INLINE auto shuffled(D d, const std::array<hn::Vec<D>, kSide>& rows) {
  if constexpr (kRounds == 0) {
    return rows;
  } else {
    return [&]<size_t... kRow>(std::index_sequence<kRow...>) POOLKIT_INLINE_LAMBDA {
      return shuffled<kRounds - 1>(
          d,
          std::array{(kRow % 2 == 0
                          ? hn::InterleaveLower(d, rows[kRow / 2], rows[(kSide + kRow) / 2])
                          : hn::InterleaveUpper(d, rows[kRow / 2], rows[(kSide + kRow) / 2]))...});
    }
    (std::make_index_sequence<kSide>());
  }
}

// In both directions, the last block overlaps the one before it instead of passing the end.
template <class D, class T = hn::TFromD<D>>
void transpose(D d, const std::byte* from, int64_t rows, int64_t columns, std::byte* to) {
  constexpr int64_t kSide = kLeastTransposedBytes / sizeof(T);
  constexpr int64_t kWidth = hn::MaxLanes(D());
  if constexpr (kWidth > kSide) {
    if (rows < kWidth) return transpose(hn::Half<D>(), from, rows, columns, to);
  }
  const auto move_block = [&]<size_t... kLine>(
      int64_t row, int64_t column, std::index_sequence<kLine...>) POOLKIT_INLINE_LAMBDA {
    const T* source = reinterpret_cast<const T*>(from) + row * columns + column;
    const auto next_rows = [&]() POOLKIT_INLINE_LAMBDA {
      const T* const first = std::exchange(source, in_register(source + columns));
      return hn::BitCast(
          d, gather_quads(hn::Repartition<float, D>(), 0, [&](int64_t lane) POOLKIT_INLINE_LAMBDA {
            return hn::BitCast(Quad(),
                               hn::LoadU(hn::Full128<T>(), first + lane / 4 * kSide * columns));
          }));
    };
    const auto lines =
        shuffled<std::bit_width(size_t{kSide}) - 1>(d, std::array{((void)kLine, next_rows())...});
    T* target = reinterpret_cast<T*>(to) + column * rows + row;
    ((hn::StoreU(lines[kLine], d, target), target = in_register(target + rows)), ...);
  };
  for (int64_t row = 0; row < rows; row += kWidth) {
    for (int64_t column = 0; column < columns; column += kSide) {
      move_block(std::min(row, rows - kWidth), std::min(column, columns - kSide),
                 std::make_index_sequence<kSide>());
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
