// 3-D max pooling with indices, and the gradient that takes them.
#include "aclnnop/aclnn_max_pool3d_with_argmax.h"
#include "aclnnop/aclnn_max_pool3d_with_argmax_backward.h"
#include "arguments.h"
#include "executor.h"
#include "poolkit/max_pool.h"

using namespace poolkit;
using namespace poolkit::acl;

namespace {

Dims dims_of(const char* name, const aclIntArray* array) {
  return Dims(values_of(name, array), name);
}

// The library counts the spatial axes by this list, so it must have all three.
Dims kernel_3d(const aclIntArray* array) {
  const Dims given = dims_of("kernelSize", array);
  if (given.size() == 1) return {given[0], given[0], given[0]};
  if (given.size() == 3) return given;
  refuse(kAclnn.invalid, "kernelSize is ", given, ", but must have 1 or 3 entries");
}

MaxPoolOptions options_of(const aclIntArray* kernel_size, const aclIntArray* stride,
                          const aclIntArray* padding, const aclIntArray* dilation, bool ceil_mode) {
  return {.kernel_size = kernel_3d(kernel_size),
          .stride = dims_of("stride", stride),
          .pad_before = dims_of("padding", padding),
          .dilation = dims_of("dilation", dilation),
          .ceil_mode = ceil_mode,
          .indices = IndexKind::kPlane};
}

}  // namespace

aclnnStatus aclnnMaxPool3dWithArgmaxGetWorkspaceSize(
    const aclTensor* self, const aclIntArray* kernelSize, const aclIntArray* stride,
    const aclIntArray* padding, const aclIntArray* dilation, bool ceilMode, aclTensor* out,
    aclTensor* indices, uint64_t* workspaceSize, aclOpExecutor** executor) {
  return guarded(__func__, [&] {
    const Operand x("self", self);
    const Operand pooled("out", out);
    const Operand argmax("indices", indices);
    const MaxPoolPlan plan(x.desc(), options_of(kernelSize, stride, padding, dilation, ceilMode),
                           pooled.desc(), argmax.desc());
    const auto run = [plan](Operands inputs, Operands outputs, const RunContext& context) {
      plan.run(inputs[0].data(), outputs[0].data(), outputs[1].data(), context);
    };
    hand_over({"aclnnMaxPool3dWithArgmax", plan, {x}, {pooled, argmax}, run}, workspaceSize,
              executor);
  });
}

aclnnStatus aclnnMaxPool3dWithArgmax(void* workspace, uint64_t workspaceSize,
                                     aclOpExecutor* executor, aclrtStream stream) {
  return launch(__func__, workspace, workspaceSize, executor, stream);
}

aclnnStatus aclnnMaxPool3dWithArgmaxBackwardGetWorkspaceSize(
    const aclTensor* gradOutput, const aclTensor* self, const aclTensor* indices,
    const aclIntArray* kernelSize, const aclIntArray* stride, const aclIntArray* padding,
    const aclIntArray* dilation, bool ceilMode, aclTensor* gradInput, uint64_t* workspaceSize,
    aclOpExecutor** executor) {
  return guarded(__func__, [&] {
    const Operand grad_output("gradOutput", gradOutput);
    const Operand x("self", self);
    const Operand argmax("indices", indices);
    const Operand grad_input("gradInput", gradInput);
    const MaxPoolOptions options = options_of(kernelSize, stride, padding, dilation, ceilMode);
    if (grad_input.desc().dtype != x.desc().dtype || grad_input.desc().shape != x.desc().shape) {
      refuse(kAclnn.invalid, "gradInput is ", grad_input.desc(),
             ", but must have the type and shape of self, ", x.desc());
    }
    const MaxPoolBackwardPlan plan(grad_output.desc(), argmax.desc(), grad_input.desc(), options);
    const auto run = [plan](Operands inputs, Operands outputs, const RunContext& context) {
      plan.run(inputs[0].data(), inputs[2].data(), outputs[0].data(), context);
    };
    hand_over(
        {"aclnnMaxPool3dWithArgmaxBackward", plan, {grad_output, x, argmax}, {grad_input}, run},
        workspaceSize, executor);
  });
}

aclnnStatus aclnnMaxPool3dWithArgmaxBackward(void* workspace, uint64_t workspaceSize,
                                             aclOpExecutor* executor, aclrtStream stream) {
  return launch(__func__, workspace, workspaceSize, executor, stream);
}
