#include "poolkit/avg_pool.h"

#include "aclnnop/aclnn_avgpool2d.h"
#include "aclnnop/aclnn_avgpool2d_backward.h"
#include "arguments.h"
#include "executor.h"

using namespace poolkit;
using namespace poolkit::acl;

namespace {

AvgPoolOptions windows(const aclIntArray* kernel_size, const aclIntArray* stride,
                       const aclIntArray* padding, bool ceil_mode, bool count_include_pad,
                       int64_t divisor) {
  return {.kernel_size = per_axis(2, "kernelSize", kernel_size),
          .stride = dims_of("stride", stride),
          .pad_before = dims_of("padding", padding),
          .ceil_mode = ceil_mode,
          .count_include_pad = count_include_pad,
          .divisor_override = divisor != 0 ? std::optional(divisor) : std::nullopt};
}

}  // namespace

aclnnStatus aclnnAvgPool2dGetWorkspaceSize(const aclTensor* self, const aclIntArray* kernelSize,
                                           const aclIntArray* stride, const aclIntArray* padding,
                                           bool ceilMode, bool countIncludePad,
                                           int64_t divisorOverride, int8_t /*cubeMathType*/,
                                           aclTensor* out, uint64_t* workspaceSize,
                                           aclOpExecutor** executor) {
  return prepare(__func__, workspaceSize, executor, [&] {
    const Operand x("self", self);
    const Operand pooled("out", out);
    const AvgPoolOptions options =
        windows(kernelSize, stride, padding, ceilMode, countIncludePad, divisorOverride);
    return Call{AvgPoolPlan(x.desc(), options, pooled.desc()), {x}, {pooled}};
  });
}
POOLKIT_DEFINE_LAUNCH(aclnnAvgPool2d)

aclnnStatus aclnnAvgPool2dBackwardGetWorkspaceSize(
    const aclTensor* gradOutput, const aclTensor* self, const aclIntArray* kernelSize,
    const aclIntArray* stride, const aclIntArray* padding, bool ceilMode, bool countIncludePad,
    int64_t divisorOverride, int8_t /*cubeMathType*/, aclTensor* gradInput, uint64_t* workspaceSize,
    aclOpExecutor** executor) {
  return prepare(__func__, workspaceSize, executor, [&] {
    const Operand grad_output("gradOutput", gradOutput);
    const Operand grad_input("gradInput", gradInput);
    const Operand x = Operand::unread_self(self, grad_input);
    const AvgPoolOptions options =
        windows(kernelSize, stride, padding, ceilMode, countIncludePad, divisorOverride);
    const AvgPoolBackwardPlan plan(grad_output.desc(), grad_input.desc(), options);
    return Call{plan, {grad_output, x}, {grad_input}};
  });
}
POOLKIT_DEFINE_LAUNCH(aclnnAvgPool2dBackward)
