// Which bytes a strided tensor occupies.
#pragma once

#include <cstdint>

#include "poolkit/tensor.h"

namespace poolkit {

/// The bytes [begin, end) around element [0, ..., 0]; both are 0 for an empty tensor. Saturates.
struct Footprint {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
};

Footprint footprint_of(const TensorDesc& desc);

inline int64_t distance_between(const void* from, const void* to) {
  return static_cast<int64_t>(reinterpret_cast<uintptr_t>(to) - reinterpret_cast<uintptr_t>(from));
}

/// Whether the footprints of two tensors are wholly apart.
inline bool are_apart(const void* a, Footprint a_bytes, const void* b, Footprint b_bytes) {
  const int64_t distance = distance_between(a, b);
  return a_bytes.size() == 0 || b_bytes.size() == 0 || distance >= a_bytes.end - b_bytes.begin ||
         distance <= a_bytes.begin - b_bytes.end;
}

/// False only if no two elements have the same address.
bool may_overlap_itself(const TensorDesc& desc);

/// False only if the two share no byte. It tells apart interleaved slices of one buffer, such as
/// the channel ranges of a concatenation.
bool may_overlap(const void* a, const TensorDesc& a_desc, const void* b, const TensorDesc& b_desc);

}  // namespace poolkit
