// The types of the older interface for single operators, which aclnn programs still name in members
// and in debug printing. Nothing here makes one, so each getter refuses whatever it is given: it
// leaves a message, and returns 0, null, an undefined type or format, or ACL_ERROR_INVALID_PARAM.
#pragma once

#include "acl/acl_base.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct aclopAttr aclopAttr;
typedef struct aclDataBuffer aclDataBuffer;
typedef struct aclTensorDesc aclTensorDesc;

size_t aclGetDataBufferSizeV2(const aclDataBuffer* buffer);
void* aclGetDataBufferAddr(const aclDataBuffer* buffer);

aclDataType aclGetTensorDescType(const aclTensorDesc* desc);
aclFormat aclGetTensorDescFormat(const aclTensorDesc* desc);
size_t aclGetTensorDescNumDims(const aclTensorDesc* desc);
aclError aclGetTensorDescDimV2(const aclTensorDesc* desc, size_t index, int64_t* size);

#ifdef __cplusplus
}
#endif
