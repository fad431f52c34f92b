// The kernels of max pooling's gradients.
#include <atomic>
#include <cstdint>
#include <functional>

#include "core/element.h"
#include "cpu/choose.h"
#include "cpu/max_pool/gather_bands.h"
#include "cpu/max_pool/gradient_bands.h"
#include "cpu/max_pool/halving.h"
#include "cpu/max_pool/nan_fallback.h"
#include "cpu/max_pool/row_tiling.h"
#include "cpu/max_pool/separable.h"
#include "cpu/max_pool/sliding.h"
#include "cpu/max_pool/tile_copy.h"
#include "cpu/max_pool/tiling.h"
#include "geometry/max_pool_problem.h"

namespace poolkit::cpu::POOLKIT_TARGET {
namespace {

template <class Problem>
GradientTensors tensors_of(const Problem& problem) {
  return {problem.windows, problem.dtype, problem.grad_output, problem.grad_input};
}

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

class ScatterFromIndices {
 public:
  ScatterFromIndices(const MaxPoolBackwardProblem& problem, int slots, Arena& arena)
      : problem_(problem),
        slots_(useful_slots(problem.windows, slots)),
        lanes_(lanes_for(problem.windows, problem.grad_input)),
        shape_(scatter_shape(problem.windows, lanes_, slots_)),
        bands_(tensors_of(problem), lanes_, shape_, slots_, arena),
        choices_(arena.take_per_slot<int32_t>(slots_, shape_.size() + kLanes)) {}

  void run(const MaxPoolBackwardProblem::Data& data, const RunContext& context) const {
    const Choice choice = problem_.index_kind == IndexKind::kPlane ? Choice::kCell : Choice::kTap;
    std::atomic<bool> has_stray{false};
    const auto add_tile = [&](const Scatter& scatter, int slot) {
      int32_t* const choices = choices_[slot];
      load_index_tile(data.indices, {problem_.index_dtype, problem_.indices, scatter.lanes},
                      scatter.tile, choices, scatter.tile.dense_strides(scatter.lanes));
      if (scatter.add(choice, choices) || choice != Choice::kCell) return;
      if (scatter.has_stray(choices)) has_stray = true;
    };
    bands_.run(data.grad_output, data.grad_input, context.executor, std::cref(add_tile));
    if (has_stray) run_by_planes(data, std::cref(add_tile));
  }

 private:
  // No forward pass gives an index outside its window, but a caller may. That is too rare to keep
  // a whole plane of sums in every workspace for, so this allocates its own.
  void run_by_planes(const MaxPoolBackwardProblem::Data& data,
                     const GradientBands::AddTile& add_tile) const {
    const auto planes_in = [&](Arena& arena) {
      return GradientBands(tensors_of(problem_), Lanes::kRow, {1, shape_.rows, shape_.columns}, 1,
                           arena, GradientBands::Choices::kAnywhereInPlane);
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

class GatherFromIndices {
 public:
  GatherFromIndices(const MaxPoolBackwardProblem& problem, int slots, Arena& arena)
      : problem_(problem),
        slots_(useful_slots(problem.windows, slots)),
        lanes_(lanes_for(problem.windows, problem.grad_input)),
        bands_(tensors_of(problem), lanes_,
               choose_whole_rows(problem.windows, GatherBands::row_needs(problem.windows, lanes_),
                                 slots_),
               slots_, arena) {}

  void run(const MaxPoolBackwardProblem::Data& data, const RunContext& context) const {
    bands_.run(data.grad_output, data.grad_input, context.executor,
               [&](const Tile& tile, int32_t* choices, const Strides& strides, int /*slot*/) {
                 load_index_tile(data.indices, {problem_.index_dtype, problem_.indices, lanes_},
                                 tile, choices, strides);
               });
  }

 private:
  const MaxPoolBackwardProblem& problem_;
  int slots_;
  Lanes lanes_;
  GatherBands bands_;
};

// This and the next use a tile's maxima as soon as they are found, so no index leaves the cache.
template <class Pool>
class ScatterFromInput {
 public:
  static constexpr auto kPurpose = Purpose::kIndicesInScanOrder;

  ScatterFromInput(const MaxPoolGradProblem& problem, int slots, Arena& arena)
      : slots_(useful_slots(problem.windows, slots)),
        pool_(input_of(problem), kPurpose, index_steps(problem.windows, IndexKind::kPlane), slots_,
              arena),
        bands_(tensors_of(problem), pool_.lanes(), pool_.tile_shape(), slots_, arena) {}

  void run(const MaxPoolGradProblem::Data& data, const RunContext& context) const {
    pool_.begin();
    bands_.run(
        data.grad_output, data.grad_input, context.executor, [&](const Scatter& scatter, int slot) {
          scatter.add(Choice::kOffset, pool_.find_maxima(data.x, scatter.tile, slot).indices);
        });
  }

 private:
  int slots_;
  Pool pool_;
  GradientBands bands_;
};

class GatherFromInput {
 public:
  GatherFromInput(const MaxPoolGradProblem& problem, int slots, Arena& arena)
      : slots_(useful_slots(problem.windows, slots)),
        pool_(input_of(problem), Purpose::kIndices,
              index_steps(problem.windows, IndexKind::kWindow), slots_, arena),
        bands_(tensors_of(problem), pool_.lanes(), pool_.tile_shape(), slots_, arena) {}

  void run(const MaxPoolGradProblem::Data& data, const RunContext& context) const {
    pool_.begin();
    const auto find_choices = [&](const Tile& tile, int32_t* choices, const Strides& strides,
                                  int slot) {
      const Strides dense = tile.dense_strides(pool_.lanes());
      load_index_tile(pool_.find_maxima(data.x, tile, slot).indices,
                      {DType::kInt32, dense, pool_.lanes()}, tile.at_origin(), choices, strides);
    };
    bands_.run(data.grad_output, data.grad_input, context.executor, find_choices);
  }

 private:
  int slots_;
  SlidingPool pool_;
  GatherBands bands_;
};

}  // namespace

template <>
KernelChoice<MaxPoolBackwardProblem> choose(const MaxPoolBackwardProblem& problem) {
  using Problem = MaxPoolBackwardProblem;
  const Windows& windows = problem.windows;
  const bool has_taps = problem.index_kind == IndexKind::kWindow;
  if (!widens_to_float32(problem.dtype) || !has_narrow_indices(windows) ||
      (has_taps && windows.taps() > kMostTaps)) {
    return {};
  }
  return has_taps &&
                 GatherBands::accepts(tensors_of(problem), lanes_for(windows, problem.grad_input))
             ? kernel_of<GatherFromIndices, Problem>(POOLKIT_KERNEL_NAME("gather"))
             : kernel_of<ScatterFromIndices, Problem>(POOLKIT_KERNEL_NAME("banded_scatter"));
}

template <>
KernelChoice<MaxPoolGradProblem> choose(const MaxPoolGradProblem& problem) {
  using Problem = MaxPoolGradProblem;
  using Exact = ScatterFromInput<SeparablePool>;
  const PoolInput input = input_of(problem);
  if (!has_narrow_indices(problem.windows) || !SeparablePool::accepts(input, Exact::kPurpose)) {
    return {};
  }
  if (Halving<Problem>::accepts(problem)) {
    return kernel_of<WithNanFallback<Halving<Problem>, Exact, Problem>, Problem>(
        POOLKIT_KERNEL_NAME("halving"));
  }
  // Empirical: after a slide, planes are quicker to scatter to, and pixels to gather.
  const bool slides = SlidingPool::accepts(input, Exact::kPurpose);
  const Lanes lanes = lanes_for(problem.windows, problem.x);
  if (slides && lanes == Lanes::kRow) {
    return kernel_of<WithNanFallback<ScatterFromInput<SlidingPool>, Exact, Problem>, Problem>(
        POOLKIT_KERNEL_NAME("sliding_scatter"));
  }
  if (slides && GatherBands::accepts(tensors_of(problem), lanes)) {
    return kernel_of<WithNanFallback<GatherFromInput, Exact, Problem>, Problem>(
        POOLKIT_KERNEL_NAME("sliding_gather"));
  }
  return kernel_of<Exact, Problem>(POOLKIT_KERNEL_NAME("separable_scatter"));
}

}  // namespace poolkit::cpu::POOLKIT_TARGET
