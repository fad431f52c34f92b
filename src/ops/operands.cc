#include "ops/operands.h"

#include <algorithm>
#include <ostream>
#include <utility>

#include "ops/index_check.h"

namespace poolkit::ops {

void Operands::add(std::string_view name, const TensorDesc& desc, bool is_result) {
  if (!list_.empty() && desc.device != device()) {
    fail(ErrorCode::kInvalidType, check_.operator_name(), ": ", name, " is on ", desc.device,
         ", but must be on ", device(), " as ", list_.front().name, " is");
  }
  list_.push_back({{name, desc, is_result}, next_place_++, footprint_of(desc)});
}

void Operands::add_input(std::string_view name, const TensorDesc& desc) { add(name, desc, false); }

void Operands::add_indices(std::string_view name, const TensorDesc& desc, Range legal) {
  add_input(name, desc);
  list_.back().legal_indices = legal;
}

void Operands::add_result(std::string_view name, const TensorDesc& desc) {
  if (may_overlap_itself(desc)) {
    check_.refuse(name, " has shape ", desc.shape, " and strides ", desc.strides,
                  ", but its elements must not overlap");
  }
  add(name, desc, true);
}

std::optional<TensorDesc> Operands::second_result() const {
  return list_[list_.size() - 2].is_result ? std::optional(list_.back().desc) : std::nullopt;
}

bool Operands::results_are_empty() const {
  return std::none_of(list_.begin(), list_.end(), [](const Entry& operand) {
    return operand.is_result && operand.has_elements();
  });
}

void Operands::check_addresses(Addresses addresses, std::span<const std::byte> workspace) const {
  const Entry scratch{
      {"workspace", {DType::kUInt8, {std::ssize(workspace)}, {1}}}, 0, {0, std::ssize(workspace)}};
  for (size_t i = 0; i < list_.size(); ++i) {
    const Entry& operand = list_[i];
    if (!operand.has_elements()) continue;
    check_.value(addresses[i] != nullptr, operand.name, "null", "point to ", operand.desc);
    if (operand.may_overlap(addresses[i], scratch, workspace.data())) {
      check_.refuse("workspace overlaps ", operand.name, ", but must be separate memory");
    }
    for (size_t j = 0; j < i; ++j) {
      const Entry& other = list_[j];
      if ((operand.is_result || other.is_result) &&
          operand.may_overlap(addresses[i], other, addresses[j])) {
        check_.refuse(operand.name, " overlaps ", other.name, ", but must be separate memory");
      }
    }
  }
}

void Operands::check_indices(Addresses addresses, const Executor& executor) const {
  for (size_t i = 0; i < list_.size(); ++i) {
    if (const auto& legal = list_[i].legal_indices) {
      ops::check_indices(check_, name(i), {addresses[i], list_[i].desc}, *legal, executor);
    }
  }
}

bool Operands::are_aligned(Addresses addresses) const {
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
    stream << std::exchange(separator, "; ") << operand.name << ' ' << operand.desc;
  }
  return stream;
}

}  // namespace poolkit::ops
