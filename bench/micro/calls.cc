#include "calls.h"

#include "data.h"
#include "poolkit/roi_pool.h"

namespace poolkit::bench {
namespace {

TensorDesc boxes_of(const RegionWorkload& workload) {
  return TensorDesc::planar(DType::kFloat32, {workload.boxes, 5});
}

TensorDesc regions_of(const RegionWorkload& workload, Storage storage) {
  const auto [height, width] = workload.options.output_size;
  return TensorDesc::planar(storage.dtype, {workload.boxes, workload.x[1], height, width});
}

struct Pyramid {
  std::vector<TensorDesc> levels;
  std::vector<void*> maps;
  MultilevelRoiAlignOptions options;
};

Pyramid pyramid_of(const RegionWorkload& workload, Storage storage, Memory& memory) {
  Pyramid pyramid{.options = {.output_size = workload.options.output_size,
                              .sampling_ratio = workload.options.sampling_ratio,
                              .aligned = workload.options.aligned}};
  const Dims& x = workload.x;
  for (int level = 0; level < workload.levels; ++level) {
    pyramid.levels.push_back(storage.of({x[0], x[1], x[2] >> level, x[3] >> level}));
    pyramid.maps.push_back(memory.keep(normal_tensor(pyramid.levels.back())));
    pyramid.options.spatial_scales.push_back(workload.options.spatial_scale / (1 << level));
  }
  return pyramid;
}

RoiPoolOptions roi_pool_options(const RegionWorkload& workload, bool return_indices) {
  return {.output_size = workload.options.output_size,
          .spatial_scale = workload.options.spatial_scale,
          .return_indices = return_indices};
}

/// A forward pass of either kind of maximum. The backward calls run one to get real indices.
template <class ForwardPlan>
struct Forward {
  Forward(const ForwardPlan& forward_plan, const TensorDesc& input, Memory& memory)
      : plan(forward_plan),
        x(memory.keep(normal_tensor(input))),
        out(memory.keep(Tensor(plan.output()))) {
    if (const auto desc = plan.indices()) {
      indices_desc = *desc;
      indices = memory.keep(Tensor(*desc));
    }
  }

  ForwardPlan plan;
  void* x;
  void* out;
  void* indices = nullptr;
  TensorDesc indices_desc;
};

Forward<RoiPoolPlan> roi_pool_forward(const RegionWorkload& workload, Storage storage,
                                      Memory& memory, bool return_indices) {
  const TensorDesc x = storage.of(workload.x);
  return {{x, boxes_of(workload), roi_pool_options(workload, return_indices)}, x, memory};
}

Call roi_pool_forward_call(const Forward<RoiPoolPlan>& forward, const void* boxes) {
  return {forward.plan, [=](const RunContext& context) {
            forward.plan.run(forward.x, boxes, forward.out, forward.indices, context);
          }};
}

Forward<MaxPoolPlan> max_pool_forward(const WindowWorkload& workload, Storage storage,
                                      Memory& memory) {
  const TensorDesc x = storage.of(workload.x);
  return {{x, workload.options}, x, memory};
}

}  // namespace

Call roi_align_call(const RegionWorkload& workload, Storage storage, Memory& memory) {
  const RoiAlignPlan plan(storage.of(workload.x), boxes_of(workload), workload.options);
  const void* x = memory.keep(normal_tensor(storage.of(workload.x)));
  const void* boxes = memory.keep(random_boxes(workload));
  void* out = memory.keep(Tensor(plan.output()));
  return {plan, [=](const RunContext& context) { plan.run(x, boxes, out, context); }};
}

Call roi_align_backward_call(const RegionWorkload& workload, Storage storage, Memory& memory) {
  const TensorDesc regions = regions_of(workload, storage);
  const RoiAlignBackwardPlan plan(regions, boxes_of(workload), storage.of(workload.x),
                                  workload.options);
  const void* grad = memory.keep(normal_tensor(regions));
  const void* boxes = memory.keep(random_boxes(workload));
  void* out = memory.keep(Tensor(plan.output()));
  return {plan, [=](const RunContext& context) { plan.run(grad, boxes, out, context); }};
}

Call pyramid_call(const RegionWorkload& workload, Storage storage, Memory& memory) {
  const Pyramid pyramid = pyramid_of(workload, storage, memory);
  const MultilevelRoiAlignPlan plan(pyramid.levels, boxes_of(workload), {}, pyramid.options);
  const std::vector<const void*> maps(pyramid.maps.begin(), pyramid.maps.end());
  const void* boxes = memory.keep(random_boxes(workload));
  void* out = memory.keep(Tensor(plan.output()));
  return {plan, [=](const RunContext& context) { plan.run(maps, boxes, nullptr, out, context); }};
}

Call pyramid_backward_call(const RegionWorkload& workload, Storage storage, Memory& memory) {
  const Pyramid pyramid = pyramid_of(workload, storage, memory);
  const TensorDesc regions = regions_of(workload, storage);
  const MultilevelRoiAlignBackwardPlan plan(regions, boxes_of(workload), {}, pyramid.levels,
                                            pyramid.options);
  const void* grad = memory.keep(normal_tensor(regions));
  const void* boxes = memory.keep(random_boxes(workload));
  return {plan, [=](const RunContext& context) {
            plan.run(grad, boxes, nullptr, pyramid.maps, context);
          }};
}

Call roi_pool_call(const RegionWorkload& workload, Storage storage, Memory& memory) {
  return roi_pool_forward_call(roi_pool_forward(workload, storage, memory, false),
                               memory.keep(random_boxes(workload)));
}

Call roi_pool_indices_call(const RegionWorkload& workload, Storage storage, Memory& memory) {
  return roi_pool_forward_call(roi_pool_forward(workload, storage, memory, true),
                               memory.keep(random_boxes(workload)));
}

Call roi_pool_backward_call(const RegionWorkload& workload, Storage storage, Memory& memory) {
  const auto forward = roi_pool_forward(workload, storage, memory, true);
  const void* boxes = memory.keep(random_boxes(workload));
  roi_pool_forward_call(forward, boxes).run(Workspace(forward.plan));
  const RoiPoolBackwardPlan plan(forward.plan.output(), boxes_of(workload), forward.indices_desc,
                                 storage.of(workload.x), roi_pool_options(workload, true));
  // The forward pass's tensors have the right shapes to serve as the two gradients.
  return {plan, [=](const RunContext& context) {
            plan.run(forward.out, boxes, forward.indices, forward.x, context);
          }};
}

Call max_pool_call(const WindowWorkload& workload, Storage storage, Memory& memory) {
  const auto forward = max_pool_forward(workload, storage, memory);
  return {forward.plan, [=](const RunContext& context) {
            forward.plan.run(forward.x, forward.out, forward.indices, context);
          }};
}

Call max_pool_backward_call(const WindowWorkload& workload, Storage storage, Memory& memory) {
  const auto forward = max_pool_forward(workload, storage, memory);
  forward.plan.run(forward.x, forward.out, forward.indices, Workspace(forward.plan));
  const MaxPoolBackwardPlan plan(forward.plan.output(), forward.indices_desc,
                                 storage.of(workload.x), workload.options);
  return {plan, [=](const RunContext& context) {
            plan.run(forward.out, forward.indices, forward.x, context);
          }};
}

Call max_pool3d_grad_call(const WindowWorkload& workload, Storage storage, Memory& memory) {
  const TensorDesc input = storage.of(workload.x);
  const TensorDesc pooled = MaxPoolPlan(input, workload.options).output();
  const MaxPool3dGradPlan plan(input, pooled, workload.options);
  const void* x = memory.keep(normal_tensor(input));
  const void* grad = memory.keep(normal_tensor(pooled));
  void* out = memory.keep(Tensor(plan.output()));
  return {plan, [=](const RunContext& context) { plan.run(x, grad, out, context); }};
}

}  // namespace poolkit::bench
