#include "attributes.h"

#include <array>

namespace poolkit::onnx {
namespace {

using Value = Attributes::Value;

// Looking up an attribute that is absent gives an error in some releases and null in others.
std::optional<Value> read(const Ort::Status& lookup, const OrtOpAttr* handle) {
  if (!lookup.IsOK() || handle == nullptr) return std::nullopt;
  const Ort::ConstOpAttr attribute{handle};
  if (int64_t value = 0; attribute.GetValue(value).IsOK()) return value;
  if (float value = 0; attribute.GetValue(value).IsOK()) return value;
  if (std::string value; attribute.GetValue(value).IsOK()) return value;
  if (Ints value; attribute.GetValueArray(value).IsOK()) return value;
  return std::monostate{};
}

// A kernel's view can only be asked for a name as a given type.
std::optional<Value> read(Ort::ConstKernelInfo info, const char* name) {
  const OrtApi& api = Ort::GetApi();
  const auto found = [](OrtStatus* status) { return Ort::Status(status).IsOK(); };
  if (int64_t value = 0; found(api.KernelInfoGetAttribute_int64(info, name, &value))) return value;
  if (float value = 0; found(api.KernelInfoGetAttribute_float(info, name, &value))) return value;
  size_t size = 0;
  if (found(api.KernelInfoGetAttribute_string(info, name, nullptr, &size))) {
    return info.GetAttribute<std::string>(name);
  }
  // Asked for a list, any attribute answers, with no entries if it has another type.
  if (found(api.KernelInfoGetAttributeArray_float(info, name, nullptr, &size)) && size > 0) {
    return std::monostate{};
  }
  if (found(api.KernelInfoGetAttributeArray_int64(info, name, nullptr, &size))) {
    return size > 0 ? info.GetAttributes<int64_t>(name) : Ints{};
  }
  return std::nullopt;
}

}  // namespace

Attributes::Attributes(std::string op, const OrtShapeInferContext* context)
    : op_(std::move(op)), find_([context](const char* name) {
        const OrtOpAttr* handle = nullptr;
        const Ort::Status lookup(
            Ort::GetApi().ShapeInferContext_GetAttribute(context, name, &handle));
        return read(lookup, handle);
      }) {}

Attributes::Attributes(Ort::ConstNode node)
    : op_(node.GetOperatorType()), find_([node](const char* name) {
        const OrtOpAttr* handle = nullptr;
        const Ort::Status lookup(Ort::GetApi().Node_GetAttributeByName(node, name, &handle));
        return read(lookup, handle);
      }) {}

Attributes::Attributes(Ort::ConstKernelInfo info)
    : op_(info.GetOperatorType()), find_([info](const char* name) { return read(info, name); }) {}

Ints Attributes::list(const char* name, size_t length, std::optional<int64_t> fill) const {
  Ints entries = fill ? get<Ints>(name, {}) : get<Ints>(name);
  if (fill && entries.empty()) entries.assign(length, *fill);
  if (entries.size() != length) {
    refuse(name, "has " + std::to_string(entries.size()) + " entries, but must have " +
                     std::to_string(length));
  }
  return entries;
}

void Attributes::refuse(const char* name, const std::string& fault) const {
  onnx::refuse(op_ + ": attribute " + name + " " + fault);
}

void Attributes::check_type(const char* name, const Value& value, const Value& expected) const {
  static constexpr std::array<const char*, std::variant_size_v<Value>> kTypes{
      "an int", "a float", "a string", "a list of ints", "of another type"};
  if (value.index() == expected.index()) return;
  refuse(name,
         std::string("is ") + kTypes[value.index()] + ", but must be " + kTypes[expected.index()]);
}

}  // namespace poolkit::onnx
