// Arbitrary calls of the aclnn entry points. That library has its own copy of the kernels, so each
// call that it accepts is compared here with the native reference.
#include <acl/acl.h>
#include <aclnnop/aclnn_all.h>

#include <memory>
#include <vector>

#include "core/footprint.h"
#include "fuzz/trial.h"
#include "fuzz/windows.h"

namespace poolkit::test {
namespace {

using List = std::vector<int64_t>;
using Launch = aclnnStatus (*)(void*, uint64_t, aclOpExecutor*, aclrtStream);

void require_success(aclnnStatus status) {
  if (status == ACL_SUCCESS) return;
  EXPECT_TRUE(status == ACLNN_ERR_PARAM_INVALID || status == ACLNN_ERR_PARAM_NULLPTR) << status;
  throw Error(ErrorCode::kInvalidValue, aclGetRecentErrMsg());
}

std::shared_ptr<aclIntArray> array_of(const List& list) {
  return {aclCreateIntArray(list.data(), list.size()), aclDestroyIntArray};
}

// A view with no address yet. Now and then it has any format, or starts outside its storage.
class AclTensor {
 public:
  AclTensor(Choices& choices, DType dtype, const Dims& shape) : desc(choices.tensor(dtype, shape)) {
    constexpr aclDataType kTypes[] = {ACL_FLOAT, ACL_FLOAT16, ACL_BF16,  ACL_DOUBLE, ACL_UINT8,
                                      ACL_INT8,  ACL_UINT16,  ACL_INT32, ACL_INT64};
    if (*std::min_element(desc.shape.begin(), desc.shape.end()) > 0) bytes_ = footprint_of(desc);
    const int64_t width = size_of(desc.dtype);
    const int64_t storage = bytes_.size() / width;
    const int64_t offset = choices.rarely() && storage > 0
                               ? choices.pick({storage, int64_t{-1}, INT64_MAX, INT64_MIN})
                               : -bytes_.begin / width;
    const aclFormat format = choices.rarely() ? static_cast<aclFormat>(choices.integer(-1, 48))
                                              : choices.pick({ACL_FORMAT_ND, ACL_FORMAT_NCHW});
    handle_.reset(
        aclCreateTensor(desc.shape.begin(), desc.rank(), kTypes[static_cast<int>(desc.dtype)],
                        desc.strides.begin(), offset, format, &storage, 1, nullptr),
        aclDestroyTensor);
  }

  operator aclTensor*() const { return handle_.get(); }
  void* storage_of(void* data) const { return static_cast<char*>(data) + bytes_.begin; }

  const TensorDesc desc;

 private:
  Footprint bytes_;
  std::shared_ptr<aclTensor> handle_;
};

// Planned without data, so that nothing is allocated for what is refused.
class Operator {
 public:
  template <class... Parameters, class... Arguments>
  Operator(Trial& trial, aclnnStatus (*plan)(Parameters...), const Arguments&... arguments)
      : trial_(trial) {
    aclOpExecutor* executor = nullptr;
    require_success(plan(arguments..., &workspace_size_, &executor));
    executor_.reset(executor, aclDestroyAclOpExecutor);
    require_success(aclSetAclOpExecutorRepeatable(executor));
  }

  TestTensor input(const AclTensor& tensor, const std::function<double()>& next = {}) {
    void* const storage = tensor.storage_of(trial_.input(tensor.desc, next));
    require_success(aclSetInputTensorAddr(executor_.get(), inputs_++, tensor, storage));
    return trial_.inputs.back();
  }

  // A gradient's `self` needs no address.
  void skip_input() { ++inputs_; }

  TestTensor result(const AclTensor& tensor) {
    void* const storage = tensor.storage_of(trial_.result(tensor.desc));
    require_success(aclSetOutputTensorAddr(executor_.get(), results_++, tensor, storage));
    return trial_.results.back();
  }

  void launch(Launch function) {
    const GuardedBytes workspace(workspace_size_);
    require_success(function(workspace.bytes().data(), workspace_size_, executor_.get(), nullptr));
  }

  // After the launch, for a plan that takes the same tensors in the same order.
  void expect_results_of(const Plan& plan) const {
    std::vector<const void*> addresses;
    std::vector<TestTensor> expected;
    addresses.reserve(trial_.inputs.size() + trial_.results.size());
    for (const TestTensor& x : trial_.inputs) addresses.push_back(x.data());
    for (const TestTensor& y : trial_.results)
      addresses.push_back(expected.emplace_back(y.desc()).data());
    plan.execute(addresses, Workspace(plan, {}));
    for (size_t i = 0; i < expected.size(); ++i)
      EXPECT_TRUE(same_values(trial_.results[i], expected[i]));
  }

 private:
  Trial& trial_;
  uint64_t workspace_size_ = 0;
  std::shared_ptr<aclOpExecutor> executor_;
  size_t inputs_ = 0;
  size_t results_ = 0;
};

constexpr Implementation kReference = Implementation::kReference;

// [C, spatial...] or [N, C, spatial...].
Dims any_shape(Choices& choices, int rank, bool batched) {
  List shape{choices.size(1, 20)};
  if (batched) shape.insert(shape.begin(), choices.size(1, 2));
  for (int axis = 1; axis <= rank; ++axis) shape.push_back(choices.size(1, axis == rank ? 18 : 4));
  return Dims(shape);
}

// For a list that an operator has accepted.
Dims per_axis(int rank, const List& list) {
  return Dims(list.size() == 1 ? List(rank, list[0]) : list);
}

Dims resized(Dims shape, const List& sizes, int rank) {
  for (int i = 1; i <= rank && !sizes.empty(); ++i) {
    shape[shape.size() - i] = sizes[std::max<int64_t>(std::ssize(sizes) - i, 0)];
  }
  return shape;
}

// Most results are given the input's shape, which is right for odd windows with stride 1.
struct KeepsShape {
  Choices& choices;
  int rank;
  int64_t half = choices.integer(0, 2);
  List kernel = choices.sizes(choices.flag() ? rank : 1, 2 * half + 1, 2 * half + 1);
  List strides = choices.sizes(choices.flag() ? rank : 1, 1, 1);
  List pads = choices.sizes(choices.flag() ? rank : 1, half, half);
  List dilations = choices.sizes(choices.flag() ? rank : 0, 1, 1);
  bool ceil_mode = choices.flag();
};

void call_max_pool(Trial& trial) {
  Choices& choices = trial.choices;
  const Dims shape = any_shape(choices, 2, choices.flag());
  const AclTensor self(choices, choices.pick({DType::kFloat32, DType::kFloat16}), shape);
  const AclTensor out(choices, self.desc.dtype, shape);
  const KeepsShape w{choices, 2};
  const cann::MaxPoolAttributes attributes{w.kernel, w.strides,   choices.size(0, 0),
                                           w.pads,   w.dilations, w.ceil_mode};
  Operator op(trial, aclnnMaxPoolGetWorkspaceSize, self, array_of(w.kernel).get(),
              array_of(w.strides).get(), attributes.auto_pad, array_of(w.pads).get(),
              array_of(w.dilations).get(), attributes.ceil_mode, out);
  op.input(self);
  op.result(out);
  op.launch(aclnnMaxPool);
  op.expect_results_of(cann::plan_max_pool(self.desc, attributes, out.desc));
}

void call_max_pool_with_indices(Trial& trial) {
  Choices& choices = trial.choices;
  const KeepsShape w{choices, choices.pick({2, 3})};
  const bool is_2d = w.rank == 2;
  const Dims shape = any_shape(choices, w.rank, choices.flag());
  const AclTensor self(choices, choices.floating(), shape);
  const AclTensor pooled(choices, self.desc.dtype, shape);
  const AclTensor indices(choices, choices.pick({DType::kInt32, DType::kInt64}), shape);
  const auto options = [&] {
    return MaxPoolOptions{.kernel_size = per_axis(w.rank, w.kernel),
                          .stride = Dims(w.strides),
                          .pad_before = Dims(w.pads),
                          .dilation = Dims(w.dilations),
                          .ceil_mode = w.ceil_mode,
                          .indices = IndexKind::kPlane,
                          .implementation = kReference};
  };
  const std::array arrays{array_of(w.kernel), array_of(w.strides), array_of(w.pads),
                          array_of(w.dilations)};
  if (choices.flag()) {
    Operator op(trial,
                is_2d ? aclnnMaxPool2dWithIndicesGetWorkspaceSize
                      : aclnnMaxPool3dWithArgmaxGetWorkspaceSize,
                self, arrays[0].get(), arrays[1].get(), arrays[2].get(), arrays[3].get(),
                w.ceil_mode, pooled, indices);
    op.input(self);
    op.result(pooled);
    op.result(indices);
    op.launch(is_2d ? aclnnMaxPool2dWithIndices : aclnnMaxPool3dWithArgmax);
    return op.expect_results_of(MaxPoolPlan(self.desc, options(), pooled.desc, indices.desc));
  }
  const AclTensor grad_input(choices, self.desc.dtype, shape);
  Operator op(trial,
              is_2d ? aclnnMaxPool2dWithIndicesBackwardGetWorkspaceSize
                    : aclnnMaxPool3dWithArgmaxBackwardGetWorkspaceSize,
              pooled, self, indices, arrays[0].get(), arrays[1].get(), arrays[2].get(),
              arrays[3].get(), w.ceil_mode, grad_input);
  op.input(pooled);
  op.skip_input();
  op.input(indices, [&] { return choices.integer(-1, 2); });
  op.result(grad_input);
  op.launch(is_2d ? aclnnMaxPool2dWithIndicesBackward : aclnnMaxPool3dWithArgmaxBackward);
  op.expect_results_of(MaxPoolBackwardPlan(pooled.desc, indices.desc, grad_input.desc, options()));
}

void call_avg_pool(Trial& trial) {
  Choices& choices = trial.choices;
  const KeepsShape w{choices, 2};
  const Dims shape = any_shape(choices, 2, choices.flag());
  const AclTensor self(choices, choices.floating(), shape);
  const AclTensor pooled(choices, self.desc.dtype, shape);
  const bool count_pad = choices.flag();
  const int64_t divisor = choices.flag() ? choices.size(-2, 9) : 0;
  const auto cube_math_type = static_cast<int8_t>(choices.flag());
  const std::array arrays{array_of(w.kernel), array_of(w.strides), array_of(w.pads)};
  const bool is_forward = choices.flag();
  Operator op = is_forward ? Operator(trial, aclnnAvgPool2dGetWorkspaceSize, self, arrays[0].get(),
                                      arrays[1].get(), arrays[2].get(), w.ceil_mode, count_pad,
                                      divisor, cube_math_type, pooled)
                           : Operator(trial, aclnnAvgPool2dBackwardGetWorkspaceSize, pooled, self,
                                      arrays[0].get(), arrays[1].get(), arrays[2].get(),
                                      w.ceil_mode, count_pad, divisor, cube_math_type, self);
  AvgPoolOptions options{.kernel_size = per_axis(2, w.kernel),
                         .stride = Dims(w.strides),
                         .pad_before = Dims(w.pads),
                         .ceil_mode = w.ceil_mode,
                         .count_include_pad = count_pad,
                         .implementation = kReference};
  if (divisor != 0) options.divisor_override = divisor;
  limit_taps(self.desc, pooled.desc, options.kernel_size);
  op.input(is_forward ? self : pooled);
  op.result(is_forward ? pooled : self);
  op.launch(is_forward ? aclnnAvgPool2d : aclnnAvgPool2dBackward);
  op.expect_results_of(is_forward ? Plan(AvgPoolPlan(self.desc, options, pooled.desc))
                                  : AvgPoolBackwardPlan(pooled.desc, self.desc, options));
}

// The tensors on both sides of an adaptive operator.
struct Bins {
  // From `pooled`, which the operator has accepted.
  AdaptivePoolOptions options(bool return_indices = false) const {
    const int64_t* const end = pooled.desc.shape.end();
    return {Dims(std::span(end - rank, end)), return_indices, kReference};
  }

  Choices& choices;
  int rank;
  List sizes = choices.sizes(choices.flag() ? rank : 1, 1, 5);
  Dims shape = any_shape(choices, rank, choices.flag());
  AclTensor whole{choices, choices.floating(), shape};
  AclTensor pooled{choices, whole.desc.dtype, resized(shape, sizes, rank)};
};

void call_global_average(Trial& trial) {
  Choices& choices = trial.choices;
  const int rank = choices.pick({1, 2, 3});
  const Bins b{choices, rank, {1}, any_shape(choices, rank, /*batched=*/true)};
  Operator op(trial, aclnnGlobalAveragePoolGetWorkspaceSize, b.whole, b.pooled);
  op.input(b.whole);
  op.result(b.pooled);
  op.launch(aclnnGlobalAveragePool);
  op.expect_results_of(AdaptiveAvgPoolPlan(b.whole.desc, b.options(), b.pooled.desc));
}

void call_adaptive_average(Trial& trial) {
  const Bins b{trial.choices, trial.choices.pick({2, 3})};
  const bool is_2d = b.rank == 2;
  if (trial.choices.flag()) {
    Operator op(
        trial,
        is_2d ? aclnnAdaptiveAvgPool2dGetWorkspaceSize : aclnnAdaptiveAvgPool3dGetWorkspaceSize,
        b.whole, array_of(b.sizes).get(), b.pooled);
    op.input(b.whole);
    op.result(b.pooled);
    op.launch(is_2d ? aclnnAdaptiveAvgPool2d : aclnnAdaptiveAvgPool3d);
    return op.expect_results_of(AdaptiveAvgPoolPlan(b.whole.desc, b.options(), b.pooled.desc));
  }
  Operator op(trial,
              is_2d ? aclnnAdaptiveAvgPool2dBackwardGetWorkspaceSize
                    : aclnnAdaptiveAvgPool3dBackwardGetWorkspaceSize,
              b.pooled, b.whole, b.whole);
  op.input(b.pooled);
  op.result(b.whole);
  op.launch(is_2d ? aclnnAdaptiveAvgPool2dBackward : aclnnAdaptiveAvgPool3dBackward);
  op.expect_results_of(AdaptiveAvgPoolBackwardPlan(b.pooled.desc, b.whole.desc, b.options()));
}

void call_adaptive_maximum(Trial& trial) {
  Choices& choices = trial.choices;
  const Bins b{choices, 2};
  const AclTensor indices(choices, DType::kInt64, b.pooled.desc.shape);
  if (choices.flag()) {
    Operator op(trial, aclnnAdaptiveMaxPool2dGetWorkspaceSize, b.whole, array_of(b.sizes).get(),
                b.pooled, indices);
    op.input(b.whole);
    op.result(b.pooled);
    op.result(indices);
    op.launch(aclnnAdaptiveMaxPool2d);
    return op.expect_results_of(
        AdaptiveMaxPoolPlan(b.whole.desc, b.options(true), b.pooled.desc, indices.desc));
  }
  Operator op(trial, aclnnAdaptiveMaxPool2dBackwardGetWorkspaceSize, b.pooled, b.whole, indices,
              b.whole);
  op.input(b.pooled);
  op.skip_input();
  op.input(indices, [&] { return choices.integer(0, 3); });
  op.result(b.whole);
  op.launch(aclnnAdaptiveMaxPool2dBackward);
  op.expect_results_of(
      AdaptiveMaxPoolBackwardPlan(b.pooled.desc, indices.desc, b.whole.desc, b.options()));
}

void call_max_unpool(Trial& trial) {
  Choices& choices = trial.choices;
  const Bins b{choices, 2};
  const AclTensor indices(choices, DType::kInt64, b.pooled.desc.shape);
  const List size =
      choices.rarely() ? choices.sizes(2, 1, 4) : List(b.shape.end() - 2, b.shape.end());
  Operator op(trial, aclnnMaxUnpool2dGetWorkspaceSize, b.pooled, indices, array_of(size).get(),
              b.whole);
  op.input(b.pooled);
  op.input(indices, [&] { return choices.integer(0, 3); });
  op.result(b.whole);
  op.launch(aclnnMaxUnpool2d);
  const MaxUnpoolOptions options{
      .kernel_size = {2, 2}, .output_size = per_axis(2, size), .implementation = kReference};
  op.expect_results_of(MaxUnpoolPlan(b.pooled.desc, indices.desc, options, b.whole.desc));
}

void call_roi_align(Trial& trial) {
  Choices& choices = trial.choices;
  const Dims shape{2, choices.size(1, 20), choices.size(1, 9), choices.size(1, 9)};
  const int64_t count = choices.size(0, 4);
  const RoiAlignOptions options{
      .output_size = {choices.size(1, 3), choices.size(1, 3)},
      .spatial_scale = static_cast<float>(choices.real(0.25, 2)),
      .sampling_ratio = choices.rarely() ? INT64_MAX : choices.integer(-1, 3),
      .implementation = kReference};
  const auto [height, width] = options.output_size;
  const AclTensor map(choices, choices.floating(), shape);
  const AclTensor boxes(choices, map.desc.dtype, {count, 4});
  const AclTensor images(choices, DType::kInt32, {count});
  const AclTensor out(choices, map.desc.dtype, {count, shape[1], height, width});
  Operator op(trial, aclnnRoiAlignGetWorkspaceSize, map, boxes, images,
              choices.rarely() ? "median" : "avg", height, width, options.sampling_ratio,
              static_cast<float>(options.spatial_scale), out);
  const TestTensor x = op.input(map);
  const TestTensor corners = op.input(boxes, [&] { return choices.real(-4, 12); });
  const TestTensor batch = op.input(images, [&] { return choices.rarely() ? 2 : choices.flag(); });
  const TestTensor actual = op.result(out);
  op.launch(aclnnRoiAlign);
  const TestTensor expected(out.desc);
  roi_align(x, join_boxes(corners, batch), options, expected);
  EXPECT_TRUE(same_values(actual, expected));
}

}  // namespace

void call_aclnn(Trial& trial) {
  trial.choices.pick({call_max_pool, call_max_pool_with_indices, call_avg_pool, call_global_average,
                      call_adaptive_average, call_adaptive_maximum, call_max_unpool,
                      call_roi_align})(trial);
}

}  // namespace poolkit::test
