// The gradient of aclnnAdaptiveAvgPool3d. The signature follows callers, not a specification.
#pragma once

#include "aclnn/aclnn_base.h"

#ifdef __cplusplus
extern "C" {
#endif

/// The output size is that of `gradOutput`. `gradInput` has the type and shape of `self`, whose
/// data is never read, and is written whole.
aclnnStatus aclnnAdaptiveAvgPool3dBackwardGetWorkspaceSize(const aclTensor* gradOutput,
                                                           const aclTensor* self,
                                                           aclTensor* gradInput,
                                                           uint64_t* workspaceSize,
                                                           aclOpExecutor** executor);

aclnnStatus aclnnAdaptiveAvgPool3dBackward(void* workspace, uint64_t workspaceSize,
                                           aclOpExecutor* executor, aclrtStream stream);

#ifdef __cplusplus
}
#endif
