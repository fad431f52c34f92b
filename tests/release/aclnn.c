// The released aclnn interface. This stops compiling when a header, a constant or a signature
// changes, and stops linking when a symbol goes away.
#include "acl/acl.h"
#include "acl/acl_base.h"
#include "aclnn/acl_meta.h"
#include "aclnn/aclnn_base.h"
#include "aclnnop/aclnn_max_pool.h"
#include "aclnnop/aclnn_max_pool3d_with_argmax.h"
#include "aclnnop/aclnn_max_pool3d_with_argmax_backward.h"
#include "aclnnop/aclnn_roi_align.h"
#include "aclnnop/level2/aclnn_max_pool.h"
#include "aclnnop/level2/aclnn_max_pool3d_with_argmax.h"
#include "aclnnop/level2/aclnn_max_pool3d_with_argmax_backward.h"
#include "aclnnop/level2/aclnn_roi_align.h"

#define CONSTANT(name, value) _Static_assert((name) == (value), #name " has changed");
#define FUNCTION(result, name, ...) result (*released_##name)(__VA_ARGS__) = name;

// clang-format off
CONSTANT(ACL_MEM_MALLOC_HUGE_FIRST, 0)
CONSTANT(ACL_MEM_MALLOC_HUGE_ONLY, 1)
CONSTANT(ACL_MEM_MALLOC_NORMAL_ONLY, 2)
CONSTANT(ACL_MEMCPY_HOST_TO_HOST, 0)
CONSTANT(ACL_MEMCPY_HOST_TO_DEVICE, 1)
CONSTANT(ACL_MEMCPY_DEVICE_TO_HOST, 2)
CONSTANT(ACL_MEMCPY_DEVICE_TO_DEVICE, 3)
CONSTANT(ACL_SUCCESS, 0)
CONSTANT(ACL_ERROR_INVALID_PARAM, 100000)
CONSTANT(ACL_ERROR_REPEAT_INITIALIZE, 100002)
CONSTANT(ACL_ERROR_RT_INVALID_DEVICEID, 107001)
CONSTANT(ACL_ERROR_RT_MEMORY_ALLOCATION, 207001)
CONSTANT(ACL_DT_UNDEFINED, -1)
CONSTANT(ACL_FLOAT, 0)
CONSTANT(ACL_FLOAT16, 1)
CONSTANT(ACL_INT8, 2)
CONSTANT(ACL_INT32, 3)
CONSTANT(ACL_UINT8, 4)
CONSTANT(ACL_INT16, 6)
CONSTANT(ACL_UINT16, 7)
CONSTANT(ACL_UINT32, 8)
CONSTANT(ACL_INT64, 9)
CONSTANT(ACL_UINT64, 10)
CONSTANT(ACL_DOUBLE, 11)
CONSTANT(ACL_BOOL, 12)
CONSTANT(ACL_BF16, 27)
CONSTANT(ACL_FORMAT_UNDEFINED, -1)
CONSTANT(ACL_FORMAT_NCHW, 0)
CONSTANT(ACL_FORMAT_NHWC, 1)
CONSTANT(ACL_FORMAT_ND, 2)
CONSTANT(ACL_FORMAT_NDHWC, 27)
CONSTANT(ACL_FORMAT_NCDHW, 30)
CONSTANT(ACL_FORMAT_NCL, 47)
CONSTANT(ACLNN_ERR_PARAM_NULLPTR, 161001)
CONSTANT(ACLNN_ERR_PARAM_INVALID, 161002)

FUNCTION(aclError, aclInit, const char*)
FUNCTION(aclError, aclFinalize, void)
FUNCTION(aclError, aclrtGetDeviceCount, uint32_t*)
FUNCTION(aclError, aclrtGetDevice, int32_t*)
FUNCTION(aclError, aclrtSetDevice, int32_t)
FUNCTION(aclError, aclrtResetDevice, int32_t)
FUNCTION(aclError, aclrtSynchronizeDevice, void)
FUNCTION(aclError, aclrtCreateContext, aclrtContext*, int32_t)
FUNCTION(aclError, aclrtSetCurrentContext, aclrtContext)
FUNCTION(aclError, aclrtGetCurrentContext, aclrtContext*)
FUNCTION(aclError, aclrtDestroyContext, aclrtContext)
FUNCTION(aclError, aclrtCreateStream, aclrtStream*)
FUNCTION(aclError, aclrtSynchronizeStream, aclrtStream)
FUNCTION(aclError, aclrtDestroyStream, aclrtStream)
FUNCTION(aclError, aclrtMalloc, void**, size_t, aclrtMemMallocPolicy)
FUNCTION(aclError, aclrtFree, void*)
FUNCTION(aclError, aclrtMallocHost, void**, size_t)
FUNCTION(aclError, aclrtFreeHost, void*)
FUNCTION(aclError, aclrtMemcpy, void*, size_t, const void*, size_t, aclrtMemcpyKind)
FUNCTION(aclError, aclrtMemcpyAsync, void*, size_t, const void*, size_t, aclrtMemcpyKind,
         aclrtStream)
FUNCTION(aclError, aclrtMemset, void*, size_t, int32_t, size_t)
FUNCTION(const char*, aclGetRecentErrMsg, void)
FUNCTION(aclTensor*, aclCreateTensor, const int64_t*, uint64_t, aclDataType, const int64_t*,
         int64_t, aclFormat, const int64_t*, uint64_t, void*)
FUNCTION(aclIntArray*, aclCreateIntArray, const int64_t*, uint64_t)
FUNCTION(aclnnStatus, aclDestroyTensor, const aclTensor*)
FUNCTION(aclnnStatus, aclDestroyIntArray, const aclIntArray*)
FUNCTION(aclnnStatus, aclDestroyAclOpExecutor, const aclOpExecutor*)
FUNCTION(aclnnStatus, aclSetAclOpExecutorRepeatable, aclOpExecutor*)
FUNCTION(aclnnStatus, aclSetInputTensorAddr, aclOpExecutor*, size_t, aclTensor*, void*)
FUNCTION(aclnnStatus, aclSetOutputTensorAddr, aclOpExecutor*, size_t, aclTensor*, void*)
FUNCTION(aclnnStatus, aclnnInit, const char*)
FUNCTION(aclnnStatus, aclnnFinalize, void)
FUNCTION(aclnnStatus, aclnnMaxPoolGetWorkspaceSize, const aclTensor*, const aclIntArray*,
         const aclIntArray*, int64_t, const aclIntArray*, const aclIntArray*, int64_t, aclTensor*,
         uint64_t*, aclOpExecutor**)
FUNCTION(aclnnStatus, aclnnMaxPool, void*, uint64_t, aclOpExecutor*, aclrtStream)
FUNCTION(aclnnStatus, aclnnMaxPool3dWithArgmaxGetWorkspaceSize, const aclTensor*,
         const aclIntArray*, const aclIntArray*, const aclIntArray*, const aclIntArray*, bool,
         aclTensor*, aclTensor*, uint64_t*, aclOpExecutor**)
FUNCTION(aclnnStatus, aclnnMaxPool3dWithArgmax, void*, uint64_t, aclOpExecutor*, aclrtStream)
FUNCTION(aclnnStatus, aclnnMaxPool3dWithArgmaxBackwardGetWorkspaceSize, const aclTensor*,
         const aclTensor*, const aclTensor*, const aclIntArray*, const aclIntArray*,
         const aclIntArray*, const aclIntArray*, bool, aclTensor*, uint64_t*, aclOpExecutor**)
FUNCTION(aclnnStatus, aclnnMaxPool3dWithArgmaxBackward, void*, uint64_t, aclOpExecutor*,
         aclrtStream)
FUNCTION(aclnnStatus, aclnnRoiAlignGetWorkspaceSize, const aclTensor*, const aclTensor*,
         const aclTensor*, const char*, int64_t, int64_t, int64_t, float, aclTensor*, uint64_t*,
         aclOpExecutor**)
FUNCTION(aclnnStatus, aclnnRoiAlign, void*, uint64_t, aclOpExecutor*, aclrtStream)
// clang-format on

int main(void) { return 0; }
