#include "aclnnop/aclnn_max_pool.h"
#include "arguments.h"
#include "executor.h"
#include "poolkit/cann.h"

using namespace poolkit;
using namespace poolkit::acl;

aclnnStatus aclnnMaxPoolGetWorkspaceSize(const aclTensor* self, const aclIntArray* kernelShape,
                                         const aclIntArray* strides, const int64_t autoPad,
                                         const aclIntArray* pads, const aclIntArray* dilations,
                                         const int64_t ceilMode, aclTensor* out,
                                         uint64_t* workspaceSize, aclOpExecutor** executor) {
  return guarded(__func__, [&] {
    const Operand x("self", self);
    const Operand pooled("out", out);
    const cann::MaxPoolAttributes attributes{.kernel_shape = values_of("kernelShape", kernelShape),
                                             .strides = values_of("strides", strides),
                                             .auto_pad = autoPad,
                                             .pads = values_of("pads", pads),
                                             .dilations = values_of("dilations", dilations),
                                             .ceil_mode = ceilMode};
    const MaxPoolPlan plan = cann::plan_max_pool(x.desc(), attributes, pooled.desc());
    const auto run = [plan](Operands inputs, Operands outputs, const RunContext& context) {
      plan.run(inputs[0].data(), outputs[0].data(), nullptr, context);
    };
    hand_over({"aclnnMaxPool", plan, {x}, {pooled}, run}, workspaceSize, executor);
  });
}

aclnnStatus aclnnMaxPool(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                         aclrtStream stream) {
  return launch(__func__, workspace, workspaceSize, executor, stream);
}
