// The tensors of one call, and the checks that concern them together: one device, no null address,
// and no result on top of anything else.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <iosfwd>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "core/footprint.h"
#include "geometry/range.h"
#include "ops/checker.h"
#include "poolkit/plan.h"

namespace poolkit::ops {

/// In the order of the operands. Any past the last operand are ignored.
using Addresses = std::span<const void* const>;

/// Listed in the order in which the problem's Data holds their addresses.
class Operands {
 public:
  struct Entry : Plan::Operand {
    /// Which of the addresses in Data is its own.
    size_t place;
    Footprint bytes;
    /// If it is an input of indices, the values that they may have.
    std::optional<Range> legal_indices;

    bool has_elements() const { return bytes.size() > 0; }
    bool may_overlap(const void* address, const Entry& other, const void* other_address) const {
      return !are_apart(address, bytes, other_address, other.bytes) &&
             poolkit::may_overlap(address, desc, other_address, other.desc);
    }
  };

  explicit Operands(const Checker& check) : check_(check) { list_.reserve(4); }

  /// Names must outlive the plan.
  void add_input(std::string_view name, const TensorDesc& desc);
  void add_indices(std::string_view name, const TensorDesc& desc, Range legal);
  void add_result(std::string_view name, const TensorDesc& desc);
  /// Leaves some of the addresses in Data null.
  void skip(size_t count = 1) { next_place_ += count; }

  const std::vector<Entry>& list() const { return list_; }
  const Checker& checker() const { return check_; }
  Device device() const { return list_.front().desc.device; }
  std::string_view name(size_t position) const { return list_[position].name; }

  std::optional<TensorDesc> second_result() const;
  bool results_are_empty() const;

  void check_addresses(Addresses addresses, std::span<const std::byte> workspace) const;
  /// Reads the tensors, which must be on the host.
  void check_indices(Addresses addresses, const Executor& executor) const;
  /// Whether each address is a multiple of its element size.
  bool are_aligned(Addresses addresses) const;

  template <class Data>
  Data data_at(Addresses addresses) const {
    std::array<const void*, sizeof(Data) / sizeof(void*)> places{};
    for (size_t i = 0; i < list_.size(); ++i) places.at(list_[i].place) = addresses[i];
    return std::bit_cast<Data>(places);
  }

  friend std::ostream& operator<<(std::ostream& stream, const Operands& operands);

 private:
  void add(std::string_view name, const TensorDesc& desc, bool is_result);

  Checker check_;
  std::vector<Entry> list_;
  size_t next_place_ = 0;
};

}  // namespace poolkit::ops
