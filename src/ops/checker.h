// The wording of refusals, and the checks that any operator needs. Every message reads
// "<operator>: <argument> is <value>, but must <rule>".
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string_view>

#include "core/fail.h"
#include "poolkit/tensor.h"

namespace poolkit::ops {

class Checker {
 public:
  explicit Checker(const char* operator_name) : operator_name_(operator_name) {}

  const char* operator_name() const { return operator_name_; }

  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    fail(ErrorCode::kInvalidValue, operator_name_, ": ", parts...);
  }

  template <class Value, class... Rule>
  void value(bool holds, std::string_view name, const Value& value, const Rule&... rule) const {
    if (!holds) refuse(name, " is ", value, ", but must ", rule...);
  }

  template <class... Rule>
  void shape(bool holds, std::string_view name, const TensorDesc& desc, const Rule&... rule) const {
    if (!holds) refuse(name, " has shape ", desc.shape, ", but must ", rule...);
  }

  template <class... Rule>
  void dtype(bool holds, std::string_view name, const TensorDesc& desc, const Rule&... rule) const {
    if (holds) return;
    fail(ErrorCode::kInvalidType, operator_name_, ": ", name, " has type ", desc.dtype,
         ", but must ", rule...);
  }

  void in_range(std::string_view name, int64_t number, int64_t least, int64_t most) const {
    value(number >= least && number <= most, name, number, "be from ", least, " to ", most);
  }

  void dtype_among(std::string_view name, const TensorDesc& desc,
                   std::initializer_list<DType> allowed) const;
  void floating(std::string_view name, const TensorDesc& desc) const;
  /// The types that have maxima.
  void ordered(std::string_view name, const TensorDesc& desc) const;
  void has_shape(std::string_view name, const TensorDesc& desc, const Dims& expected) const;

  /// That the description is consistent and all its offsets fit 64 bits. Nothing else may look at a
  /// caller's tensor before this has.
  void addressable(std::string_view name, const TensorDesc& desc) const;

  /// The caller's tensor, which must have the type and shape of `expected`, or else `expected`.
  TensorDesc result(std::string_view name, const std::optional<TensorDesc>& given,
                    const TensorDesc& expected) const;

  /// The same for indices from 0 to count - 1: `expected`'s shape, and int64 or int32 if they fit.
  TensorDesc index_result(std::string_view name, const std::optional<TensorDesc>& given,
                          TensorDesc expected, int64_t count) const;

 private:
  const char* operator_name_;
};

}  // namespace poolkit::ops
