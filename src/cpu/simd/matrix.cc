#include "cpu/simd/matrix.h"

#include <algorithm>
#include <cstring>
#include <type_traits>

#include "core/element.h"
#include "cpu/simd/indices.h"
#include "cpu/simd/storage.h"
#include "cpu/simd/transpose.h"

POOLKIT_SIMD_BEGIN
namespace {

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
  if constexpr (std::is_integral_v<T>) {
    const hn::RebindToSigned<D> di;
    store_indices(di, hn::BitCast(di, v), to);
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
  for (int64_t row = 0; row < rows; ++row) {
    const From* const source = from.at(row, 0);
    To* const target = to.at(row, 0);
    for (int64_t i = 0; i < last; i += kWidth) write(d, read(d, source + i), target + i);
    write(d, read(d, source + last), target + last);
  }
}

// `from` is rows x columns, with at least four of each.
template <class D, class From, class To>
void transpose(D d, Rows<const From> from, Rows<To> to, int64_t rows, int64_t columns) {
  constexpr int64_t kWidth = hn::MaxLanes(D());
  if constexpr (kWidth > 4) {
    if (rows < kWidth) return transpose(hn::Half<D>(), from, to, rows, columns);
  }
  const auto tile = [&](int64_t row, int64_t column) HWY_ATTR {
    row = std::min(row, rows - kWidth);
    column = std::min(column, columns - 4);
    const From* const source = from.at(row, column);
    const auto vectors =
        load_columns(d, [&](int64_t i) HWY_ATTR { return read(Quad(), source + i * from.pitch); });
    To* const target = to.at(column, row);
    for (size_t i = 0; i < 4; ++i)
      write(d, vectors[i], target + static_cast<int64_t>(i) * to.pitch);
  };
  // The side with the longer rows is the one far away in memory, so walk along those.
  if (columns > rows) {
    for (int64_t row = 0; row < rows; row += kWidth) {
      for (int64_t column = 0; column < columns; column += 4) tile(row, column);
    }
  } else {
    for (int64_t column = 0; column < columns; column += 4) {
      for (int64_t row = 0; row < rows; row += kWidth) tile(row, column);
    }
  }
}

template <class T>
void load_as(const T* first, const StridedMatrix& m, Rows<float> scratch) {
  if (m.column_stride == 1 && m.columns >= 4) {
    return copy_rows<Floats, T>({}, {first, m.row_stride}, scratch, m.rows, m.columns);
  }
  if (m.row_stride == 1 && m.rows >= 4 && m.columns >= 4) {
    return transpose<Floats, T>({}, {first, m.column_stride}, scratch, m.columns, m.rows);
  }
  if (m.row_stride == 1 && m.rows >= 4 && scratch.pitch == 1) {  // One column is also one row.
    return copy_rows<Floats, T>({}, {first, 0}, scratch, 1, m.rows);
  }
  for (int64_t column = 0; column < m.columns; ++column) {
    for (int64_t row = 0; row < m.rows; ++row) {
      write(OneLane(), read(OneLane(), first + row * m.row_stride + column * m.column_stride),
            scratch.at(row, column));
    }
  }
}

template <class From, class T>
void store_as(Rows<const From> scratch, T* first, const StridedMatrix& m) {
  if (m.column_stride == 1 && m.columns >= 4) {
    return copy_rows(Floats(), scratch, Rows<T>{first, m.row_stride}, m.rows, m.columns);
  }
  if (m.row_stride == 1 && m.rows >= 4 && m.columns >= 4) {
    return transpose(Floats(), scratch, Rows<T>{first, m.column_stride}, m.rows, m.columns);
  }
  if (m.row_stride == 1 && m.rows >= 4 && scratch.pitch == 1) {
    return copy_rows(Floats(), scratch, Rows<T>{first, 0}, 1, m.rows);
  }
  for (int64_t column = 0; column < m.columns; ++column) {
    for (int64_t row = 0; row < m.rows; ++row) {
      write(OneLane(), read(OneLane(), scratch.at(row, column)),
            first + row * m.row_stride + column * m.column_stride);
    }
  }
}

}  // namespace

void load_matrix(const void* tensor, const StridedMatrix& matrix, float* scratch, int64_t pitch) {
  with_float32_storage(matrix.dtype, [&]<class T>(T) {
    load_as(static_cast<const T*>(tensor) + matrix.offset, matrix, {scratch, pitch});
  });
}

void store_matrix(const float* scratch, int64_t pitch, void* tensor, const StridedMatrix& matrix) {
  with_float32_storage(matrix.dtype, [&]<class T>(T) {
    store_as<float>({scratch, pitch}, static_cast<T*>(tensor) + matrix.offset, matrix);
  });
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
