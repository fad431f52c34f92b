// Puts maxima back among zeros. The signature follows callers, not a specification.
#pragma once

#include "aclnn/aclnn_base.h"

#ifdef __cplusplus
extern "C" {
#endif

/// `self` is [C, H, W] or [N, C, H, W]. `outputSize` has 1 or 2 entries. `indices` is int32 or
/// int64, has the shape of `self`, and counts within one channel of `out`, which is written whole.
aclnnStatus aclnnMaxUnpool2dGetWorkspaceSize(const aclTensor* self, const aclTensor* indices,
                                             const aclIntArray* outputSize, aclTensor* out,
                                             uint64_t* workspaceSize, aclOpExecutor** executor);

/// Reads the indices, and refuses one that lies outside its channel.
aclnnStatus aclnnMaxUnpool2d(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                             aclrtStream stream);

#ifdef __cplusplus
}
#endif
