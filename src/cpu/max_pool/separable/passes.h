// Finds the maxima of a tile one axis at a time: depth, then rows, then columns. Each pass leaves
// less for the next, and only those along a planar row have to move values between lanes.
//
// A long window of stride 1 takes running maxima, unless it needs indices or lies along the lanes.
// Otherwise it is the maximum of a few shorter ones, which may overlap: its axis takes several
// passes of three or four taps, and the cost grows with the logarithm of the kernel size.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/max_pool/separable/sweep.h"
#include "cpu/window/tile.h"

namespace poolkit::cpu::POOLKIT_TARGET {

/// Empirical: with fewer taps for each cell of the input, one pass is quicker than two.
inline bool is_worth_splitting(int64_t kernel, int64_t stride) { return kernel >= 8 * stride; }

/// Whether a RunningSweep can take an axis.
inline bool is_for_running(const WindowAxis& axis) {
  return axis.stride == 1 && axis.dilation == 1 && axis.kernel >= RunningSweep::kShortest &&
         axis.kernel <= RunningSweep::kLongest && axis.in > 0 && axis.pad < axis.kernel &&
         axis.cell(axis.out - 1, 0) < axis.in;
}

/// The axes that the pass over the input pools. Small windows take two at once.
enum class FirstPass { kDepth, kDepthAndRows, kRows };

/// What is the same for every tile of a problem.
struct PassPlan {
  const Windows& windows;
  DType dtype;
  const Strides& strides;
  Lanes lanes;
  FirstPass first_pass;
  /// How much a maximum's index grows with each tap along an axis.
  Point index_steps;
  /// How far from its start the input may be read, or 0 if it has gaps.
  int64_t readable_bytes;
  int64_t look_ahead;
  /// Scratch is two buffers that take turns, and, where indices are tracked, two more for those.
  int64_t buffer_bytes;

  int64_t index_offset() const { return 2 * buffer_bytes; }
};

/// A box of elements whose last axis is contiguous. Pitches are in bytes.
struct Block {
  std::byte* first;
  Triple extent;
  Triple pitch;
  /// Elements after each run that may be overwritten.
  int64_t slack = 0;
};

/// The block that a tile, of windows or of cells, occupies in a tensor.
inline Block block_of(const Tile& tile, Lanes lanes, void* tensor, DType dtype,
                      const Strides& strides) {
  const int64_t size = size_of(dtype);
  return {static_cast<std::byte*>(tensor) + tile.offset_in(strides) * size, tile.extent(lanes),
          in_memory_order(lanes, strides.c * size, strides.h * size, strides.w * size)};
}

/// Leaves the tile's maxima in `out`, or, without one, densely in scratch. Returns where they are,
/// or null if the reduction gave up on a NaN.
const std::byte* run_passes(const PassPlan& plan, const Reduction& reduction, const void* x,
                            const Tile& tile, std::byte* scratch, const Block* out);

}  // namespace poolkit::cpu::POOLKIT_TARGET
