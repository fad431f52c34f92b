// Carves a workspace into arrays. Without memory it only measures, so one routine does both jobs
// and the two cannot disagree.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "core/arithmetic.h"

namespace poolkit {

/// Arrays of one size, one for each slot of an executor.
template <class T>
struct PerSlot {
  std::byte* first = nullptr;
  int64_t stride = 0;

  T* operator[](int slot) const { return reinterpret_cast<T*>(first + slot * stride); }
};

class Arena {
 public:
  /// Two cache lines: neighbouring slots never share one, even through the adjacent-line prefetch.
  static constexpr int64_t kAlignment = 128;

  Arena() = default;
  explicit Arena(std::span<std::byte> memory)
      : base_(memory.data() + -reinterpret_cast<uintptr_t>(memory.data()) % kAlignment) {}

  bool is_measuring() const { return base_ == nullptr; }

  /// Uninitialised and aligned; null while measuring.
  template <class T>
  T* take(int64_t count) {
    T* const array = base_ != nullptr ? reinterpret_cast<T*>(base_ + used_) : nullptr;
    used_ = saturating_add(used_, round_up(saturating_mul(count, sizeof(T)), kAlignment));
    return array;
  }

  template <class T>
  PerSlot<T> take_per_slot(int slots, int64_t count) {
    // Empirical: a thread that streams through an array prefetches far beyond its end, and would
    // take lines from the next one's cache. Nothing writes the gap.
    constexpr int64_t kStreamBytes = 2 << 10, kGapBytes = 16 << 10;
    const int64_t bytes = round_up(saturating_mul(count, sizeof(T)), kAlignment);
    const int64_t stride = slots > 1 && bytes >= kStreamBytes ? bytes + kGapBytes : bytes;
    return {take<std::byte>(saturating_mul(slots, stride)), stride};
  }

  /// The bytes that hold everything taken so far, wherever they start.
  size_t size() const { return used_ == 0 ? 0 : static_cast<size_t>(used_ + kAlignment); }

 private:
  std::byte* base_ = nullptr;
  int64_t used_ = 0;
};

}  // namespace poolkit
