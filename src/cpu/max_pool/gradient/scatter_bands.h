// The frame of the gradients of any windows. A task owns a band of the gradient: some channels,
// over a range of plane indices. It meets every window that touches the band, in scan order, so no
// two tasks write the same cell and no sum depends on how the work was cut.
#pragma once

#include <cstdint>
#include <functional>

#include "core/arena.h"
#include "cpu/max_pool/gradient/scatter.h"
#include "cpu/window/tile.h"
#include "poolkit/executor.h"

namespace poolkit::cpu::POOLKIT_TARGET {

struct GradientTensors {
  const Windows& windows;
  DType dtype;
  const Strides& grad_output;
  const Strides& grad_input;
};

class ScatterBands {
 public:
  /// Where the chosen cells may lie. With kAnywhereInPlane, a band is a whole plane.
  enum class Choices { kInWindow, kAnywhereInPlane };

  /// Finds the choices of the scatter's tile, and passes them to it.
  using AddTile = std::function<void(const Scatter& scatter, int slot)>;

  /// `shape` keeps the scan order.
  ScatterBands(const GradientTensors& tensors, Lanes lanes, const TileShape& shape, int slots,
               Arena& arena, Choices choices = Choices::kInWindow);

  void run(const void* grad_output, void* grad_input, const Executor& executor,
           const AddTile& add_tile) const;

 private:
  /// An axis of the input, cut where windows start.
  struct Cuts {
    int64_t size, shift, count;
  };
  struct Band;

  void divide_work();
  void cut_bands(int64_t cells, int64_t overlaps);
  int64_t band_size() const;
  int64_t count_bands() const;
  Band band(int64_t task) const;
  Sums sums_of(const Band& band, void* grad_input, int slot) const;
  void clear(Sums& sums, int64_t channels, int64_t end) const;
  const float* gradients_of(const Tile& tile, const void* grad_output, int slot) const;
  void store(const Band& band, const Sums& sums, void* grad_input) const;

  GradientTensors tensors_;
  Lanes lanes_;
  TileShape shape_;
  int slots_;
  Choices choices_;
  /// Whether the sums are made in grad_input itself.
  bool in_place_;
  Cuts d_{}, h_{}, w_{};
  PerSlot<float> sums_, gradients_;
  PerSlot<int32_t> places_;
};

}  // namespace poolkit::cpu::POOLKIT_TARGET
