// The runtime that aclnn programs set up. There is one device, number 0, and it is the host: device
// memory is ordinary memory, and every call has finished when it returns.
#pragma once

#include "acl/acl_base.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Optional. `configPath` is not read. A second call without aclFinalize() in between gives
/// ACL_ERROR_REPEAT_INITIALIZE.
aclError aclInit(const char* configPath);
aclError aclFinalize(void);

aclError aclrtGetDeviceCount(uint32_t* count);
aclError aclrtGetDevice(int32_t* deviceId);
/// Both make the device's default context current on this thread.
aclError aclrtSetDevice(int32_t deviceId);
aclError aclrtResetDevice(int32_t deviceId);
aclError aclrtSynchronizeDevice(void);

/// The new context becomes current on this thread.
aclError aclrtCreateContext(aclrtContext* context, int32_t deviceId);
aclError aclrtSetCurrentContext(aclrtContext context);
aclError aclrtGetCurrentContext(aclrtContext* context);
aclError aclrtDestroyContext(aclrtContext context);

/// Wherever work is given to a stream, null is the default stream.
aclError aclrtCreateStream(aclrtStream* stream);
aclError aclrtSynchronizeStream(aclrtStream stream);
aclError aclrtDestroyStream(aclrtStream stream);

typedef enum aclrtEventRecordedStatus POOLKIT_ACL_ANY_INT {
  ACL_EVENT_RECORDED_STATUS_NOT_READY = 0,
  ACL_EVENT_RECORDED_STATUS_COMPLETE = 1,
} aclrtEventRecordedStatus;

/// No work is ever outstanding, so an event is always complete, recorded or not.
aclError aclrtCreateEvent(aclrtEvent* event);
aclError aclrtRecordEvent(aclrtEvent event, aclrtStream stream);
aclError aclrtStreamWaitEvent(aclrtStream stream, aclrtEvent event);
aclError aclrtSynchronizeEvent(aclrtEvent event);
aclError aclrtQueryEventStatus(aclrtEvent event, aclrtEventRecordedStatus* status);
aclError aclrtDestroyEvent(aclrtEvent event);

/// Page sizes are left to the operating system, whatever the policy.
typedef enum aclrtMemMallocPolicy POOLKIT_ACL_ANY_INT {
  ACL_MEM_MALLOC_HUGE_FIRST = 0,
  ACL_MEM_MALLOC_HUGE_ONLY = 1,
  ACL_MEM_MALLOC_NORMAL_ONLY = 2,
} aclrtMemMallocPolicy;

typedef enum aclrtMemcpyKind POOLKIT_ACL_ANY_INT {
  ACL_MEMCPY_HOST_TO_HOST = 0,
  ACL_MEMCPY_HOST_TO_DEVICE = 1,
  ACL_MEMCPY_DEVICE_TO_HOST = 2,
  ACL_MEMCPY_DEVICE_TO_DEVICE = 3,
} aclrtMemcpyKind;

/// Memory is uninitialised and aligned to 64 bytes. A large block costs only the pages that are
/// touched, so it may exceed the host's memory. Freeing null does nothing.
aclError aclrtMalloc(void** devPtr, size_t size, aclrtMemMallocPolicy policy);
aclError aclrtFree(void* devPtr);
aclError aclrtMallocHost(void** hostPtr, size_t size);
aclError aclrtFreeHost(void* hostPtr);

/// Sizes count bytes, and `count` may not exceed `dstMax`.
aclError aclrtMemcpy(void* dst, size_t dstMax, const void* src, size_t count, aclrtMemcpyKind kind);
aclError aclrtMemcpyAsync(void* dst, size_t dstMax, const void* src, size_t count,
                          aclrtMemcpyKind kind, aclrtStream stream);
aclError aclrtMemset(void* dst, size_t dstMax, int32_t value, size_t count);

#ifdef __cplusplus
}
#endif
