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
  return prepare(__func__, workspaceSize, executor, [&] {
    const Operand x("self", self);
    const Operand pooled("out", out);
    const cann::MaxPoolAttributes attributes{.kernel_shape = values_of("kernelShape", kernelShape),
                                             .strides = values_of("strides", strides),
                                             .auto_pad = autoPad,
                                             .pads = values_of("pads", pads),
                                             .dilations = values_of("dilations", dilations),
                                             .ceil_mode = ceilMode};
    return Call{cann::plan_max_pool(x.desc(), attributes, pooled.desc()), {x}, {pooled}};
  });
}
POOLKIT_DEFINE_LAUNCH(aclnnMaxPool)
