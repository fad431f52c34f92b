// What the planners of averages, adaptive pooling and unpooling share.
#pragma once

#include <memory>
#include <optional>

#include "geometry/avg_pool_problem.h"
#include "geometry/scatter_problem.h"
#include "ops/plan_impl.h"
#include "ops/window_planning.h"

namespace poolkit::ops {

/// Where the images of every tensor carry on from their channels, makes them more channels. That
/// gives kernels whose lanes run across channels more to work with.
void merge_images(int64_t& batch, int64_t& channels, std::initializer_list<Strides*> tensors);

/// For the verbose log.
std::string describe(const Spans& spans);

/// Completes a problem that has its untransposed spans, its direction and its divisor. `whole` is x
/// or its gradient, and `pooled` the result or its gradient.
std::shared_ptr<const Plan::Impl> plan_average(const WindowNames& names, AvgPoolProblem problem,
                                               int rank, const TensorDesc& whole,
                                               const std::optional<TensorDesc>& pooled,
                                               Implementation implementation);

/// Plans a ScatterProblem or a GatherProblem, whose other fields are set, on checked tensors.
template <class Problem>
auto plan_indexed_planes(const WindowNames& names, Problem problem, int rank,
                         const TensorDesc& pooled, const TensorDesc& indices,
                         const TensorDesc& whole, Implementation implementation) {
  const Checker check(names.op);
  check.dtype_among("indices", indices, {DType::kInt64, DType::kInt32});
  check.result("indices", indices, TensorDesc::planar(indices.dtype, pooled.shape));
  const auto [batch, channels, extent] = planes_of(whole, rank);
  static_cast<IndexedPlanes&>(problem) = {whole.dtype,
                                          indices.dtype,
                                          batch,
                                          channels,
                                          planes_of(pooled, rank).extent,
                                          extent,
                                          strides_of(pooled, rank),
                                          strides_of(indices, rank),
                                          strides_of(whole, rank)};
  constexpr bool kScatters = std::is_same_v<Problem, ScatterProblem>;
  Operands operands(check);
  operands.add_input(kScatters ? names.pooled : names.x, kScatters ? pooled : whole);
  operands.add_indices("indices", indices, {0, extent.count()});
  operands.add_result(kScatters ? names.x : names.pooled, kScatters ? whole : pooled);
  return make_plan(std::move(operands), problem, implementation,
                   [](const Problem& /*problem*/) { return std::string("by plane indices"); });
}

}  // namespace poolkit::ops
