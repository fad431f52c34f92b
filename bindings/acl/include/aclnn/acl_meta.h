// What operators take and give: tensors, arrays, scalars and executors.
#pragma once

#include <stdbool.h>

#include "acl/acl_base.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef int32_t aclnnStatus;

enum {
  ACLNN_ERR_PARAM_NULLPTR = 161001,
  ACLNN_ERR_PARAM_INVALID = 161002,
};

typedef struct aclTensor aclTensor;
typedef struct aclIntArray aclIntArray;
typedef struct aclFloatArray aclFloatArray;
typedef struct aclScalar aclScalar;
typedef struct aclTensorList aclTensorList;

/// An operator's plan and the addresses of its tensors. A launch releases it, even one that fails,
/// unless it was made repeatable.
typedef struct aclOpExecutor aclOpExecutor;

/// Describes a view of the storage at `data`, which it does not own. `strides` and `offset` count
/// elements, and null `strides` mean dense and row-major. Only the product of `storageDims`
/// matters; a `storageRank` of 0 leaves the size unstated. The operator that takes the tensor
/// checks it. Returns null on failure.
aclTensor* aclCreateTensor(const int64_t* dims, uint64_t rank, aclDataType dataType,
                           const int64_t* strides, int64_t offset, aclFormat format,
                           const int64_t* storageDims, uint64_t storageRank, void* data);

/// Copies `values`, which may be null if `size` is 0. Returns null on failure.
aclIntArray* aclCreateIntArray(const int64_t* values, uint64_t size);

/// No pooling operator takes these three, but programs make them in code that all their operators
/// share. What is passed may be freed at once. Each returns null on failure.
aclFloatArray* aclCreateFloatArray(const float* values, uint64_t size);
aclScalar* aclCreateScalar(void* value, aclDataType dataType);
/// The list owns the tensors: destroying it destroys them.
aclTensorList* aclCreateTensorList(const aclTensor* const* tensors, uint64_t size);

/// Destroying null does nothing.
aclnnStatus aclDestroyTensor(const aclTensor* tensor);
aclnnStatus aclDestroyIntArray(const aclIntArray* array);
aclnnStatus aclDestroyFloatArray(const aclFloatArray* array);
aclnnStatus aclDestroyScalar(const aclScalar* scalar);
aclnnStatus aclDestroyTensorList(const aclTensorList* list);
aclnnStatus aclDestroyAclOpExecutor(const aclOpExecutor* executor);

/// Lets the executor be launched any number of times. The caller then destroys it.
aclnnStatus aclSetAclOpExecutorRepeatable(aclOpExecutor* executor);

/// Moves one of the operator's tensors to the storage at `address`. `index` counts its input or its
/// output tensors from 0, and `tensor` must be the same view as was planned there.
aclnnStatus aclSetInputTensorAddr(aclOpExecutor* executor, size_t index, aclTensor* tensor,
                                  void* address);
aclnnStatus aclSetOutputTensorAddr(aclOpExecutor* executor, size_t index, aclTensor* tensor,
                                   void* address);

#ifdef __cplusplus
}
#endif
