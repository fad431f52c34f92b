// A sweep is the one loop nest of forward max pooling: for each element of some runs, it combines
// a few equally spaced taps. Types are erased here, so that the code that plans sweeps has no
// templates.
#pragma once

#include <cstddef>
#include <cstdint>

#include "poolkit/tensor.h"

namespace poolkit::cpu::POOLKIT_TARGET {

/// Pitches and offsets are in bytes.
struct Sweep {
  struct Loop {
    int64_t count, from_pitch, to_pitch;
  };

  const std::byte* from;  ///< The first tap of the first element.
  std::byte* to;
  Loop outer, inner;
  int64_t length;     ///< Elements in a run of `to`.
  int64_t lane_step;  ///< Elements of `from` for each of them.
  int64_t taps;       ///< With none, the result is that of padding.
  int64_t tap_pitch;
  DType dtype;  ///< Of the tensors.

  /// Where indices are tracked, tap t adds first_index + t * index_step to its own.
  uint32_t first_index, index_step;
  int64_t index_offset;  ///< From a value in scratch to its index.
};

/// Each function returns false if it met a NaN that it cannot carry.
struct SweepFunctions {
  using Function = bool (*)(const Sweep&);
  /// For runs of at least a vector. Only a last sweep may have a lane step, and that of 2.
  Function by_vector;
  Function by_element;
};

/// What decides whether runs shorter than a vector can still use one.
struct SweepBounds {
  int64_t vector;              ///< Elements in a vector.
  int64_t from_size, to_size;  ///< Bytes in an element.
  int64_t readable_bytes;      ///< After `from`, whether or not they belong to a run.
  int64_t slack;               ///< Elements after each run of `to` that may be overwritten.
};

/// Does a sweep of any length, and uses it up.
bool run_sweep(const SweepFunctions& functions, Sweep& sweep, const SweepBounds& bounds);

/// A way of finding maxima: the sweeps from the input into scratch, within scratch, and out of it.
struct Reduction {
  int64_t vector;     ///< Elements in a vector.
  int64_t cell_size;  ///< Bytes of a value in scratch, and in the result.
  SweepFunctions first, middle, last;
};

/// Values alone. The quick one may give up on a NaN; the exact one never does.
const Reduction& quick_value_reduction(DType dtype);
const Reduction& exact_value_reduction(DType dtype);

/// float32 values, each with a uint32 index. A window with no real cell has the top bit set.
const Reduction& indexed_reduction(DType dtype);
inline constexpr uint32_t kNoIndex = 1U << 31;

}  // namespace poolkit::cpu::POOLKIT_TARGET
