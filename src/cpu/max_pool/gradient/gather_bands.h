// The planar gradient from window indices. A task owns some rows of some channels, and goes through
// their depth. It lays out the windows over a slice, with a border of windows that choose nothing,
// so that whole vectors of cells can be summed in registers and written once.
#pragma once

#include <array>
#include <cstdint>

#include "core/arena.h"
#include "cpu/max_pool/gradient/gather.h"
#include "cpu/window/tile.h"
#include "geometry/max_pool_problem.h"
#include "poolkit/plan.h"

namespace poolkit::cpu::POOLKIT_TARGET {

class GatherBands {
 public:
  static bool accepts(const MaxPoolBackwardProblem& problem);

  GatherBands(const MaxPoolBackwardProblem& problem, int slots, Arena& arena);

  void run(const MaxPoolBackwardProblem::Data& data, const RunContext& context) const;

 private:
  using PhaseTerms = std::array<RowTerms, kMostGatherStride>;
  struct Band;

  Band band(int64_t task) const;
  void load_windows(const Band& band, int64_t depth, const MaxPoolBackwardProblem::Data& data,
                    int slot) const;
  PhaseTerms terms_of(const Band& band, int64_t slice) const;
  void sum_planes(const Band& band, int64_t slice, void* grad_input, int slot) const;

  const MaxPoolBackwardProblem& problem_;
  /// The size of a band: in channels, in strides along its rows, and in cells along its depth.
  int64_t band_channels_, band_blocks_, band_slices_;
  int64_t band_count_;
  int slots_;
  /// A ring of this many depths of windows, each of `grid_size_` elements.
  int64_t ring_size_, grid_size_;
  PerSlot<uint8_t> choices_;
  PerSlot<float> gradients_;
};

}  // namespace poolkit::cpu::POOLKIT_TARGET
