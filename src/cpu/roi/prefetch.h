// Fetches one box's part of a pooled tensor while other work goes on. Those parts are short and
// scattered, so a hardware prefetcher misses them, and moving one has nothing to do but wait.
#pragma once

#include <algorithm>
#include <cstdint>

#include "cpu/roi/channel_block.h"
#include "cpu/simd/hints.h"

POOLKIT_SIMD_BEGIN

class BinPrefetch {
 public:
  BinPrefetch(const void* tensor, const BlockOfTensor& box, int64_t bins)
      : tensor_(tensor), bins_left_(bins) {
    const int64_t size = size_of(box.dtype);
    bytes_ = size * box.block.count;
    // A planar part is one stretch of memory, which the bins share out.
    step_ = box.strides.c == 1 ? size * box.strides.w : bytes_;
    next_ = box.cells(0, {}).offset * size;
  }

  /// Fetches one bin's worth. A kernel that knows a bound on its bytes at compile time passes it.
  HWY_INLINE void next_bin(int64_t bytes) {
    for (int64_t byte = 0; byte < bytes; byte += kLineBytes) prefetch(tensor_, next_ + byte);
    next_ += step_;
  }

  /// Stops at the end of the box.
  HWY_INLINE void next_bins(int64_t count) {
    count = std::min(count, bins_left_);
    bins_left_ -= count;
    for (int64_t bin = 0; bin < count; ++bin) next_bin(bytes_);
  }

 private:
  const void* tensor_;
  int64_t bins_left_;
  int64_t next_;
  int64_t step_;
  int64_t bytes_;
};

POOLKIT_SIMD_END
