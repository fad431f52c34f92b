// 2-D average pooling. The signature follows callers, not a specification.
#pragma once

#include "aclnn/aclnn_base.h"

#ifdef __cplusplus
extern "C" {
#endif

/// `self` is [C, H, W] or [N, C, H, W], of a floating type. Each array has 1 or 2 entries; an empty
/// `stride` means `kernelSize`, and an empty `padding` 0. A `divisorOverride` of 0 means none.
/// `cubeMathType` is ignored: precision is never lowered.
aclnnStatus aclnnAvgPool2dGetWorkspaceSize(const aclTensor* self, const aclIntArray* kernelSize,
                                           const aclIntArray* stride, const aclIntArray* padding,
                                           bool ceilMode, bool countIncludePad,
                                           int64_t divisorOverride, int8_t cubeMathType,
                                           aclTensor* out, uint64_t* workspaceSize,
                                           aclOpExecutor** executor);

aclnnStatus aclnnAvgPool2d(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                           aclrtStream stream);

#ifdef __cplusplus
}
#endif
