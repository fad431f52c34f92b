// The kernels of max pooling's gradients.
#include <atomic>
#include <cstdint>
#include <functional>

#include "core/element.h"
#include "cpu/choosers.h"
#include "cpu/max_pool/gradient_bands.h"
#include "cpu/max_pool/separable.h"
#include "cpu/max_pool/tile_copy.h"
#include "cpu/max_pool/tiling.h"

namespace poolkit::cpu::POOLKIT_TARGET {
namespace {

// Tiles of windows that keep nothing but themselves in scratch.
TileShape scatter_shape(const Windows& windows, Lanes lanes, int slots) {
  const Windows points{windows.batch,
                       windows.channels,
                       {windows.d.out, windows.d.out},
                       {windows.h.out, windows.h.out},
                       {windows.w.out, windows.w.out}};
  return choose_tile_shape(
      points, {.lanes = lanes, .vector = kLanes, .cell_size = sizeof(float), .in_scan_order = true},
      slots);
}

class FromIndices {
 public:
  FromIndices(const MaxPoolBackwardProblem& problem, int slots, Arena& arena)
      : problem_(problem),
        slots_(useful_slots(problem.windows, slots)),
        lanes_(lanes_for(problem.windows, problem.grad_input)),
        shape_(scatter_shape(problem.windows, lanes_, slots_)),
        bands_(tensors(), lanes_, shape_, slots_, arena),
        choices_(arena.take_per_slot<int32_t>(slots_, shape_.size() + kLanes)) {}

  void run(const MaxPoolBackwardProblem::Data& data, const RunContext& context) const {
    const Choice choice = problem_.index_kind == IndexKind::kPlane ? Choice::kCell : Choice::kTap;
    std::atomic<bool> has_stray{false};
    const auto add_tile = [&](const Scatter& scatter, int slot) {
      int32_t* const choices = choices_[slot];
      load_index_tile(data.indices, {problem_.index_dtype, problem_.indices, scatter.lanes},
                      scatter.tile, choices);
      if (scatter.add(choice, choices) || choice != Choice::kCell) return;
      if (scatter.has_stray(choices)) has_stray = true;
    };
    bands_.run(data.grad_output, data.grad_input, context.executor, std::cref(add_tile));
    if (has_stray) run_by_planes(data, std::cref(add_tile));
  }

 private:
  GradientBands::Tensors tensors() const {
    return {problem_.windows, problem_.dtype, problem_.grad_output, problem_.grad_input};
  }

  // No forward pass gives an index outside its window, but a caller may. That is too rare to keep
  // a whole plane of sums in every workspace for, so this allocates its own.
  void run_by_planes(const MaxPoolBackwardProblem::Data& data,
                     const GradientBands::AddTile& add_tile) const {
    const auto planes_in = [&](Arena& arena) {
      return GradientBands(tensors(), Lanes::kRow, {1, shape_.rows, shape_.columns}, 1, arena,
                           GradientBands::Choices::kAnywhereInPlane);
    };
    Arena measure;
    planes_in(measure);
    const Buffer memory(measure.size());
    Arena arena(memory.bytes());
    planes_in(arena).run(data.grad_output, data.grad_input, Executor{}, add_tile);
  }

  const MaxPoolBackwardProblem& problem_;
  int slots_;
  Lanes lanes_;
  TileShape shape_;
  GradientBands bands_;
  PerSlot<int32_t> choices_;
};

// Finds the maxima of a tile and scatters its gradients at once, so no index leaves the cache.
class FromInput {
 public:
  static constexpr auto kPurpose = SeparablePool::Purpose::kIndicesInScanOrder;

  FromInput(const MaxPoolGradProblem& problem, int slots, Arena& arena)
      : slots_(useful_slots(problem.windows, slots)),
        pool_({problem.windows, problem.dtype, problem.x}, kPurpose,
              index_steps(problem.windows, IndexKind::kPlane), slots_, arena),
        bands_({problem.windows, problem.dtype, problem.grad_output, problem.grad_input},
               pool_.lanes(), pool_.tile_shape(), slots_, arena) {}

  void run(const MaxPoolGradProblem::Data& data, const RunContext& context) const {
    bands_.run(
        data.grad_output, data.grad_input, context.executor, [&](const Scatter& scatter, int slot) {
          scatter.add(Choice::kOffset, pool_.find_maxima(data.x, scatter.tile, slot).indices);
        });
  }

 private:
  int slots_;
  SeparablePool pool_;
  GradientBands bands_;
};

}  // namespace

KernelChoice<MaxPoolBackwardProblem> choose(const MaxPoolBackwardProblem& problem) {
  if (!widens_to_float32(problem.dtype) || !has_narrow_indices(problem.windows) ||
      (problem.index_kind == IndexKind::kWindow && problem.windows.taps() > kMostTaps)) {
    return {};
  }
  return kernel_of<FromIndices, MaxPoolBackwardProblem>(POOLKIT_KERNEL_NAME("banded_scatter"));
}

KernelChoice<MaxPoolGradProblem> choose(const MaxPoolGradProblem& problem) {
  if (!has_narrow_indices(problem.windows) ||
      !SeparablePool::accepts({problem.windows, problem.dtype, problem.x}, FromInput::kPurpose)) {
    return {};
  }
  return kernel_of<FromInput, MaxPoolGradProblem>(POOLKIT_KERNEL_NAME("separable_scatter"));
}

}  // namespace poolkit::cpu::POOLKIT_TARGET
