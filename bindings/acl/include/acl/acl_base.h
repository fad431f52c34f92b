// Statuses and basic types of poolkit's aclnn-compatible interface: an independent implementation
// that runs on the host. docs/aclnn.md has the rules.
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
// C lets a caller pass any int as an enum. A fixed type makes that well defined in C++ too.
#define POOLKIT_ACL_ANY_INT : int
extern "C" {
#else
#define POOLKIT_ACL_ANY_INT
#endif

typedef int32_t aclError;
typedef void* aclrtStream;
typedef void* aclrtContext;
typedef void* aclrtEvent;

enum {
  ACL_SUCCESS = 0,
  ACL_ERROR_NONE = 0,
  ACL_ERROR_INVALID_PARAM = 100000,
  ACL_ERROR_REPEAT_INITIALIZE = 100002,
  ACL_ERROR_RT_INVALID_DEVICEID = 107001,
  ACL_ERROR_RT_MEMORY_ALLOCATION = 207001,
};

typedef enum aclDataType POOLKIT_ACL_ANY_INT {
  ACL_DT_UNDEFINED = -1,
  ACL_FLOAT = 0,
  ACL_FLOAT16 = 1,
  ACL_INT8 = 2,
  ACL_INT32 = 3,
  ACL_UINT8 = 4,
  ACL_INT16 = 6,
  ACL_UINT16 = 7,
  ACL_UINT32 = 8,
  ACL_INT64 = 9,
  ACL_UINT64 = 10,
  ACL_DOUBLE = 11,
  ACL_BOOL = 12,
  ACL_BF16 = 27,
  ACL_UINT1 = 30,
} aclDataType;

/// The operators take ND, NCL, NCHW and NCDHW.
typedef enum aclFormat POOLKIT_ACL_ANY_INT {
  ACL_FORMAT_UNDEFINED = -1,
  ACL_FORMAT_NCHW = 0,
  ACL_FORMAT_NHWC = 1,
  ACL_FORMAT_ND = 2,
  ACL_FORMAT_NC1HWC0 = 3,
  ACL_FORMAT_FRACTAL_Z = 4,
  ACL_FORMAT_NDHWC = 27,
  ACL_FORMAT_FRACTAL_NZ = 29,
  ACL_FORMAT_NCDHW = 30,
  ACL_FORMAT_NDC1HWC0 = 32,
  ACL_FRACTAL_Z_3D = 33,
  ACL_FORMAT_NC = 35,
  ACL_FORMAT_NCL = 47,
} aclFormat;

/// Why this thread's latest failed call failed, or "" if none has. Never null. The text is valid
/// until the thread's next failure.
const char* aclGetRecentErrMsg(void);

#ifdef __cplusplus
}
#endif
