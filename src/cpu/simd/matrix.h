// Moves a matrix between a caller's tensor, of any tuned type and any strides, and float32 scratch
// whose rows are contiguous. Whichever axis of the tensor has stride 1 is read or written in whole
// vectors, through transposes if need be. Nothing outside either matrix is touched.
#pragma once

#include <cstdint>

#include "cpu/simd/target.h"
#include "poolkit/tensor.h"

POOLKIT_SIMD_BEGIN

/// A matrix within a tensor. Strides and the offset count elements.
struct StridedMatrix {
  DType dtype;
  int64_t offset;
  int64_t rows;
  int64_t columns;
  int64_t row_stride;
  int64_t column_stride;

  /// The same elements in as few and as contiguous rows as their strides allow.
  StridedMatrix in_memory_order() const {
    const bool swap = row_stride == 1 && rows > 1;
    const StridedMatrix m =
        swap ? StridedMatrix{dtype, offset, columns, rows, column_stride, 1} : *this;
    const bool is_one_run = m.column_stride == 1 && m.row_stride == m.columns;
    return is_one_run ? StridedMatrix{dtype, offset, 1, rows * columns, 0, 1} : m;
  }
};

/// Widens the matrix into scratch whose rows are `pitch` floats apart.
void load_matrix(const void* tensor, const StridedMatrix& matrix, float* scratch, int64_t pitch);

/// The same, but the rest of each row of scratch gets zeros or other elements of the matrix.
void load_cells(const void* tensor, const StridedMatrix& matrix, float* scratch, int64_t pitch);

/// The reverse, rounding once.
void store_matrix(const float* scratch, int64_t pitch, void* tensor, const StridedMatrix& matrix);

/// The same for values that were read as the matrix's type, such as maxima.
void store_matrix_exactly(const float* scratch, int64_t pitch, void* tensor,
                          const StridedMatrix& matrix);

/// store_matrix() for indices: the matrix is int32 or int64.
void store_index_matrix(const int32_t* scratch, int64_t pitch, void* tensor,
                        const StridedMatrix& matrix);

void zero_matrix(void* tensor, const StridedMatrix& matrix);

POOLKIT_SIMD_END
