// The kernels of average pooling, fixed or adaptive, and of its gradient.
#include "cpu/choose.h"

#include "core/element.h"
#include "cpu/avg_pool/channel_lanes/pool.h"
#include "cpu/avg_pool/global.h"
#include "cpu/avg_pool/pairwise/plane_sums.h"
#include "cpu/avg_pool/pairwise/pool.h"
#include "cpu/avg_pool/row_lanes/pool.h"

namespace poolkit::cpu::POOLKIT_TARGET {

template <>
KernelChoice<AvgPoolProblem> choose(const AvgPoolProblem& problem) {
  if (!widens_to_float32(problem.dtype) || problem.spans.cells().count() == 0) return {};
  return first_to_accept(
      problem,
      {
          kernel_of<GlobalAverage>(POOLKIT_KERNEL_NAME("global"), GlobalAverage::accepts),
          kernel_of<PlaneSums>(POOLKIT_KERNEL_NAME("plane_sums"), PlaneSums::accepts),
          kernel_of<RowLanes>(POOLKIT_KERNEL_NAME("row_lanes"), RowLanes::accepts),
          kernel_of<ChannelLanes>(POOLKIT_KERNEL_NAME("channel_lanes"), ChannelLanes::accepts),
          kernel_of<Pairwise, AvgPoolProblem>(POOLKIT_KERNEL_NAME("pairwise")),
      });
}

}  // namespace poolkit::cpu::POOLKIT_TARGET
