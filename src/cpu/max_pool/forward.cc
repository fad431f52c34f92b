// The kernels of forward max pooling.
#include "cpu/choosers.h"
#include "cpu/max_pool/separable.h"
#include "cpu/max_pool/tile_copy.h"
#include "cpu/max_pool/tiling.h"

namespace poolkit::cpu::POOLKIT_TARGET {
namespace {

using Purpose = SeparablePool::Purpose;

SeparablePool::Input input_of(const MaxPoolProblem& problem) {
  return {problem.windows, problem.dtype, problem.x};
}

// For values alone, the last pass writes the output. With indices it writes scratch, from which
// any layout can be served.
template <Purpose kPurpose>
class ForwardKernel {
 public:
  ForwardKernel(const MaxPoolProblem& problem, int slots, Arena& arena)
      : problem_(problem),
        slots_(useful_slots(problem.windows, slots)),
        pool_(input_of(problem), kPurpose, index_steps(problem.windows, problem.index_kind), slots_,
              arena) {}

  void run(const MaxPoolProblem::Data& data, const RunContext& context) const {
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
  void store(SeparablePool::Maxima maxima, const Tile& tile,
             const MaxPoolProblem::Data& data) const {
    store_tile(maxima.values, tile, {problem_.dtype, problem_.out, pool_.lanes()}, data.out);
    if (problem_.index_kind == IndexKind::kNone) return;
    store_index_tile(maxima.indices, tile, problem_.windows, problem_.index_kind,
                     {problem_.index_dtype, problem_.indices, pool_.lanes()}, data.indices);
  }

  const MaxPoolProblem& problem_;
  int slots_;
  SeparablePool pool_;
};

}  // namespace

KernelChoice<MaxPoolProblem> choose(const MaxPoolProblem& problem) {
  if (problem.index_kind == IndexKind::kNone &&
      is_contiguous(lanes_for(problem.windows, problem.x), problem.out) &&
      SeparablePool::accepts(input_of(problem), Purpose::kValues)) {
    return kernel_of<ForwardKernel<Purpose::kValues>, MaxPoolProblem>(
        POOLKIT_KERNEL_NAME("separable"));
  }
  if (has_narrow_indices(problem.windows) &&
      SeparablePool::accepts(input_of(problem), Purpose::kIndices)) {
    return kernel_of<ForwardKernel<Purpose::kIndices>, MaxPoolProblem>(
        POOLKIT_KERNEL_NAME("separable_indexed"));
  }
  return {};
}

}  // namespace poolkit::cpu::POOLKIT_TARGET
