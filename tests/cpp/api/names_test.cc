// The released C++ API. This file stops compiling when a name, a field or an argument goes away or
// moves, or when an argument loses its default.
#include <concepts>
#include <ostream>

#include "poolkit/poolkit.h"

namespace poolkit {
namespace {

// Never called.
[[maybe_unused]] void use_tensors(TensorDesc desc, Dims dims, Tensor tensor, std::ostream& stream,
                                  std::span<const int64_t> values) {
  using enum DType;
  for (DType dtype :
       {kFloat32, kFloat16, kBFloat16, kFloat64, kUInt8, kInt8, kUInt16, kInt32, kInt64}) {
    stream << dtype << name_of(dtype) << size_of(dtype);
  }
  stream << Dims() << Dims{1, 2} << Dims(values) << Dims(values, "name") << dims.size()
         << dims.empty() << (dims[0] = dims.end() - dims.begin()) << (dims == desc.shape);
  desc = {.dtype = kInt8, .shape = dims, .strides = dims, .device = Device::kCpu};
  stream << TensorDesc::planar(kInt8, dims) << TensorDesc::planar(kInt8, dims, Device::kCuda)
         << TensorDesc::channels_last(kInt8, dims)
         << TensorDesc::channels_last(kInt8, dims, Device::kCuda) << desc.dense_like(dims)
         << desc.dense_like(dims, 0) << desc.rank() << desc.element_count() << desc.device
         << (desc == tensor.desc());
  for ([[maybe_unused]] const ConstTensorView& view :
       std::initializer_list<ConstTensorView>{{.data = tensor.data<float>(), .desc = desc},
                                              TensorView{.data = tensor.data(), .desc = desc},
                                              Tensor(desc)}) {
    stream << Buffer().bytes().size() << Buffer(1).bytes().size();
  }
}

[[maybe_unused]] void use_runtime(const Plan& plan, const Error& error, Executor::Work work,
                                  std::ostream& stream) {
  stream << kMaxRank << kMaxThreads << kMaxPyramidLevels << kMaxSamplingRatio << kMaxOutputSize
         << kMaxCoordinate << kMaxWindowExtent << kMaxWindowCells;
  for (ErrorCode code : {ErrorCode::kInvalidValue, ErrorCode::kInvalidType, ErrorCode::kOutOfMemory,
                         ErrorCode::kDevice}) {
    stream << (Error(code, "message").code() == error.code());
  }
  work(nullptr, 0);
  const Executor executor{.slots = 1, .launch = default_executor().launch, .context = nullptr};
  for (const RunContext& context :
       std::initializer_list<RunContext>{{.workspace = {}, .executor = executor, .stream = nullptr},
                                         Workspace(plan),
                                         Workspace(plan, executor)}) {
    stream << plan.output() << plan.workspace_size(context.executor) << plan.kernel_name();
    for (const Plan::Operand& one : plan.operands())
      stream << one.name << one.desc << one.is_result;
    plan.execute({&executor.context, 1}, context);
  }
  set_num_threads(get_num_threads());
  set_simd_target(simd_targets().front());
  stream << version() << simd_target() << has_cuda();
}

// An argument of each kind.
struct Arguments {
  TensorDesc desc;
  std::span<const TensorDesc> descs;
  ConstTensorView in;
  std::span<const ConstTensorView> ins;
  TensorView out;
  std::span<const TensorView> outs;
  const void* from;
  void* to;
  RunContext context;
};

[[maybe_unused]] Tensor use_roi_align(const Arguments& a) {
  const RoiAlignOptions options{.output_size = {.height = 1, .width = 1},
                                .spatial_scale = 0.5,
                                .sampling_ratio = 1,
                                .aligned = true,
                                .mode = RoiAlignMode::kAverage,
                                .implementation = Implementation::kTuned};
  RoiAlignPlan(a.desc, joined_boxes_desc(a.desc, a.desc), {.mode = RoiAlignMode::kMax}).output();
  RoiAlignPlan(a.desc, a.desc, options, a.desc).run(a.from, a.from, a.to, a.context);
  RoiAlignBackwardPlan(a.desc, a.desc, a.desc, options).run(a.from, a.from, a.to, a.context);
  roi_align(a.in, join_boxes(a.in, a.in), options, a.out);
  roi_align_backward(a.in, a.in, options, a.out);
  return roi_align(a.in, a.in, options);
}

[[maybe_unused]] Tensor use_pyramid(const Arguments& a) {
  const MultilevelRoiAlignOptions options{.output_size = OutputSize{},
                                          .spatial_scales = {0.5},
                                          .sampling_ratio = 1,
                                          .aligned = true,
                                          .mode = RoiAlignMode::kMaxCorner,
                                          .canonical_size = 0.5,
                                          .canonical_level = 1,
                                          .implementation = Implementation::kReference};
  MultilevelRoiAlignPlan(a.descs, a.desc, std::nullopt, options).output();
  MultilevelRoiAlignPlan(a.descs, a.desc, a.desc, options, a.desc)
      .run({&a.from, 1}, a.from, a.from, a.to, a.context);
  MultilevelRoiAlignBackwardPlan(a.desc, a.desc, a.desc, a.descs, options)
      .run(a.from, a.from, a.from, {&a.to, 1}, a.context);
  multilevel_roi_align(a.ins, a.in, a.in, options, a.out);
  multilevel_roi_align_backward(a.in, a.in, a.in, options, a.outs);
  return multilevel_roi_align(a.ins, a.in, std::nullopt, options);
}

[[maybe_unused]] Tensor use_roi_pool(const Arguments& a) {
  const RoiPoolOptions options{.output_size = {},
                               .spatial_scale = {SpatialScale().height, SpatialScale(0.5).width},
                               .return_indices = true,
                               .implementation = {}};
  RoiPoolPlan(a.desc, a.desc, options, a.desc, RoiPoolPlan(a.desc, a.desc, options).indices())
      .run(a.from, a.from, a.to, a.to, a.context);
  RoiPoolBackwardPlan(a.desc, a.desc, a.desc, a.desc, options)
      .run(a.from, a.from, a.from, a.to, a.context);
  roi_pool(a.in, a.in, options, a.out);
  roi_pool(a.in, a.in, options, a.out, a.out);
  roi_pool_backward(a.in, a.in, a.in, options, a.out);
  return roi_pool(a.in, a.in, options);
}

[[maybe_unused]] Tensor use_max_pool(const Arguments& a) {
  MaxPoolOptions options{.kernel_size = {1},
                         .stride = {1},
                         .pad_before = {1},
                         .pad_after = {1},
                         .padding = Padding::kExplicit,
                         .dilation = {1},
                         .ceil_mode = true,
                         .indices = IndexKind::kNone,
                         .implementation = {}};
  for (Padding padding : {Padding::kValid, Padding::kSame, Padding::kSameLower}) {
    max_pool(a.in, {.padding = padding}, a.out);
  }
  for (IndexKind kind :
       {IndexKind::kPlane, IndexKind::kWindow, IndexKind::kTensor, IndexKind::kTensorColumnMajor}) {
    max_pool(a.in, {.indices = kind}, a.out, a.out);
  }
  MaxPoolPlan(a.desc, options, a.desc, MaxPoolPlan(a.desc, options).indices())
      .run(a.from, a.to, a.to, a.context);
  MaxPoolBackwardPlan(a.desc, a.desc, a.desc, options).run(a.from, a.from, a.to, a.context);
  MaxPool3dGradPlan(a.desc, a.desc, options, MaxPool3dGradPlan(a.desc, a.desc, options).output())
      .run(a.from, a.from, a.to, a.context);
  max_pool_backward(a.in, a.in, options, a.out);
  max_pool3d_grad(a.in, a.in, options, a.out);
  return max_pool(a.in, options);
}

[[maybe_unused]] Tensor use_avg_pool(const Arguments& a) {
  const AvgPoolOptions options{.kernel_size = {1},
                               .stride = {1},
                               .pad_before = {1},
                               .pad_after = {1},
                               .padding = Padding::kExplicit,
                               .dilation = {1},
                               .ceil_mode = true,
                               .count_include_pad = false,
                               .divisor_override = 1,
                               .implementation = {}};
  AvgPoolPlan(a.desc, options, AvgPoolPlan(a.desc, options).output()).run(a.from, a.to, a.context);
  AvgPoolBackwardPlan(a.desc, a.desc, options).run(a.from, a.to, a.context);
  avg_pool(a.in, options, a.out);
  avg_pool_backward(a.in, options, a.out);
  return avg_pool(a.in, options);
}

[[maybe_unused]] Tensor use_adaptive_pools(const Arguments& a) {
  const AdaptivePoolOptions options{
      .output_size = {kKeepAxis}, .return_indices = true, .implementation = {}};
  AdaptiveAvgPoolPlan(a.desc, options, AdaptiveAvgPoolPlan(a.desc, options).output())
      .run(a.from, a.to, a.context);
  AdaptiveAvgPoolBackwardPlan(a.desc, a.desc, options).run(a.from, a.to, a.context);
  AdaptiveMaxPoolPlan(a.desc, options, a.desc, AdaptiveMaxPoolPlan(a.desc, options).indices())
      .run(a.from, a.to, a.to, a.context);
  AdaptiveMaxPoolBackwardPlan(a.desc, a.desc, a.desc, options).run(a.from, a.from, a.to, a.context);
  adaptive_avg_pool(adaptive_avg_pool(a.in, options), options, a.out);
  adaptive_avg_pool_backward(a.in, options, a.out);
  adaptive_max_pool(a.in, options, a.out);
  adaptive_max_pool(a.in, options, a.out, a.out);
  adaptive_max_pool_backward(a.in, a.in, options, a.out);
  return adaptive_max_pool(a.in, options);
}

[[maybe_unused]] Tensor use_max_unpool(const Arguments& a) {
  const MaxUnpoolOptions options{
      .kernel_size = {1}, .stride = {1}, .padding = {1}, .output_size = {1}, .implementation = {}};
  MaxUnpoolPlan(a.desc, a.desc, options, MaxUnpoolPlan(a.desc, a.desc, options).output())
      .run(a.from, a.from, a.to, a.context);
  MaxUnpoolBackwardPlan(a.desc, a.desc, options,
                        MaxUnpoolBackwardPlan(a.desc, a.desc, options).output())
      .run(a.from, a.from, a.to, a.context);
  max_unpool(a.in, a.in, options, a.out);
  max_unpool_backward(a.in, a.in, options, a.out);
  return max_unpool(a.in, a.in, options);
}

[[maybe_unused]] void use_specifications(const TensorDesc& d) {
  const cann::RoiPoolingAttributes pooling{
      .pooled_h = 1, .pooled_w = 1, .spatial_scale_h = 0.5, .spatial_scale_w = 0.5};
  cann::plan_roi_pooling(d, d, d, pooling, cann::plan_roi_pooling(d, d, {}, pooling).output());
  const cann::RoiAlignAttributes align{.output_height = 1,
                                       .output_width = 1,
                                       .spatial_scale = 0.5,
                                       .sampling_ratio = 1,
                                       .aligned = true};
  cann::plan_roi_align(d, d, align, cann::plan_roi_align(d, d, align).output());
  const cann::MaxPoolAttributes pool{.kernel_shape = {},
                                     .strides = {},
                                     .auto_pad = 0,
                                     .pads = {},
                                     .dilations = {},
                                     .ceil_mode = 0};
  cann::plan_max_pool(d, pool, cann::plan_max_pool(d, pool).output());
  const cann::MaxPool3dGradAttributes grad{
      .ksize = {}, .strides = {}, .padding = "", .pads = {}, .data_format = ""};
  cann::plan_max_pool3d_grad(d, d, d, grad, cann::plan_max_pool3d_grad(d, d, d, grad).output());
}

static_assert(std::derived_from<Error, std::runtime_error>);
static_assert(std::copyable<RoiAlignPlan> && std::movable<Tensor>);

// Defaults that callers rely on.
constexpr RoiAlignOptions kDefaults{};
static_assert(kDefaults.spatial_scale == 1 && kDefaults.sampling_ratio == -1 && !kDefaults.aligned);
static_assert(kDefaults.mode == RoiAlignMode::kAverage && Executor{}.slots == 1);

}  // namespace
}  // namespace poolkit
