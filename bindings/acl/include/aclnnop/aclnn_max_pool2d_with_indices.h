// 2-D max pooling with indices. The signature follows callers, not a specification.
#pragma once

#include "aclnn/aclnn_base.h"

#ifdef __cplusplus
extern "C" {
#endif

/// `self` is [C, H, W] or [N, C, H, W]. Each array has 1 or 2 entries; an empty `stride` means
/// `kernelSize`, an empty `padding` 0 and an empty `dilation` 1. `indices` is int32 or int64, has
/// the shape of `out`, and counts within one channel's H * W cells.
aclnnStatus aclnnMaxPool2dWithIndicesGetWorkspaceSize(
    const aclTensor* self, const aclIntArray* kernelSize, const aclIntArray* stride,
    const aclIntArray* padding, const aclIntArray* dilation, bool ceilMode, aclTensor* out,
    aclTensor* indices, uint64_t* workspaceSize, aclOpExecutor** executor);

aclnnStatus aclnnMaxPool2dWithIndices(void* workspace, uint64_t workspaceSize,
                                      aclOpExecutor* executor, aclrtStream stream);

#ifdef __cplusplus
}
#endif
