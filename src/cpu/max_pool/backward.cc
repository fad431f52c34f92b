// The kernels of max pooling's gradients.
#include <atomic>
#include <cstdint>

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
  return choose_tile_shape(points, {.lanes = lanes, .vector = kLanes, .in_scan_order = true},
                           slots);
}

class FromIndices {
 public:
  FromIndices(const MaxPoolBackwardProblem& problem, int slots, Arena& arena)
      : FromIndices(problem, lanes_for(problem.windows, problem.grad_input),
                    useful_slots(problem.windows, slots), arena) {}

  void run(const MaxPoolBackwardProblem::Data& data, const RunContext& context) const {
    if (problem_.index_kind == IndexKind::kWindow) list_taps(problem_.windows, taps_);
    std::atomic<bool> has_strays{false};
    const auto add_tile = [&](const Scatter& scatter, int /*slot*/) {
      if (!add(scatter, data.indices)) has_strays.store(true, std::memory_order_relaxed);
    };
    bands_.run(data.grad_output, data.grad_input, context.executor, std::cref(add_tile));
    // No forward pass gives an index outside its window, but a caller may.
    if (has_strays) {
      bands_.run(data.grad_output, data.grad_input, context.executor, std::cref(add_tile),
                 GradientBands::Search::kEverywhere);
    }
  }

 private:
  FromIndices(const MaxPoolBackwardProblem& problem, Lanes lanes, int slots, Arena& arena)
      : problem_(problem),
        bands_({problem.windows, problem.dtype, problem.grad_output, problem.grad_input}, lanes,
               scatter_shape(problem.windows, lanes, slots), slots, arena),
        taps_(arena.take<TapOffset>(
            problem.index_kind == IndexKind::kWindow ? problem.windows.taps() + 1 : 0)) {}

  bool add(const Scatter& scatter, const void* indices) const {
    const auto as = [&]<class Index>(Index) -> TileData<Index> {
      return {static_cast<const Index*>(indices) + scatter.tile.offset_in(problem_.indices),
              problem_.indices};
    };
    switch (problem_.index_dtype) {
      case DType::kUInt8: scatter.by_tap(as(uint8_t{}), taps_); return true;
      case DType::kUInt16: scatter.by_tap(as(uint16_t{}), taps_); return true;
      case DType::kInt32: return scatter.by_cell(as(int32_t{}));
      default: return scatter.by_cell(as(int64_t{}));
    }
  }

  const MaxPoolBackwardProblem& problem_;
  GradientBands bands_;
  TapOffset* taps_;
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
    bands_.run(data.grad_output, data.grad_input, context.executor,
               [&](const Scatter& scatter, int slot) {
                 scatter.by_offset({pool_.find_maxima(data.x, scatter.tile, slot).indices,
                                    scatter.tile.dense_strides(pool_.lanes())});
               });
  }

 private:
  int slots_;
  SeparablePool pool_;
  GradientBands bands_;
};

}  // namespace

KernelChoice<MaxPoolBackwardProblem> choose(const MaxPoolBackwardProblem& problem) {
  const bool can_list_taps =
      problem.windows.taps() <= UINT16_MAX && has_narrow_indices(problem.windows);
  if (!widens_to_float32(problem.dtype)) return {};
  if (problem.index_kind == IndexKind::kWindow && !can_list_taps) return {};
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
