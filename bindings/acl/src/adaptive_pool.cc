// Pooling to a given size, of which global pooling is a case.
#include "poolkit/adaptive_pool.h"

#include "aclnnop/aclnn_adaptive_avg_pool2d.h"
#include "aclnnop/aclnn_adaptive_avg_pool2d_backward.h"
#include "aclnnop/aclnn_adaptive_avg_pool3d.h"
#include "aclnnop/aclnn_adaptive_avg_pool3d_backward.h"
#include "aclnnop/aclnn_adaptive_max_pool2d.h"
#include "aclnnop/aclnn_adaptive_max_pool2d_backward.h"
#include "aclnnop/aclnn_global_average_pool.h"
#include "arguments.h"
#include "executor.h"

using namespace poolkit;
using namespace poolkit::acl;

namespace {

// A gradient is not told the output size, which is on the last axes of `grad_output`.
AdaptivePoolOptions bins_of(int axes, const Operand& grad_output) {
  const Dims& shape = grad_output.desc().shape;
  if (shape.size() > axes) return {Dims(std::span(shape.end() - axes, shape.end()))};
  refuse(kAclnn.invalid, "gradOutput has shape ", shape, ", but must have rank ", axes + 1, " or ",
         axes + 2);
}

Call average(const Operand& x, const Dims& output_size, aclTensor* out) {
  const Operand pooled("out", out);
  return {AdaptiveAvgPoolPlan(x.desc(), {output_size}, pooled.desc()), {x}, {pooled}};
}

Call average_backward(int axes, const aclTensor* gradOutput, const aclTensor* self,
                      aclTensor* gradInput) {
  const Operand grad_output("gradOutput", gradOutput);
  const Operand grad_input("gradInput", gradInput);
  const Operand x = Operand::unread_self(self, grad_input);
  const AdaptiveAvgPoolBackwardPlan plan(grad_output.desc(), grad_input.desc(),
                                         bins_of(axes, grad_output));
  return {plan, {grad_output, x}, {grad_input}};
}

}  // namespace

aclnnStatus aclnnGlobalAveragePoolGetWorkspaceSize(const aclTensor* self, aclTensor* out,
                                                   uint64_t* workspaceSize,
                                                   aclOpExecutor** executor) {
  return prepare(__func__, workspaceSize, executor, [&] {
    const Operand x("self", self);
    const int axes = x.desc().rank() - 2;
    if (axes < 1) {
      refuse(kAclnn.invalid, "self has shape ", x.desc().shape, ", but must have rank 3, 4 or 5");
    }
    return average(x, Dims(std::vector<int64_t>(axes, 1)), out);
  });
}
POOLKIT_DEFINE_LAUNCH(aclnnGlobalAveragePool)

aclnnStatus aclnnAdaptiveAvgPool2dGetWorkspaceSize(const aclTensor* self,
                                                   const aclIntArray* outputSize, aclTensor* out,
                                                   uint64_t* workspaceSize,
                                                   aclOpExecutor** executor) {
  return prepare(__func__, workspaceSize, executor, [&] {
    return average({"self", self}, per_axis(2, "outputSize", outputSize), out);
  });
}
POOLKIT_DEFINE_LAUNCH(aclnnAdaptiveAvgPool2d)

aclnnStatus aclnnAdaptiveAvgPool2dBackwardGetWorkspaceSize(const aclTensor* gradOutput,
                                                           const aclTensor* self,
                                                           aclTensor* gradInput,
                                                           uint64_t* workspaceSize,
                                                           aclOpExecutor** executor) {
  return prepare(__func__, workspaceSize, executor,
                 [&] { return average_backward(2, gradOutput, self, gradInput); });
}
POOLKIT_DEFINE_LAUNCH(aclnnAdaptiveAvgPool2dBackward)

aclnnStatus aclnnAdaptiveAvgPool3dGetWorkspaceSize(const aclTensor* self,
                                                   const aclIntArray* outputSize, aclTensor* out,
                                                   uint64_t* workspaceSize,
                                                   aclOpExecutor** executor) {
  return prepare(__func__, workspaceSize, executor, [&] {
    return average({"self", self}, per_axis(3, "outputSize", outputSize), out);
  });
}
POOLKIT_DEFINE_LAUNCH(aclnnAdaptiveAvgPool3d)

aclnnStatus aclnnAdaptiveAvgPool3dBackwardGetWorkspaceSize(const aclTensor* gradOutput,
                                                           const aclTensor* self,
                                                           aclTensor* gradInput,
                                                           uint64_t* workspaceSize,
                                                           aclOpExecutor** executor) {
  return prepare(__func__, workspaceSize, executor,
                 [&] { return average_backward(3, gradOutput, self, gradInput); });
}
POOLKIT_DEFINE_LAUNCH(aclnnAdaptiveAvgPool3dBackward)

aclnnStatus aclnnAdaptiveMaxPool2dGetWorkspaceSize(const aclTensor* self,
                                                   const aclIntArray* outputSize, aclTensor* out,
                                                   aclTensor* indices, uint64_t* workspaceSize,
                                                   aclOpExecutor** executor) {
  return prepare(__func__, workspaceSize, executor, [&] {
    const Operand x("self", self);
    const Operand pooled("out", out);
    const Operand argmax("indices", indices);
    const AdaptivePoolOptions options{.output_size = per_axis(2, "outputSize", outputSize),
                                      .return_indices = true};
    const AdaptiveMaxPoolPlan plan(x.desc(), options, pooled.desc(), argmax.desc());
    return Call{plan, {x}, {pooled, argmax}};
  });
}
POOLKIT_DEFINE_LAUNCH(aclnnAdaptiveMaxPool2d)

aclnnStatus aclnnAdaptiveMaxPool2dBackwardGetWorkspaceSize(
    const aclTensor* gradOutput, const aclTensor* self, const aclTensor* indices,
    aclTensor* gradInput, uint64_t* workspaceSize, aclOpExecutor** executor) {
  return prepare(__func__, workspaceSize, executor, [&] {
    const Operand grad_output("gradOutput", gradOutput);
    const Operand argmax("indices", indices);
    const Operand grad_input("gradInput", gradInput);
    const Operand x = Operand::unread_self(self, grad_input);
    const AdaptiveMaxPoolBackwardPlan plan(grad_output.desc(), argmax.desc(), grad_input.desc(),
                                           bins_of(2, grad_output));
    return Call{plan, {grad_output, x, argmax}, {grad_input}};
  });
}
POOLKIT_DEFINE_LAUNCH(aclnnAdaptiveMaxPool2dBackward)
