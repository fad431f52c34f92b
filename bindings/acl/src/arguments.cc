#include "arguments.h"

#include "handles.h"

using namespace poolkit::acl;

namespace {

// No shape or attribute comes near it, so a longer list is a corrupt size and is not read.
constexpr uint64_t kMaxListLength = 1 << 16;

std::vector<int64_t> copy_list(const char* name, const int64_t* values, uint64_t length) {
  if (length == 0) return {};
  if (length > kMaxListLength) {
    refuse(kAclnn.invalid, name, " has ", length, " entries, but must have at most ",
           kMaxListLength);
  }
  non_null(kAclnn, name, values);
  return {values, values + length};
}

}  // namespace

const std::vector<int64_t>& poolkit::acl::values_of(const char* name, const aclIntArray* array) {
  return Handles<aclIntArray>::get(name, array).values;
}

aclTensor* aclCreateTensor(const int64_t* dims, uint64_t rank, aclDataType dataType,
                           const int64_t* strides, int64_t offset, aclFormat format,
                           const int64_t* storageDims, uint64_t storageRank, void* data) {
  aclTensor* tensor = nullptr;
  guarded(__func__, [&] {
    tensor = Handles<aclTensor>::add(std::make_unique<aclTensor>(
        aclTensor{.dims = copy_list("dims", dims, rank),
                  .type = dataType,
                  .strides = copy_list("strides", strides, strides != nullptr ? rank : 0),
                  .offset = offset,
                  .format = format,
                  .storage_dims = copy_list("storageDims", storageDims, storageRank),
                  .storage = data}));
  });
  return tensor;
}

aclIntArray* aclCreateIntArray(const int64_t* values, uint64_t size) {
  aclIntArray* array = nullptr;
  guarded(__func__, [&] {
    array = Handles<aclIntArray>::add(
        std::make_unique<aclIntArray>(aclIntArray{copy_list("values", values, size)}));
  });
  return array;
}

aclnnStatus aclDestroyTensor(const aclTensor* tensor) {
  return guarded(__func__, [&] { Handles<aclTensor>::destroy("tensor", tensor); });
}

aclnnStatus aclDestroyIntArray(const aclIntArray* array) {
  return guarded(__func__, [&] { Handles<aclIntArray>::destroy("array", array); });
}
