#include "cpu/simd/matrix.h"

#include <algorithm>
#include <cstring>
#include <type_traits>

#include "core/element.h"
#include "cpu/simd/hints.h"
#include "cpu/simd/indices.h"
#include "cpu/simd/storage.h"
#include "cpu/simd/transpose.h"

POOLKIT_SIMD_BEGIN
namespace {

// A destination for values that need no rounding.
struct ExactBFloat16 : BFloat16 {};

// Indices travel through the shuffles as the bits of floats.
template <class D, class T>
HWY_INLINE hn::Vec<D> read(D d, const T* from) {
  if constexpr (std::is_same_v<T, int32_t>) {
    return hn::BitCast(d, hn::LoadU(hn::RebindToSigned<D>(), from));
  } else {
    return load_wide(d, from);
  }
}

template <class D, class T>
HWY_INLINE void write(D d, hn::Vec<D> v, T* to) {
  if constexpr (std::is_integral_v<T> && std::is_signed_v<T>) {
    const hn::RebindToSigned<D> di;
    store_indices(di, hn::BitCast(di, v), to);
  } else if constexpr (std::is_same_v<T, ExactBFloat16>) {
    store_exactly(d, v, static_cast<BFloat16*>(to));
  } else {
    store_narrow(d, v, to);
  }
}

// A matrix whose rows are contiguous.
template <class T>
struct Rows {
  T* first;
  int64_t pitch;

  HWY_INLINE T* at(int64_t row, int64_t column) const { return first + row * pitch + column; }
};

// In both loops below, the last vector of a run overlaps the one before it instead of passing the
// end, and a run shorter than a vector takes a narrower one. Rows have at least four elements.

template <class D, class From, class To>
void copy_rows(D d, Rows<const From> from, Rows<To> to, int64_t rows, int64_t columns) {
  constexpr int64_t kWidth = hn::MaxLanes(D());
  if constexpr (kWidth > 4) {
    if (columns < kWidth) return copy_rows(hn::Half<D>(), from, to, rows, columns);
  }
  const int64_t last = columns - kWidth;
  // Empirical: the hardware does not fetch ahead through short rows that lie far apart.
  constexpr int64_t kSize = sizeof(From);
  const int64_t bytes_to_fetch = from.pitch > 2 * columns && rows > 1 ? columns * kSize : 0;
  const int64_t ahead = bytes_to_fetch > 0 ? 8 * from.pitch * kSize : 0;
  for (int64_t row = 0; row < rows; ++row) {
    const From* const source = from.at(row, 0);
    To* const target = to.at(row, 0);
    for (int64_t byte = 0; byte < bytes_to_fetch; byte += kLineBytes)
      prefetch(source, ahead + byte);
    for (int64_t i = 0; i < last; i += kWidth) write(d, read(d, source + i), target + i);
    write(d, read(d, source + last), target + last);
  }
}

// Moves Lanes(d) rows of kColumns elements.
template <int kColumns, class D, class From, class To>
HWY_INLINE void transpose_tile(D d, Rows<const From> from, Rows<To> to) {
  const RowAddresses rows(d, from.first, from.pitch);
  for (int column = 0; column < kColumns; column += 4) {
    const auto vectors =
        load_columns(d, [&](int64_t row) HWY_ATTR { return read(Quad(), rows[row] + column); });
    To* const first = pinned_for<D>(to.at(column, 0));
    for (int i = 0; i < 4; ++i) write(d, vectors[i], first + i * to.pitch);
  }
}

// Two bfloat16 travel in each lane, and a shift or a mask then widens them.
template <int kColumns, class D, class From, class To>
requires(kColumns == 8 && std::is_same_v<From, BFloat16>) HWY_INLINE
    void transpose_tile(D d, Rows<const From> from, Rows<To> to) {
  const hn::RebindToSigned<D> di;
  const RowAddresses rows(d, from.first, from.pitch);
  const auto pairs = load_columns(d, [&](int64_t row) HWY_ATTR {
    return hn::BitCast(Quad(), hn::LoadU(hn::FixedTag<uint16_t, 8>(), &rows[row]->bits));
  });
  for (int64_t i = 0; i < 4; ++i, to.first = pinned_for<D>(to.at(2, 0))) {
    const auto bits = hn::BitCast(di, pairs[i]);
    write(d, hn::BitCast(d, hn::ShiftLeft<16>(bits)), to.at(0, 0));
    write(d, hn::BitCast(d, hn::And(bits, hn::Set(di, -0x10000))), to.at(1, 0));
  }
}

// `from` is rows x columns, with at least four of each.
template <int kColumns = 8, class D, class From, class To>
void transpose(D d, Rows<const From> from, Rows<To> to, int64_t rows, int64_t columns) {
  constexpr int64_t kWidth = hn::MaxLanes(D());
  if constexpr (kWidth > 4) {
    if (rows < kWidth) return transpose<4>(hn::Half<D>(), from, to, rows, columns);
  }
  if constexpr (kColumns > 4) {
    if (columns < kColumns) return transpose<4>(d, from, to, rows, columns);
  }
  const auto tile = [&](int64_t row, int64_t column) POOLKIT_INLINE_LAMBDA {
    transpose_tile<kColumns, D, From, To>(d, {from.at(row, column), from.pitch},
                                          {to.at(column, row), to.pitch});
  };
  const int64_t last_row = rows - kWidth;
  const int64_t last_column = columns - kColumns;
  // The side with the longer rows is the one far away in memory, so walk along those.
  if (columns > rows) {
    for (int64_t next = 0; next < rows; next += kWidth) {
      const int64_t row = std::min(next, last_row);
      for (int64_t column = 0; column < last_column; column += kColumns) tile(row, column);
      tile(row, last_column);
    }
  } else {
    for (int64_t next = 0; next < columns; next += kColumns) {
      const int64_t column = std::min(next, last_column);
      for (int64_t row = 0; row < last_row; row += kWidth) tile(row, column);
      tile(last_row, column);
    }
  }
}

// As one row, if its elements follow each other both in the tensor and in scratch.
StridedMatrix joined(const StridedMatrix& m, int64_t pitch) {
  const bool is_one_run =
      (m.column_stride == 1 || m.columns == 1) && m.row_stride == m.columns && pitch == m.columns;
  return is_one_run ? StridedMatrix{m.dtype, m.offset, 1, m.rows * m.columns, 0, 1} : m;
}

// Such rows move as four elements, of which the last belong to the next row.
bool are_short_pixels(const StridedMatrix& m, int64_t pitch) {
  return m.column_stride == 1 && m.row_stride == m.columns && m.columns >= 2 && pitch == 4;
}

template <class T>
void load_as(const T* first, StridedMatrix m, Rows<float> scratch) {
  m = joined(m, scratch.pitch);
  if (m.column_stride == 1 && m.columns >= 4) {
    return copy_rows<Floats, T>({}, {first, m.row_stride}, scratch, m.rows, m.columns);
  }
  if (m.row_stride == 1 && m.rows >= 4 && m.columns >= 4) {
    return transpose(Floats(), Rows<const T>{first, m.column_stride}, scratch, m.columns, m.rows);
  }
  for (int64_t column = 0; column < m.columns; ++column) {
#pragma GCC unroll 4
    for (int64_t row = 0; row < m.rows; ++row) {
      write(OneLane(), read(OneLane(), first + row * m.row_stride + column * m.column_stride),
            scratch.at(row, column));
    }
  }
}

template <class From, class T>
void store_as(Rows<const From> scratch, T* first, StridedMatrix m) {
  m = joined(m, scratch.pitch);
  if (m.column_stride == 1 && m.columns >= 4) {
    return copy_rows(Floats(), scratch, Rows<T>{first, m.row_stride}, m.rows, m.columns);
  }
  if (m.row_stride == 1 && m.rows >= 4 && m.columns >= 4) {
    return transpose(Floats(), scratch, Rows<T>{first, m.column_stride}, m.rows, m.columns);
  }
  const int64_t done = are_short_pixels(m, scratch.pitch) ? m.rows - 1 : 0;
  for (int64_t row = 0; row < done; ++row)
    write(Quad(), read(Quad(), scratch.at(row, 0)), first + row * m.row_stride);
  for (int64_t column = 0; column < m.columns; ++column) {
#pragma GCC unroll 4
    for (int64_t row = done; row < m.rows; ++row) {
      write(OneLane(), read(OneLane(), scratch.at(row, column)),
            first + row * m.row_stride + column * m.column_stride);
    }
  }
}

}  // namespace

void load_matrix(const void* tensor, const StridedMatrix& matrix, float* scratch, int64_t pitch) {
  with_float32_or_bytes(matrix.dtype, [&]<class T>(T) {
    load_as(static_cast<const T*>(tensor) + matrix.offset, matrix, {scratch, pitch});
  });
}

void load_cells(const void* tensor, const StridedMatrix& matrix, float* scratch, int64_t pitch) {
  const int64_t done = are_short_pixels(matrix, pitch) ? matrix.rows - 1 : 0;
  // Stale values in spare lanes could be NaN, or subnormal and slow.
  if (matrix.columns < pitch)
    std::fill(scratch + done * pitch, scratch + matrix.rows * pitch, 0.0F);
  with_float32_or_bytes(matrix.dtype, [&]<class T>(T) HWY_ATTR {
    const T* first = static_cast<const T*>(tensor) + matrix.offset;
    for (int64_t row = 0; row < done; ++row, first += matrix.row_stride)
      write(Quad(), read(Quad(), first), scratch + row * pitch);
    StridedMatrix rest = matrix;
    rest.rows -= done;
    load_as(first, rest, {scratch + done * pitch, pitch});
  });
}

void store_matrix(const float* scratch, int64_t pitch, void* tensor, const StridedMatrix& matrix) {
  with_float32_or_bytes(matrix.dtype, [&]<class T>(T) {
    store_as<float>({scratch, pitch}, static_cast<T*>(tensor) + matrix.offset, matrix);
  });
}

void store_matrix_exactly(const float* scratch, int64_t pitch, void* tensor,
                          const StridedMatrix& matrix) {
  if (matrix.dtype != DType::kBFloat16) return store_matrix(scratch, pitch, tensor, matrix);
  store_as<float>({scratch, pitch}, static_cast<ExactBFloat16*>(tensor) + matrix.offset, matrix);
}

void store_index_matrix(const int32_t* scratch, int64_t pitch, void* tensor,
                        const StridedMatrix& matrix) {
  if (matrix.dtype == DType::kInt32) {
    store_as<int32_t>({scratch, pitch}, static_cast<int32_t*>(tensor) + matrix.offset, matrix);
  } else {
    store_as<int32_t>({scratch, pitch}, static_cast<int64_t*>(tensor) + matrix.offset, matrix);
  }
}

void zero_matrix(void* tensor, const StridedMatrix& matrix) {
  const StridedMatrix m = matrix.in_memory_order();
  const int64_t size = size_of(m.dtype);
  const int64_t run = m.column_stride == 1 ? m.columns : 1;
  for (int64_t row = 0; row < m.rows; ++row) {
    for (int64_t column = 0; column < m.columns; column += run) {
      const int64_t offset = m.offset + row * m.row_stride + column * m.column_stride;
      std::memset(static_cast<char*>(tensor) + offset * size, 0, run * size);
    }
  }
}

POOLKIT_SIMD_END
