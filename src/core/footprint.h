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

/// False only if no two elements have the same address.
bool may_overlap_itself(const TensorDesc& desc);

/// False only if the two share no byte. It tells apart interleaved slices of one buffer, such as
/// the channel ranges of a concatenation.
bool may_overlap(const void* a, const TensorDesc& a_desc, const void* b, const TensorDesc& b_desc);

}  // namespace poolkit
