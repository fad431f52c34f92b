// A half-open run of cells, taps or samples.
#pragma once

#include <cstdint>

#include "core/portable.h"

namespace poolkit {

struct Range {
  int64_t begin = 0;
  int64_t end = 0;

  POOLKIT_HD bool empty() const { return end <= begin; }
  POOLKIT_HD int64_t size() const { return empty() ? 0 : end - begin; }
  POOLKIT_HD bool contains(int64_t i) const { return i >= begin && i < end; }
  POOLKIT_HD bool operator==(Range other) const { return begin == other.begin && end == other.end; }
};

POOLKIT_HD inline Range intersection(Range a, Range b) {
  return {a.begin > b.begin ? a.begin : b.begin, a.end < b.end ? a.end : b.end};
}

/// Piece number `i`, when [0, total) is cut into pieces of `size`.
POOLKIT_HD inline Range piece(int64_t i, int64_t size, int64_t total) {
  return intersection({i * size, (i + 1) * size}, {0, total});
}

/// Part `index`, when [0, total) is cut into `parts` of nearly equal size.
POOLKIT_HD inline Range nth_share(int64_t index, int64_t parts, int64_t total) {
  return {index * total / parts, (index + 1) * total / parts};
}

}  // namespace poolkit
