// The kernels of forward max pooling.
#include <cstdint>

#include "cpu/choose.h"
#include "cpu/max_pool/axis_by_axis/kernels.h"
#include "cpu/max_pool/direct/kernels.h"
#include "cpu/max_pool/global.h"
#include "cpu/max_pool/halving.h"
#include "cpu/max_pool/nan_fallback.h"
#include "cpu/max_pool/separable/pool.h"
#include "cpu/max_pool/sliding/pool.h"
#include "cpu/max_pool/transposed.h"
#include "cpu/simd/hints.h"
#include "cpu/window/tile_copy.h"
#include "cpu/window/tiling.h"
#include "geometry/max_pool_problem.h"

namespace poolkit::cpu::POOLKIT_TARGET {
namespace {

// For values alone, the pool writes the output. With indices it writes scratch, from which any
// layout can be served.
template <class Pool, Purpose kPurpose>
class Forward {
 public:
  Forward(const MaxPoolProblem& problem, int slots, Arena& arena)
      : problem_(problem),
        slots_(useful_slots(problem.windows, slots)),
        pool_(input_of(problem), kPurpose, index_steps(problem.windows, problem.index_kind), slots_,
              arena) {}

  void run(const MaxPoolProblem::Data& data, const RunContext& context) const {
    pool_.begin();
    const TileGrid tiles(problem_.windows, pool_.lanes(), pool_.tile_shape());
    tiles.for_each(context.executor, slots_, [&](const Tile& tile, int slot) {
      if constexpr (kPurpose == Purpose::kValues) {
        pool_.write_maxima(data.x, tile, slot, data.out, problem_.out);
      } else {
        store(pool_.find_maxima(data.x, tile, slot), tile, data);
      }
    });
  }

 private:
  void store(Maxima maxima, const Tile& tile, const MaxPoolProblem::Data& data) const {
    store_tile_exactly(maxima.values, tile, {problem_.dtype, problem_.out, pool_.lanes()},
                       data.out);
    if (problem_.index_kind == IndexKind::kNone) return;
    store_index_tile(maxima.indices, tile, problem_.windows, problem_.index_kind,
                     {problem_.index_dtype, problem_.indices, pool_.lanes()}, data.indices);
  }

  const MaxPoolProblem& problem_;
  int slots_;
  Pool pool_;
};

using Problem = MaxPoolProblem;
using enum Purpose;

template <Purpose kPurpose>
using Separable = Forward<SeparablePool, kPurpose>;
template <Purpose kPurpose>
using Sliding = WithNanFallback<Forward<SlidingPool, kPurpose>, Separable<kPurpose>, Problem>;
template <Purpose kPurpose>
using Direct = WithNanFallback<DirectForward, Separable<kPurpose>, Problem>;
using Halves = WithNanFallback<Halving<Problem>, Separable<kValues>, Problem>;

bool separates(const Problem& problem) {
  return problem.index_kind == IndexKind::kNone &&
         is_contiguous(lanes_for(problem.windows, problem.x), problem.out) &&
         SeparablePool::accepts(input_of(problem), kValues);
}

bool halves(const Problem& problem) {
  return Halving<Problem>::accepts(problem) && separates(problem);
}

bool slides(const Problem& problem) {
  const auto& [batch, channels, d, h, w] = problem.windows;
  return (h.out == 1 || problem.out.h == w.out * problem.out.w) &&
         SlidingPool::accepts(input_of(problem), kValues) && separates(problem);
}

bool separates_indexed(const Problem& problem) {
  return has_narrow_indices(problem.windows) && SeparablePool::accepts(input_of(problem), kIndices);
}

bool slides_indexed(const Problem& problem) {
  return SlidingPool::accepts(input_of(problem), kIndices) && separates_indexed(problem);
}

// Empirical: passes share the work of windows that overlap much, and fill their vectors from a row
// of small pixels, and read large windows in order. But they put values and indices through
// scratch.
bool goes_direct(const Problem& problem) {
  const int64_t pixel = problem.windows.channels * size_of(problem.dtype);
  const bool jumps_in_memory = exceeds_cache(problem.windows, problem.dtype) &&
                               saturating_mul(problem.windows.taps(), pixel) > 8 << 10;
  const int64_t most = pixel >= kVectorBytes ? 4 : pixel >= 32 ? 1 : 0;
  return DirectForward::accepts(problem) && has_taps_per_cell(problem.windows, most) &&
         !jumps_in_memory && separates(problem);
}

bool goes_direct_indexed(const Problem& problem) {
  return problem.index_kind != IndexKind::kNone && DirectForward::accepts(problem) &&
         has_taps_per_cell(problem.windows, problem.windows.channels >= kLanes ? 27 : 4) &&
         separates_indexed(problem);
}

bool transposes(const Problem& problem) {
  const IndexKind kind = problem.index_kind;
  const bool has_indices = kind != IndexKind::kNone;
  return is_served(problem.dtype, has_indices ? kIndices : kValues) && kind != IndexKind::kTensor &&
         kind != IndexKind::kTensorColumnMajor &&
         is_searched_quicker_transposed(problem.windows, problem.dtype, has_indices) &&
         Transposed<Problem>::accepts(problem);
}

}  // namespace

template <>
KernelChoice<Problem> choose(const Problem& problem) {
  return first_to_accept(
      problem,
      {
          kernel_of<GlobalMaximum>(POOLKIT_KERNEL_NAME("global"), GlobalMaximum::accepts),
          kernel_of<Transposed<Problem>>(POOLKIT_KERNEL_NAME("transposed"), transposes),
          kernel_of<Halves>(POOLKIT_KERNEL_NAME("halving"), halves),
          kernel_of<Sliding<kValues>>(POOLKIT_KERNEL_NAME("sliding"), slides),
          kernel_of<Direct<kValues>>(POOLKIT_KERNEL_NAME("direct"), goes_direct),
          kernel_of<Separable<kValues>>(POOLKIT_KERNEL_NAME("separable"), separates),
          kernel_of<Direct<kIndices>>(POOLKIT_KERNEL_NAME("direct_indexed"), goes_direct_indexed),
          kernel_of<Sliding<kIndices>>(POOLKIT_KERNEL_NAME("sliding_indexed"), slides_indexed),
          kernel_of<Separable<kIndices>>(POOLKIT_KERNEL_NAME("separable_indexed"),
                                         separates_indexed),
          kernel_of<AxisByAxis>(POOLKIT_KERNEL_NAME("axis_by_axis"), AxisByAxis::accepts),
      });
}

}  // namespace poolkit::cpu::POOLKIT_TARGET
