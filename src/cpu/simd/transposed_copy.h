// Transposes a dense matrix of any type, without converting it.
#pragma once

#include <cstddef>
#include <cstdint>

namespace poolkit::cpu::POOLKIT_TARGET {

/// The fewest bytes in a row, of either matrix.
inline constexpr int64_t kLeastTransposedBytes = 16;

/// `from` is rows x columns elements of `size` bytes.
void copy_transposed(const std::byte* from, int64_t rows, int64_t columns, int64_t size,
                     std::byte* to);

}  // namespace poolkit::cpu::POOLKIT_TARGET
