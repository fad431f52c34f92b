#include "arguments.h"

#include <functional>
#include <set>

#include "handles.h"

using namespace poolkit::acl;

// No operator reads a float array or a scalar, so they keep no values.
struct aclFloatArray {
  static constexpr Statuses kStatuses = kAclnn;
  static constexpr const char* kWhat = "an array from aclCreateFloatArray that is not destroyed";
};

struct aclScalar {
  static constexpr Statuses kStatuses = kAclnn;
  static constexpr const char* kWhat = "a scalar from aclCreateScalar that is not destroyed";
};

struct aclTensorList {
  static constexpr Statuses kStatuses = kAclnn;
  static constexpr const char* kWhat = "a list from aclCreateTensorList that is not destroyed";

  /// A tensor that is listed twice is owned once.
  std::set<const aclTensor*> owned;
};

namespace {

// No shape or attribute comes near it, so a longer list is a corrupt size and is not read.
constexpr uint64_t kMaxListLength = 1 << 16;

template <class T>
std::vector<T> copy_list(const char* name, const T* values, uint64_t length) {
  if (length == 0) return {};
  if (length > kMaxListLength) {
    refuse(kAclnn.invalid, name, " has ", length, " entries, but must have at most ",
           kMaxListLength);
  }
  non_null(kAclnn, name, values);
  return {values, values + length};
}

// Hands what `make` returns over to the caller, or null if it refuses.
template <class Make>
auto* create(const char* function, const Make& make) {
  using T = decltype(make());
  T* object = nullptr;
  guarded(function, [&] { object = Handles<T>::add(std::make_unique<T>(make())); });
  return object;
}

}  // namespace

namespace poolkit::acl {

const std::vector<int64_t>& values_of(const char* name, const aclIntArray* array) {
  return Handles<aclIntArray>::get(name, array).values;
}

Dims dims_of(const char* name, const aclIntArray* array) {
  return Dims(values_of(name, array), name);
}

Dims per_axis(int axes, const char* name, const aclIntArray* array) {
  const Dims given = dims_of(name, array);
  if (given.size() == 1) return Dims(std::vector(axes, given[0]));
  if (given.size() == axes) return given;
  refuse(kAclnn.invalid, name, " is ", given, ", but must have 1 or ", axes, " entries");
}

}  // namespace poolkit::acl

aclTensor* aclCreateTensor(const int64_t* dims, uint64_t rank, aclDataType dataType,
                           const int64_t* strides, int64_t offset, aclFormat format,
                           const int64_t* storageDims, uint64_t storageRank, void* data) {
  return create(__func__, [&] {
    return aclTensor{.dims = copy_list("dims", dims, rank),
                     .type = dataType,
                     .strides = copy_list("strides", strides, strides != nullptr ? rank : 0),
                     .offset = offset,
                     .format = format,
                     .storage_dims = copy_list("storageDims", storageDims, storageRank),
                     .storage = data};
  });
}

aclIntArray* aclCreateIntArray(const int64_t* values, uint64_t size) {
  return create(__func__, [&] { return aclIntArray{copy_list("values", values, size)}; });
}

aclFloatArray* aclCreateFloatArray(const float* values, uint64_t size) {
  return create(__func__, [&] {
    if (size > 0) non_null(kAclnn, "values", values);
    return aclFloatArray{};
  });
}

aclScalar* aclCreateScalar(void* value, aclDataType /*dataType*/) {
  return create(__func__, [&] {
    non_null(kAclnn, "value", value);
    return aclScalar{};
  });
}

aclTensorList* aclCreateTensorList(const aclTensor* const* tensors, uint64_t size) {
  return create(__func__, [&] {
    const std::vector<const aclTensor*> given = copy_list("tensors", tensors, size);
    for (const aclTensor* tensor : given) Handles<aclTensor>::get("a listed tensor", tensor);
    return aclTensorList{{given.begin(), given.end()}};
  });
}

aclnnStatus aclDestroyTensor(const aclTensor* tensor) {
  return guarded(__func__, [&] { Handles<aclTensor>::destroy("tensor", tensor); });
}

aclnnStatus aclDestroyIntArray(const aclIntArray* array) {
  return guarded(__func__, [&] { Handles<aclIntArray>::destroy("array", array); });
}

aclnnStatus aclDestroyFloatArray(const aclFloatArray* array) {
  return guarded(__func__, [&] { Handles<aclFloatArray>::destroy("array", array); });
}

aclnnStatus aclDestroyScalar(const aclScalar* scalar) {
  return guarded(__func__, [&] { Handles<aclScalar>::destroy("scalar", scalar); });
}

aclnnStatus aclDestroyTensorList(const aclTensorList* list) {
  return guarded(__func__, [&] {
    if (list == nullptr) return;
    const auto taken = Handles<aclTensorList>::take("list", list);
    // A tensor that the caller has destroyed is reported, after the others are released.
    const auto destroyed = std::erase_if(taken->owned, std::not_fn(Handles<aclTensor>::is_live));
    for (const aclTensor* tensor : taken->owned) Handles<aclTensor>::destroy("a tensor", tensor);
    if (destroyed == 0) return;
    refuse(kAclnn.invalid, "list has lost ", destroyed,
           " of its tensors, but must destroy them itself");
  });
}
