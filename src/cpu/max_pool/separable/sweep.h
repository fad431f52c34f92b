// A sweep is the one loop nest of forward max pooling: for each element of some runs, it combines
// a few equally spaced taps. Types are erased here, so that the code that plans sweeps has no
// templates.
#pragma once

#include <cstddef>
#include <cstdint>

#include "geometry/window.h"
#include "poolkit/tensor.h"

namespace poolkit::cpu::POOLKIT_TARGET {

/// Pitches and offsets are in bytes.
struct Sweep {
  struct Loop {
    int64_t count, from_pitch, to_pitch;
  };

  struct Taps {
    int64_t count, pitch;
    int64_t index_step;  ///< What each tap adds to the index, where indices are tracked.
  };
  static constexpr Taps kOneTap{1, 0, 0};

  const std::byte* from;  ///< The first tap of the first element.
  std::byte* to;
  Loop outer, inner;
  int64_t length;     ///< Elements in a run of `to`.
  int64_t lane_step;  ///< Elements of `from` for each of them.
  /// A grid, usually of one line. With no taps, the result is that of padding.
  Taps along, across;
  uint32_t first_index;
  DType dtype;           ///< Of the tensors.
  int64_t index_offset;  ///< From a value in scratch to its index.
  /// How far beyond each tap to prefetch; 0 for not at all.
  int64_t look_ahead;
};

/// A whole axis of long windows, across runs of at least a vector. Each window has a real cell.
struct RunningSweep {
  /// Empirical: shorter windows are quicker tap by tap. Longer ones would take too much stack.
  static constexpr int64_t kShortest = 6;
  static constexpr int64_t kLongest = 32;

  const std::byte* from;  ///< The first real cell.
  std::byte* to;
  WindowAxis axis;  ///< Of stride and dilation 1.
  int64_t from_pitch, to_pitch;
  Sweep::Loop runs;
  int64_t run_bytes;
  DType dtype;
};

/// Each function returns false if it met a NaN that it cannot carry.
struct SweepFunctions {
  using Function = bool (*)(const Sweep&);
  Function by_vector;      ///< For runs of at least a vector.
  Function by_even_lanes;  ///< The same, with a lane step of 2. Null if there are no steps.
  Function by_element;
  Function pick;                         ///< By element, with one tap and any lane step.
  bool (*running)(const RunningSweep&);  ///< Optional.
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

/// A way of finding maxima.
struct Reduction {
  int64_t vector;     ///< Elements in a vector.
  int64_t cell_size;  ///< Bytes of a value in scratch, and in the result.
  /// The longest side of a grid of taps that is quicker in one sweep than in two.
  int64_t grid_side;
  /// From the input into scratch, within scratch, from there to the result, and all in one.
  SweepFunctions first, middle, last, only;
};

/// Values alone. The quick one may give up on a NaN in float32 or float64, which the exact one
/// takes.
const Reduction& quick_value_reduction(DType dtype);
const Reduction& exact_value_reduction(DType dtype);

/// float32 values, each with a uint32 index. A window with no real cell has kNoIndex.
const Reduction& indexed_reduction(DType dtype);

}  // namespace poolkit::cpu::POOLKIT_TARGET
