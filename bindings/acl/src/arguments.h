// Tensors and integer arrays as the caller made them. They are kept unchecked, because only an
// operator can return the status of a wrong rank or type.
#pragma once

#include <cstdint>
#include <vector>

#include "poolkit/tensor.h"
#include "status.h"

struct aclTensor {
  static constexpr poolkit::acl::Statuses kStatuses = poolkit::acl::kAclnn;
  static constexpr const char* kWhat = "a tensor from aclCreateTensor that is not destroyed";

  std::vector<int64_t> dims;
  aclDataType type;
  std::vector<int64_t> strides;  ///< Empty if dense and row-major.
  int64_t offset;
  aclFormat format;
  std::vector<int64_t> storage_dims;  ///< Empty if unstated.
  void* storage;
};

struct aclIntArray {
  static constexpr poolkit::acl::Statuses kStatuses = poolkit::acl::kAclnn;
  static constexpr const char* kWhat = "an array from aclCreateIntArray that is not destroyed";

  std::vector<int64_t> values;
};

namespace poolkit::acl {

const std::vector<int64_t>& values_of(const char* name, const aclIntArray* array);
Dims dims_of(const char* name, const aclIntArray* array);

/// One entry for each of `axes` axes, from an array of that many or of one. The library counts the
/// spatial axes by such a list.
Dims per_axis(int axes, const char* name, const aclIntArray* array);

}  // namespace poolkit::acl
