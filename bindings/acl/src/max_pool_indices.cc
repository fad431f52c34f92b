// Max pooling with indices, and the gradients that take them.
#include "aclnnop/aclnn_max_pool2d_with_indices.h"
#include "aclnnop/aclnn_max_pool2d_with_indices_backward.h"
#include "aclnnop/aclnn_max_pool3d_with_argmax.h"
#include "aclnnop/aclnn_max_pool3d_with_argmax_backward.h"
#include "arguments.h"
#include "executor.h"
#include "poolkit/max_pool.h"

using namespace poolkit;
using namespace poolkit::acl;

namespace {

MaxPoolOptions windows(int axes, const aclIntArray* kernel_size, const aclIntArray* stride,
                       const aclIntArray* padding, const aclIntArray* dilation, bool ceil_mode) {
  return {.kernel_size = per_axis(axes, "kernelSize", kernel_size),
          .stride = dims_of("stride", stride),
          .pad_before = dims_of("padding", padding),
          .dilation = dims_of("dilation", dilation),
          .ceil_mode = ceil_mode,
          .indices = IndexKind::kPlane};
}

Call forward(const aclTensor* self, const MaxPoolOptions& options, aclTensor* out,
             aclTensor* indices) {
  const Operand x("self", self);
  const Operand pooled("out", out);
  const Operand argmax("indices", indices);
  return {MaxPoolPlan(x.desc(), options, pooled.desc(), argmax.desc()), {x}, {pooled, argmax}};
}

Call backward(const aclTensor* gradOutput, const aclTensor* self, const aclTensor* indices,
              const MaxPoolOptions& options, aclTensor* gradInput) {
  const Operand grad_output("gradOutput", gradOutput);
  const Operand argmax("indices", indices);
  const Operand grad_input("gradInput", gradInput);
  const Operand x = Operand::unread_self(self, grad_input);
  const MaxPoolBackwardPlan plan(grad_output.desc(), argmax.desc(), grad_input.desc(), options);
  return {plan, {grad_output, x, argmax}, {grad_input}};
}

}  // namespace

aclnnStatus aclnnMaxPool2dWithIndicesGetWorkspaceSize(
    const aclTensor* self, const aclIntArray* kernelSize, const aclIntArray* stride,
    const aclIntArray* padding, const aclIntArray* dilation, bool ceilMode, aclTensor* out,
    aclTensor* indices, uint64_t* workspaceSize, aclOpExecutor** executor) {
  return prepare(__func__, workspaceSize, executor, [&] {
    return forward(self, windows(2, kernelSize, stride, padding, dilation, ceilMode), out, indices);
  });
}
POOLKIT_DEFINE_LAUNCH(aclnnMaxPool2dWithIndices)

aclnnStatus aclnnMaxPool2dWithIndicesBackwardGetWorkspaceSize(
    const aclTensor* gradOutput, const aclTensor* self, const aclTensor* indices,
    const aclIntArray* kernelSize, const aclIntArray* stride, const aclIntArray* padding,
    const aclIntArray* dilation, bool ceilMode, aclTensor* gradInput, uint64_t* workspaceSize,
    aclOpExecutor** executor) {
  return prepare(__func__, workspaceSize, executor, [&] {
    const MaxPoolOptions options = windows(2, kernelSize, stride, padding, dilation, ceilMode);
    return backward(gradOutput, self, indices, options, gradInput);
  });
}
POOLKIT_DEFINE_LAUNCH(aclnnMaxPool2dWithIndicesBackward)

aclnnStatus aclnnMaxPool3dWithArgmaxGetWorkspaceSize(
    const aclTensor* self, const aclIntArray* kernelSize, const aclIntArray* stride,
    const aclIntArray* padding, const aclIntArray* dilation, bool ceilMode, aclTensor* out,
    aclTensor* indices, uint64_t* workspaceSize, aclOpExecutor** executor) {
  return prepare(__func__, workspaceSize, executor, [&] {
    return forward(self, windows(3, kernelSize, stride, padding, dilation, ceilMode), out, indices);
  });
}
POOLKIT_DEFINE_LAUNCH(aclnnMaxPool3dWithArgmax)

aclnnStatus aclnnMaxPool3dWithArgmaxBackwardGetWorkspaceSize(
    const aclTensor* gradOutput, const aclTensor* self, const aclTensor* indices,
    const aclIntArray* kernelSize, const aclIntArray* stride, const aclIntArray* padding,
    const aclIntArray* dilation, bool ceilMode, aclTensor* gradInput, uint64_t* workspaceSize,
    aclOpExecutor** executor) {
  return prepare(__func__, workspaceSize, executor, [&] {
    const MaxPoolOptions options = windows(3, kernelSize, stride, padding, dilation, ceilMode);
    return backward(gradOutput, self, indices, options, gradInput);
  });
}
POOLKIT_DEFINE_LAUNCH(aclnnMaxPool3dWithArgmaxBackward)
