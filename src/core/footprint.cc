#include "core/footprint.h"

#include <algorithm>
#include <cstdlib>

#include "core/arithmetic.h"

namespace poolkit {
namespace {

int64_t step_in_bytes(const TensorDesc& desc, int axis) {
  return saturating_mul(std::abs(std::max(desc.strides[axis], -kTooLarge)), size_of(desc.dtype));
}

int64_t reach_in_bytes(const TensorDesc& desc, int axis) {
  return saturating_mul(step_in_bytes(desc, axis), desc.shape[axis] - 1);
}

// The footprint without the axes that step by whole periods. A period of 0 leaves none out.
Footprint footprint_within(const TensorDesc& desc, int64_t period) {
  int64_t below = 0;
  int64_t above = size_of(desc.dtype);
  for (int axis = 0; axis < desc.rank(); ++axis) {
    if (desc.shape[axis] == 0) return {};
    if (period != 0 && step_in_bytes(desc, axis) % period == 0) continue;
    int64_t& side = desc.strides[axis] < 0 ? below : above;
    side = saturating_add(side, reach_in_bytes(desc, axis));
  }
  return {-below, above};
}

}  // namespace

Footprint footprint_of(const TensorDesc& desc) { return footprint_within(desc, 0); }

bool may_overlap_itself(const TensorDesc& desc) {
  if (std::find(desc.shape.begin(), desc.shape.end(), 0) != desc.shape.end()) return false;
  // Each axis must step over everything that the finer axes reach.
  for (int axis = 0; axis < desc.rank(); ++axis) {
    if (desc.shape[axis] == 1) continue;
    const int64_t step = step_in_bytes(desc, axis);
    int64_t finer = size_of(desc.dtype);
    for (int other = 0; other < desc.rank(); ++other) {
      if (other != axis && step_in_bytes(desc, other) <= step) finer += reach_in_bytes(desc, other);
    }
    if (step < finer) return true;
  }
  return false;
}

bool may_overlap(const void* a, const TensorDesc& a_desc, const void* b, const TensorDesc& b_desc) {
  if (are_apart(a, footprint_of(a_desc), b, footprint_of(b_desc))) return false;
  const int64_t distance = distance_between(a, b);
  // Slices of one buffer repeat with one of its strides, and each keeps to its part of the period.
  for (int axis = 0; axis < a_desc.rank(); ++axis) {
    const int64_t period = step_in_bytes(a_desc, axis);
    if (period == 0) continue;
    const Footprint a_part = footprint_within(a_desc, period);
    const Footprint b_part = footprint_within(b_desc, period);
    const int64_t gap = ((distance + b_part.begin - a_part.begin) % period + period) % period;
    if (gap >= a_part.size() && gap + b_part.size() <= period) return false;
  }
  return true;
}

}  // namespace poolkit
