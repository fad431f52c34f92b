// The tensors of one call, and the checks that concern them together: one device, no null address,
// and no result on top of anything else.
#pragma once

#include <cstddef>
#include <iosfwd>
#include <span>
#include <string_view>
#include <vector>

#include "core/footprint.h"
#include "ops/checker.h"
#include "poolkit/tensor.h"

namespace poolkit::ops {

/// Listed in the order in which a run passes their addresses.
class Operands {
 public:
  explicit Operands(const Checker& check) : check_(check) { list_.reserve(4); }

  /// Names must outlive the plan. An absent operand keeps its place, and its address is ignored.
  void add_input(std::string_view name, const TensorDesc& desc);
  void add_result(std::string_view name, const TensorDesc& desc);
  void add_absent() { list_.emplace_back(); }

  const Checker& checker() const { return check_; }
  Device device() const { return list_.front().desc.device; }
  std::string_view name(size_t position) const { return list_[position].name; }
  const TensorDesc& desc(size_t position) const { return list_[position].desc; }

  /// The n-th result, or null.
  const TensorDesc* result(int n) const;
  bool results_are_empty() const;

  void check_addresses(std::span<const void* const> addresses,
                       std::span<const std::byte> workspace) const;
  /// Whether each address is a multiple of its element size.
  bool are_aligned(std::span<const void* const> addresses) const;

  friend std::ostream& operator<<(std::ostream& stream, const Operands& operands);

 private:
  struct Operand {
    std::string_view name;
    TensorDesc desc;
    bool is_result = false;
    Footprint bytes;

    bool has_elements() const { return bytes.size() > 0; }
    bool may_overlap(const void* address, const Operand& other, const void* other_address) const {
      return !are_apart(address, bytes, other_address, other.bytes) &&
             poolkit::may_overlap(address, desc, other_address, other.desc);
    }
  };

  void add(std::string_view name, const TensorDesc& desc, bool is_result);

  Checker check_;
  std::vector<Operand> list_;
};

}  // namespace poolkit::ops
