// Pools a few lines of a tensor along their length, one line to a lane, after van Herk.
//
// A line is cut into blocks of `kernel` taps. A window is the end of one block and the start of the
// next, so it is the larger of two running maxima, and its cost does not depend on its length.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/simd/matrix.h"
#include "geometry/window.h"

namespace poolkit::cpu::POOLKIT_TARGET {

/// The lines in a strip, unless it has just one.
inline constexpr int64_t kStripLines = 16;

/// What holds every value of a type exactly, and the plane indices that go with it.
struct LaneTypes {
  DType value, cell;

  explicit LaneTypes(DType dtype);
};

/// Each column of the matrix is a line. A null tensor is absent.
struct Lines {
  void* tensor;
  StridedMatrix matrix;
};

struct Strip {
  WindowAxis axis;
  DType dtype;  ///< Of the problem. It decides the lanes, and what padding is.
  Lines from, to;
  /// The plane indices of the values. Without `from_cells` they are the input's own, which the
  /// offset and strides of its matrix give. Without `to_cells` none are tracked.
  Lines from_cells, to_cells;
  /// 1 or kStripLines. Scratch is two arrays of axis.in * pitch lanes, and two more for indices.
  int64_t pitch;
  std::byte* scratch;
};

void pool_strip(const Strip& strip);

}  // namespace poolkit::cpu::POOLKIT_TARGET
