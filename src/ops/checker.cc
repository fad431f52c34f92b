#include "ops/checker.h"

#include <algorithm>
#include <string>

#include "core/arithmetic.h"
#include "core/footprint.h"

namespace poolkit::ops {

void Checker::dtype_among(std::string_view name, const TensorDesc& desc,
                          std::initializer_list<DType> allowed) const {
  if (std::find(allowed.begin(), allowed.end(), desc.dtype) != allowed.end()) return;
  std::string list;
  for (const DType& choice : allowed) {
    if (!list.empty()) list += &choice + 1 == allowed.end() ? " or " : ", ";
    list += name_of(choice);
  }
  dtype(false, name, desc, "be ", list);
}

void Checker::floating(std::string_view name, const TensorDesc& desc) const {
  dtype_among(name, desc, {DType::kFloat32, DType::kFloat16, DType::kBFloat16, DType::kFloat64});
}

void Checker::ordered(std::string_view name, const TensorDesc& desc) const {
  using enum DType;
  dtype_among(name, desc, {kFloat32, kFloat16, kBFloat16, kFloat64, kUInt8, kInt8, kInt32, kInt64});
}

void Checker::has_shape(std::string_view name, const TensorDesc& desc, const Dims& expected) const {
  shape(desc.shape == expected, name, desc, "have shape ", expected);
}

void Checker::addressable(std::string_view name, const TensorDesc& desc) const {
  if (desc.strides.size() != desc.rank()) {
    refuse(name, " has strides ", desc.strides, ", but must have one for each axis of ",
           desc.shape);
  }
  // An empty tensor is held to the same bounds, since its other extents are still multiplied.
  int64_t count = 1;
  for (const int64_t extent : desc.shape) {
    shape(extent >= 0, name, desc, "have no negative extent");
    count = saturating_mul(count, std::max<int64_t>(extent, 1));
  }
  shape(count < kTooLarge / 8, name, desc, "have fewer than 2^57 elements");
  if (footprint_of(desc).size() >= kTooLarge) {
    refuse(name, " has strides ", desc.strides, ", but must span fewer than 2^60 bytes");
  }
}

TensorDesc Checker::result(std::string_view name, const std::optional<TensorDesc>& given,
                           const TensorDesc& expected) const {
  const TensorDesc& desc = given ? *given : expected;
  addressable(name, desc);
  dtype_among(name, desc, {expected.dtype});
  has_shape(name, desc, expected.shape);
  return desc;
}

TensorDesc Checker::index_result(std::string_view name, const std::optional<TensorDesc>& given,
                                 TensorDesc expected, int64_t count) const {
  if (given && count <= INT32_MAX) dtype_among(name, *given, {DType::kInt64, DType::kInt32});
  expected.dtype = given && count <= INT32_MAX ? given->dtype : DType::kInt64;
  return result(name, given, expected);
}

}  // namespace poolkit::ops
