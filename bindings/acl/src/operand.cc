#include "operand.h"

#include <algorithm>

#include "arguments.h"
#include "handles.h"

namespace poolkit::acl {
namespace {

// More elements than any storage has, yet few enough that their bytes fit 64 bits.
constexpr int64_t kUnbounded = int64_t{1} << 59;

DType dtype_of(const char* name, aclDataType type) {
  switch (type) {
    case ACL_FLOAT: return DType::kFloat32;
    case ACL_FLOAT16: return DType::kFloat16;
    case ACL_BF16: return DType::kBFloat16;
    case ACL_DOUBLE: return DType::kFloat64;
    case ACL_INT8: return DType::kInt8;
    case ACL_UINT8: return DType::kUInt8;
    case ACL_UINT16: return DType::kUInt16;
    case ACL_INT32: return DType::kInt32;
    case ACL_INT64: return DType::kInt64;
    default: refuse(kAclnn.invalid, name, " has aclDataType ", type, ", which no operator takes");
  }
}

void check_format(const char* name, aclFormat format) {
  if (format == ACL_FORMAT_ND || format == ACL_FORMAT_NCL || format == ACL_FORMAT_NCHW ||
      format == ACL_FORMAT_NCDHW) {
    return;
  }
  refuse(kAclnn.invalid, name, " has aclFormat ", format,
         ", but must be ND, NCL, NCHW or NCDHW; describe channels-last memory with strides");
}

int64_t clamped_product(int64_t a, int64_t b) {
  return static_cast<int64_t>(std::clamp<__int128_t>(__int128_t{a} * b, -kUnbounded, kUnbounded));
}

int64_t storage_size(const char* name, const aclTensor& tensor) {
  int64_t size = tensor.storage_dims.empty() ? kUnbounded : 1;
  for (const int64_t extent : tensor.storage_dims) {
    if (extent < 0) {
      refuse(kAclnn.invalid, name, " has a storage extent of ", extent,
             ", but must have none below 0");
    }
    size = clamped_product(size, extent);
  }
  return size;
}

bool has_elements(const TensorDesc& desc) {
  return std::all_of(desc.shape.begin(), desc.shape.end(),
                     [](int64_t extent) { return extent > 0; });
}

void check_within_storage(const char* name, const TensorDesc& desc, int64_t offset, int64_t size) {
  if (!has_elements(desc)) return;
  int64_t first = std::clamp(offset, -kUnbounded, kUnbounded);
  int64_t last = first;
  for (int axis = 0; axis < desc.rank(); ++axis) {
    const int64_t reach = clamped_product(desc.shape[axis] - 1, desc.strides[axis]);
    (reach < 0 ? first : last) += reach;
  }
  if (first >= 0 && last < size) return;
  refuse(kAclnn.invalid, name, " has shape ", desc.shape, ", strides ", desc.strides,
         " and offset ", offset, ", which reach element ", first < 0 ? first : last,
         ", but must stay within its storage of ", size, " elements");
}

}  // namespace

Operand::Operand(const char* name, const aclTensor* tensor) : name_(name) {
  const aclTensor& given = Handles<aclTensor>::get(name, tensor);
  const DType dtype = dtype_of(name, given.type);
  check_format(name, given.format);
  const Dims shape(given.dims, std::string("the shape of ") + name);
  desc_ = given.strides.empty() ? TensorDesc::planar(dtype, shape)
                                : TensorDesc{dtype, shape, Dims(given.strides)};
  check_within_storage(name, desc_, given.offset, storage_size(name, given));
  offset_ = given.offset;
  storage_ = given.storage;
}

Operand Operand::unread_self(const aclTensor* self, const Operand& grad_input) {
  Operand x("self", self);
  if (grad_input.desc_.dtype != x.desc_.dtype || grad_input.desc_.shape != x.desc_.shape) {
    refuse(kAclnn.invalid, "gradInput is ", grad_input.desc_,
           ", but must have the type and shape of self, ", x.desc_);
  }
  x.is_unread_ = true;
  return x;
}

void* Operand::data() const {
  if (!has_elements(desc_)) return nullptr;
  if (storage_ == nullptr) {
    refuse(kAclnn.null, "the data of ", name_, " is null, but must be given to aclCreateTensor, ",
           "aclSetInputTensorAddr or aclSetOutputTensorAddr before a launch");
  }
  return static_cast<std::byte*>(storage_) + offset_ * size_of(desc_.dtype);
}

void Operand::move_to(aclTensor* tensor, void* storage) {
  const Operand given("tensor", tensor);
  if (given.desc_ != desc_ || given.offset_ != offset_) {
    refuse(kAclnn.invalid, "tensor is ", given.desc_, " at offset ", given.offset_,
           ", but must be ", name_, " as it was planned: ", desc_, " at offset ", offset_);
  }
  if (has_elements(desc_)) non_null(kAclnn, "address", storage);
  storage_ = tensor->storage = storage;
}

}  // namespace poolkit::acl
