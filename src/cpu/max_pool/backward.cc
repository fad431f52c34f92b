// The kernels of max pooling's gradients.
#include <algorithm>
#include <atomic>
#include <cstdint>
#include <functional>

#include "core/element.h"
#include "cpu/choose.h"
#include "cpu/max_pool/axis_by_axis/kernels.h"
#include "cpu/max_pool/direct/kernels.h"
#include "cpu/max_pool/gradient/gather_bands.h"
#include "cpu/max_pool/gradient/scatter_bands.h"
#include "cpu/max_pool/halving.h"
#include "cpu/max_pool/nan_fallback.h"
#include "cpu/max_pool/separable/pool.h"
#include "cpu/max_pool/sliding/pool.h"
#include "cpu/max_pool/transposed.h"
#include "cpu/window/tile_copy.h"
#include "cpu/window/tiling.h"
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
                     const ScatterBands::AddTile& add_tile) const {
    const auto planes_in = [&](Arena& arena) {
      return ScatterBands(tensors_of(problem_), Lanes::kRow, {1, shape_.rows, shape_.columns}, 1,
                          arena, ScatterBands::Choices::kAnywhereInPlane);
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
  ScatterBands bands_;
  PerSlot<int32_t> choices_;
};

// Uses a tile's maxima as soon as they are found, so no index leaves the cache.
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
  ScatterBands bands_;
};

bool scatters(const MaxPoolBackwardProblem& problem) {
  const Windows& windows = problem.windows;
  return widens_to_float32(problem.dtype) &&
         (problem.index_kind == IndexKind::kWindow
              ? has_narrow_indices(windows) && windows.taps() <= kMostTaps
              : windows.in_plane() <= kNoIndex / 2);
}

// Empirical: a vector of cells pays for each window over it, however few lanes it fills, and the
// cells of a large window each take a turn of their own.
bool is_quicker_gathered(const Windows& windows, int64_t lanes) {
  return windows.taps() <= 32 &&
         has_taps_per_cell(windows, lanes < kLanes ? 2 * lanes : Terms::kMost);
}

bool gathers_pixels(const MaxPoolBackwardProblem& problem) {
  return DirectBackward::accepts(problem) &&
         is_quicker_gathered(problem.windows, problem.windows.channels);
}

// Empirical: short rows leave vectors empty, unless they hold one large window; and no planar
// kernel gathers from dilated windows.
bool is_worth_transposing(const MaxPoolBackwardProblem& problem) {
  const Windows& windows = problem.windows;
  const bool can_gather = is_quicker_gathered(windows, kLanes);
  const bool has_short_rows = windows.w.in < 2 * kLanes / std::min<int64_t>(windows.w.stride, 2) &&
                              windows.in_plane() <= 1024 && (windows.out_plane() > 1 || can_gather);
  const bool is_dilated = windows.w.dilation > 1 && problem.index_kind == IndexKind::kWindow &&
                          can_gather && !has_taps_per_cell(windows, 4);
  return (has_short_rows || is_dilated) && scatters(problem) &&
         Transposed<MaxPoolBackwardProblem>::accepts(problem);
}

using Separable = ScatterFromInput<SeparablePool>;
template <class Quick>
using OrSeparable = WithNanFallback<Quick, Separable, MaxPoolGradProblem>;

bool separates(const MaxPoolGradProblem& problem) {
  return has_narrow_indices(problem.windows) &&
         SeparablePool::accepts(input_of(problem), Separable::kPurpose);
}

bool halves(const MaxPoolGradProblem& problem) {
  return Halving<MaxPoolGradProblem>::accepts(problem) && separates(problem);
}

bool transposes(const MaxPoolGradProblem& problem) {
  return widens_to_float32(problem.dtype) &&
         is_searched_quicker_transposed(problem.windows, problem.dtype, /*with_indices=*/true) &&
         Transposed<MaxPoolGradProblem>::accepts(problem);
}

// Empirical: with more windows over a cell, passes and scattering are quicker. On two threads they
// are a little quicker anyway, but they cannot spread one image over as many.
bool goes_direct(const MaxPoolGradProblem& problem) {
  return has_taps_per_cell(problem.windows, 9) && DirectGrad::accepts(problem) &&
         separates(problem);
}

bool slides(const MaxPoolGradProblem& problem) {
  return SlidingPool::accepts(input_of(problem), Separable::kPurpose) && separates(problem);
}

}  // namespace

template <>
KernelChoice<MaxPoolBackwardProblem> choose(const MaxPoolBackwardProblem& problem) {
  return first_to_accept(
      problem, {
                   kernel_of<Transposed<MaxPoolBackwardProblem>>(POOLKIT_KERNEL_NAME("transposed"),
                                                                 is_worth_transposing),
                   kernel_of<DirectBackward>(POOLKIT_KERNEL_NAME("direct"), gathers_pixels),
                   kernel_of<GatherBands>(POOLKIT_KERNEL_NAME("gather"), GatherBands::accepts),
                   kernel_of<ScatterFromIndices>(POOLKIT_KERNEL_NAME("banded_scatter"), scatters),
               });
}

template <>
KernelChoice<MaxPoolGradProblem> choose(const MaxPoolGradProblem& problem) {
  using Halves = OrSeparable<Halving<MaxPoolGradProblem>>;
  using Scatters = OrSeparable<ScatterFromInput<SlidingPool>>;
  return first_to_accept(
      problem,
      {
          kernel_of<Transposed<MaxPoolGradProblem>>(POOLKIT_KERNEL_NAME("transposed"), transposes),
          kernel_of<Halves>(POOLKIT_KERNEL_NAME("halving"), halves),
          kernel_of<OrSeparable<DirectGrad>>(POOLKIT_KERNEL_NAME("direct"), goes_direct),
          kernel_of<Scatters>(POOLKIT_KERNEL_NAME("sliding_scatter"), slides),
          kernel_of<Separable>(POOLKIT_KERNEL_NAME("separable_scatter"), separates),
          kernel_of<AxisByAxisScatter>(POOLKIT_KERNEL_NAME("axis_by_axis"),
                                       AxisByAxisScatter::accepts),
      });
}

}  // namespace poolkit::cpu::POOLKIT_TARGET
