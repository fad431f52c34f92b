// The frame of the gradients of windows that overlap little. A task owns some rows of some
// channels, and goes through their depth. It lays out the windows over a slice, with a border of
// windows that choose nothing, so that whole vectors of cells can be summed in registers and
// written once.
#pragma once

#include <array>
#include <cstdint>
#include <functional>

#include "core/arena.h"
#include "cpu/max_pool/gradient/gather.h"
#include "cpu/max_pool/gradient/tensors.h"
#include "cpu/window/row_tiling.h"
#include "cpu/window/tile.h"
#include "poolkit/executor.h"

namespace poolkit::cpu::POOLKIT_TARGET {

class GatherBands {
 public:
  /// Writes a tile's window indices to `choices`, which has those strides.
  using LoadChoices =
      std::function<void(const Tile& tile, int32_t* choices, const Strides& strides, int slot)>;

  static RowNeeds row_needs(const Windows& windows, Lanes lanes);
  static bool accepts(const GradientTensors& tensors, Lanes lanes);

  /// Tiles will be no larger than `shape`, which holds whole rows.
  GatherBands(const GradientTensors& tensors, Lanes lanes, const TileShape& shape, int slots,
              Arena& arena);

  void run(const void* grad_output, void* grad_input, const Executor& executor,
           const LoadChoices& load_choices) const;

 private:
  static constexpr int64_t kMostStride = 2;
  using PhaseTerms = std::array<std::array<Terms, kMostStride>, kMostStride>;
  struct Band;

  Band band(int64_t task) const;
  void load_windows(const Band& band, int64_t depth, const void* grad_output,
                    const LoadChoices& load_choices, int slot) const;
  PhaseTerms terms_of(const Band& band, int64_t slice) const;
  void sum_planes(const Band& band, int64_t slice, void* grad_input, int slot) const;
  void sum_pixels(const Band& band, int64_t slice, void* grad_input, int slot) const;

  GradientTensors tensors_;
  Lanes lanes_;
  TileShape shape_;
  /// The size of a band, in strides along its rows and in cells along its depth.
  int64_t band_blocks_, band_slices_;
  int64_t band_count_;
  int slots_;
  /// A ring of this many depths of windows, each of `grid_size_` elements.
  int64_t ring_size_, grid_size_;
  PerSlot<int32_t> choices_;
  PerSlot<float> gradients_, sums_;
};

}  // namespace poolkit::cpu::POOLKIT_TARGET
