// 2-D max pooling, with the signatures and rules of the aclnnMaxPool specification.
#pragma once

#include "aclnn/aclnn_base.h"

#ifdef __cplusplus
extern "C" {
#endif

/// `self` is [C, H, W] or [N, C, H, W], float32 or float16, and `out` has its type and rank.
/// `kernelShape` has 1 or 2 entries, and so has `strides`, or none for a stride of 1. `pads` has 0,
/// 1, 2 or 4 (top, left, bottom, right); the two of an axis sum to at most its kernel size.
/// `dilations` has 0, 1, 2 or 4 entries, all 1. `autoPad` is 0.
aclnnStatus aclnnMaxPoolGetWorkspaceSize(const aclTensor* self, const aclIntArray* kernelShape,
                                         const aclIntArray* strides, const int64_t autoPad,
                                         const aclIntArray* pads, const aclIntArray* dilations,
                                         const int64_t ceilMode, aclTensor* out,
                                         uint64_t* workspaceSize, aclOpExecutor** executor);

aclnnStatus aclnnMaxPool(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                         aclrtStream stream);

#ifdef __cplusplus
}
#endif
