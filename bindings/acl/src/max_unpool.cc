#include "poolkit/max_unpool.h"

#include "aclnnop/aclnn_max_unpool2d.h"
#include "arguments.h"
#include "executor.h"

using namespace poolkit;
using namespace poolkit::acl;

aclnnStatus aclnnMaxUnpool2dGetWorkspaceSize(const aclTensor* self, const aclTensor* indices,
                                             const aclIntArray* outputSize, aclTensor* out,
                                             uint64_t* workspaceSize, aclOpExecutor** executor) {
  return prepare(__func__, workspaceSize, executor, [&] {
    const Operand x("self", self);
    const Operand argmax("indices", indices);
    const Operand unpooled("out", out);
    // With an output size, the kernel only counts the spatial axes.
    const MaxUnpoolOptions options{.kernel_size = {1, 1},
                                   .output_size = per_axis(2, "outputSize", outputSize)};
    const MaxUnpoolPlan plan(x.desc(), argmax.desc(), options, unpooled.desc());
    return Call{plan, {x, argmax}, {unpooled}};
  });
}
POOLKIT_DEFINE_LAUNCH(aclnnMaxUnpool2d)
