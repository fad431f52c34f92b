// The kernels of forward max pooling.
#include "cpu/choose.h"
#include "cpu/max_pool/halving.h"
#include "cpu/max_pool/nan_fallback.h"
#include "cpu/max_pool/separable.h"
#include "cpu/max_pool/sliding.h"
#include "cpu/max_pool/tile_copy.h"
#include "cpu/max_pool/tiling.h"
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

template <Purpose kPurpose>
using Separable = Forward<SeparablePool, kPurpose>;
template <Purpose kPurpose>
using Sliding =
    WithNanFallback<Forward<SlidingPool, kPurpose>, Separable<kPurpose>, MaxPoolProblem>;

template <class K>
Kernel<MaxPoolProblem> named(const char* name) {
  return kernel_of<K, MaxPoolProblem>(name);
}

}  // namespace

template <>
KernelChoice<MaxPoolProblem> choose(const MaxPoolProblem& problem) {
  using enum Purpose;
  const Windows& windows = problem.windows;
  const PoolInput input = input_of(problem);
  if (problem.index_kind == IndexKind::kNone &&
      is_contiguous(lanes_for(windows, problem.x), problem.out) &&
      SeparablePool::accepts(input, kValues)) {
    if (Halving<MaxPoolProblem>::accepts(problem)) {
      return named<WithNanFallback<Halving<MaxPoolProblem>, Separable<kValues>, MaxPoolProblem>>(
          POOLKIT_KERNEL_NAME("halving"));
    }
    const bool has_dense_rows =
        windows.h.out == 1 || problem.out.h == windows.w.out * problem.out.w;
    return has_dense_rows && SlidingPool::accepts(input, kValues)
               ? named<Sliding<kValues>>(POOLKIT_KERNEL_NAME("sliding"))
               : named<Separable<kValues>>(POOLKIT_KERNEL_NAME("separable"));
  }
  if (has_narrow_indices(windows) && SeparablePool::accepts(input, kIndices)) {
    return SlidingPool::accepts(input, kIndices)
               ? named<Sliding<kIndices>>(POOLKIT_KERNEL_NAME("sliding_indexed"))
               : named<Separable<kIndices>>(POOLKIT_KERNEL_NAME("separable_indexed"));
  }
  return {};
}

}  // namespace poolkit::cpu::POOLKIT_TARGET
