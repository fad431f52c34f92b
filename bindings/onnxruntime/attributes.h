// A node's attributes. The runtime shows them in three ways (while it infers shapes, while it
// assigns nodes and while it makes kernels), and this is one reader for all three.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "api.h"

namespace poolkit::onnx {

using Ints = std::vector<int64_t>;

class Attributes {
 public:
  /// std::monostate stands for a type that no operator here takes.
  using Value = std::variant<int64_t, float, std::string, Ints, std::monostate>;

  Attributes(std::string op, const OrtShapeInferContext* context);
  explicit Attributes(Ort::ConstNode node);
  explicit Attributes(Ort::ConstKernelInfo info);

  /// Throws if the attribute is absent or has another type.
  template <class T>
  T get(const char* name) const {
    if (!find_(name)) refuse(name, "is missing");
    return get(name, T{});
  }

  /// Throws if the attribute has another type.
  template <class T>
  T get(const char* name, T absent) const {
    const Value expected(std::move(absent));
    const Value value = find_(name).value_or(expected);
    check_type(name, value, expected);
    return std::get<T>(value);
  }

  /// An int that is zero or not.
  bool flag(const char* name, bool absent) const { return get<int64_t>(name, absent) != 0; }

  /// Throws unless it has `length` ints. If it may be absent or empty, `fill` stands for each.
  Ints list(const char* name, size_t length, std::optional<int64_t> fill = {}) const;

  /// Throws "<operator>: attribute <name> <fault>".
  [[noreturn]] void refuse(const char* name, const std::string& fault) const;

 private:
  void check_type(const char* name, const Value& value, const Value& expected) const;

  std::string op_;
  std::function<std::optional<Value>(const char* name)> find_;
};

}  // namespace poolkit::onnx
