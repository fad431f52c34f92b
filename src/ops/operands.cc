#include "ops/operands.h"

#include <algorithm>
#include <ostream>
#include <utility>

namespace poolkit::ops {

void Operands::add(std::string_view name, const TensorDesc& desc, bool is_result) {
  if (!list_.empty() && desc.device != device()) {
    fail(ErrorCode::kInvalidType, check_.operator_name(), ": ", name, " is on ", desc.device,
         ", but must be on ", device(), " as ", list_.front().name, " is");
  }
  list_.push_back({name, desc, is_result, footprint_of(desc)});
}

void Operands::add_input(std::string_view name, const TensorDesc& desc) { add(name, desc, false); }

void Operands::add_result(std::string_view name, const TensorDesc& desc) {
  if (may_overlap_itself(desc)) {
    check_.refuse(name, " has shape ", desc.shape, " and strides ", desc.strides,
                  ", but its elements must not overlap");
  }
  add(name, desc, true);
}

const TensorDesc* Operands::result(int n) const {
  for (const Operand& operand : list_) {
    if (operand.is_result && n-- == 0) return &operand.desc;
  }
  return nullptr;
}

bool Operands::results_are_empty() const {
  return std::none_of(list_.begin(), list_.end(), [](const Operand& operand) {
    return operand.is_result && operand.has_elements();
  });
}

void Operands::check_addresses(std::span<const void* const> addresses,
                               std::span<const std::byte> workspace) const {
  const Operand scratch{.desc = {DType::kUInt8, {std::ssize(workspace)}, {1}},
                        .bytes = {0, std::ssize(workspace)}};
  for (size_t i = 0; i < list_.size(); ++i) {
    const Operand& operand = list_[i];
    if (!operand.has_elements()) continue;
    check_.value(addresses[i] != nullptr, operand.name, "null", "point to ", operand.desc);
    if (operand.may_overlap(addresses[i], scratch, workspace.data())) {
      check_.refuse("workspace overlaps ", operand.name, ", but must be separate memory");
    }
    for (size_t j = 0; j < i; ++j) {
      const Operand& other = list_[j];
      if ((operand.is_result || other.is_result) &&
          operand.may_overlap(addresses[i], other, addresses[j])) {
        check_.refuse(operand.name, " overlaps ", other.name, ", but must be separate memory");
      }
    }
  }
}

bool Operands::are_aligned(std::span<const void* const> addresses) const {
  for (size_t i = 0; i < list_.size(); ++i) {
    const auto low_bits = static_cast<uintptr_t>(size_of(list_[i].desc.dtype) - 1);
    if (list_[i].has_elements() && (reinterpret_cast<uintptr_t>(addresses[i]) & low_bits) != 0) {
      return false;
    }
  }
  return true;
}

std::ostream& operator<<(std::ostream& stream, const Operands& operands) {
  const char* separator = "";
  for (const auto& operand : operands.list_) {
    if (operand.name.empty()) continue;
    stream << std::exchange(separator, "; ") << operand.name << ' ' << operand.desc;
  }
  return stream;
}

}  // namespace poolkit::ops
