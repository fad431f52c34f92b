// Arbitrary calls of the aclnn entry points. That library has its own copy of the kernels, so each
// call that it accepts is compared here with the native reference.
#include <acl/acl.h>
#include <aclnnop/aclnn_max_pool.h>
#include <aclnnop/aclnn_max_pool3d_with_argmax.h>
#include <aclnnop/aclnn_max_pool3d_with_argmax_backward.h>
#include <aclnnop/aclnn_roi_align.h>

#include <memory>
#include <vector>

#include "core/footprint.h"
#include "fuzz/trial.h"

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

// A view with no address yet. Now and then it claims to start past the end of its storage.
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
    handle_.reset(
        aclCreateTensor(desc.shape.begin(), desc.rank(), kTypes[static_cast<int>(desc.dtype)],
                        desc.strides.begin(), offset, ACL_FORMAT_ND, &storage, 1, nullptr),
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

  TestTensor result(const AclTensor& tensor) {
    void* const storage = tensor.storage_of(trial_.result(tensor.desc));
    require_success(aclSetOutputTensorAddr(executor_.get(), results_++, tensor, storage));
    return trial_.results.back();
  }

  void launch(Launch function) {
    const GuardedBytes workspace(workspace_size_);
    require_success(function(workspace.bytes().data(), workspace_size_, executor_.get(), nullptr));
  }

 private:
  Trial& trial_;
  uint64_t workspace_size_ = 0;
  std::shared_ptr<aclOpExecutor> executor_;
  size_t inputs_ = 0;
  size_t results_ = 0;
};

// Most results are given the input's shape, which is right for odd windows with stride 1.
struct KeepsShape {
  Choices& choices;
  int64_t rank;
  int64_t half = choices.integer(0, 2);
  List kernel = choices.sizes(choices.flag() ? rank : 1, 2 * half + 1, 2 * half + 1);
  List strides = choices.sizes(choices.flag() ? rank : 1, 1, 1);
  List pads = choices.sizes(choices.flag() ? rank : 1, half, half);
  List dilations = choices.sizes(choices.flag() ? rank : 0, 1, 1);
  bool ceil_mode = choices.flag();
};

void call_max_pool(Trial& trial) {
  Choices& choices = trial.choices;
  const Dims shape{choices.size(1, 2), choices.size(1, 20), choices.size(1, 6),
                   choices.size(1, 20)};
  const AclTensor self(choices, choices.pick({DType::kFloat32, DType::kFloat16}), shape);
  const AclTensor out(choices, self.desc.dtype, shape);
  const KeepsShape w{choices, 2};
  const cann::MaxPoolAttributes attributes{w.kernel, w.strides,   choices.size(0, 0),
                                           w.pads,   w.dilations, w.ceil_mode};
  Operator op(trial, aclnnMaxPoolGetWorkspaceSize, self, array_of(w.kernel).get(),
              array_of(w.strides).get(), attributes.auto_pad, array_of(w.pads).get(),
              array_of(w.dilations).get(), attributes.ceil_mode, out);
  const TestTensor x = op.input(self);
  const TestTensor actual = op.result(out);
  op.launch(aclnnMaxPool);

  const auto plan = cann::plan_max_pool(self.desc, attributes);
  const TestTensor expected(plan.output());
  plan.run(x.data(), expected.data(), nullptr, Workspace(plan, {}));
  EXPECT_TRUE(same_values(actual, expected));
}

void call_max_pool3d(Trial& trial) {
  Choices& choices = trial.choices;
  const Dims shape{choices.size(1, 20), choices.size(1, 3), choices.size(1, 4),
                   choices.size(1, 12)};
  const AclTensor self(choices, choices.floating(), shape);
  const AclTensor pooled(choices, self.desc.dtype, shape);
  const AclTensor indices(choices, DType::kInt32, shape);
  const KeepsShape w{choices, 3};
  const auto options = [&] {
    return MaxPoolOptions{
        .kernel_size = {w.kernel.front(), w.kernel[w.kernel.size() / 2], w.kernel.back()},
        .stride = Dims(w.strides),
        .pad_before = Dims(w.pads),
        .dilation = Dims(w.dilations),
        .ceil_mode = w.ceil_mode,
        .indices = IndexKind::kPlane,
        .implementation = Implementation::kReference};
  };
  const std::array arrays{array_of(w.kernel), array_of(w.strides), array_of(w.pads),
                          array_of(w.dilations)};
  if (choices.flag()) {
    Operator op(trial, aclnnMaxPool3dWithArgmaxGetWorkspaceSize, self, arrays[0].get(),
                arrays[1].get(), arrays[2].get(), arrays[3].get(), w.ceil_mode, pooled, indices);
    const TestTensor x = op.input(self);
    const std::array actual{op.result(pooled), op.result(indices)};
    op.launch(aclnnMaxPool3dWithArgmax);
    const std::array expected{TestTensor(pooled.desc), TestTensor(indices.desc)};
    max_pool(x, options(), expected[0], expected[1]);
    EXPECT_TRUE(same_values(actual[0], expected[0]));
    EXPECT_TRUE(same_values(actual[1], expected[1]));
    return;
  }
  const AclTensor grad_input(choices, self.desc.dtype, shape);
  Operator op(trial, aclnnMaxPool3dWithArgmaxBackwardGetWorkspaceSize, pooled, self, indices,
              arrays[0].get(), arrays[1].get(), arrays[2].get(), arrays[3].get(), w.ceil_mode,
              grad_input);
  const TestTensor gradient = op.input(pooled);
  op.input(self);
  const TestTensor cells = op.input(indices, [&] { return choices.integer(-1, 2); });
  const TestTensor actual = op.result(grad_input);
  op.launch(aclnnMaxPool3dWithArgmaxBackward);
  const TestTensor expected(grad_input.desc);
  max_pool_backward(gradient, cells, options(), expected);
  EXPECT_TRUE(same_values(actual, expected));
}

void call_roi_align(Trial& trial) {
  Choices& choices = trial.choices;
  const Dims shape{2, choices.size(1, 20), choices.size(1, 9), choices.size(1, 9)};
  const int64_t count = choices.size(0, 4);
  const RoiAlignOptions options{
      .output_size = {choices.size(1, 3), choices.size(1, 3)},
      .spatial_scale = static_cast<float>(choices.real(0.25, 2)),
      .sampling_ratio = choices.rarely() ? INT64_MAX : choices.integer(-1, 3),
      .implementation = Implementation::kReference};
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
  trial.choices.pick({call_max_pool, call_max_pool3d, call_roi_align})(trial);
}

}  // namespace poolkit::test
