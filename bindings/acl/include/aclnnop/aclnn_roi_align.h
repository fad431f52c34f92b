// ROIAlign with no half-pixel shift. The signature follows callers, not a specification.
#pragma once

#include "aclnn/aclnn_base.h"

#ifdef __cplusplus
extern "C" {
#endif

/// `x` is [N, C, H, W] and `out` is [K, C, outputHeight, outputWidth], of one floating type.
/// `boxes` is [K, 4], with rows of x1, y1, x2, y2, and `batchIndices` is [K] int32 or int64. `mode`
/// is "avg". A `samplingRatio` of 0 or less means ceil(bin size).
aclnnStatus aclnnRoiAlignGetWorkspaceSize(const aclTensor* x, const aclTensor* boxes,
                                          const aclTensor* batchIndices, const char* mode,
                                          int64_t outputHeight, int64_t outputWidth,
                                          int64_t samplingRatio, float spatialScale, aclTensor* out,
                                          uint64_t* workspaceSize, aclOpExecutor** executor);

/// Reads the boxes, and refuses a batch index outside [0, N) or a coordinate that is not finite.
aclnnStatus aclnnRoiAlign(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                          aclrtStream stream);

#ifdef __cplusplus
}
#endif
