// The running maximum of each lane and, with kMarked, a mark that says where it was met.
#pragma once

#include "cuda/device/pack.h"
#include "geometry/maximum.h"

namespace poolkit::cuda {

template <class V, bool kMarked>
struct Maxima {
  using Real = typename V::Real;
  using Offset = typename V::Offset;

  /// kLowest replaces nothing, so each mark must start as that of its first real cell, or as -1.
  POOLKIT_DEVICE explicit Maxima(Offset first_mark)
      : values(V::Reals::all(kLowest<Real>)), marks(V::Offsets::all(first_mark)) {}

  /// Values must come in scan order.
  POOLKIT_DEVICE void offer(int lane, Real value, Offset mark) {
    if constexpr (!kMarked) {
      values[lane] = larger(values[lane], value);
    } else if (replaces(value, values[lane])) {
      values[lane] = value;
      marks[lane] = mark;
    }
  }

  POOLKIT_DEVICE void offer(const typename V::Elements& cell, Offset mark) {
    for (int lane = 0; lane < V::kLanes; ++lane) offer(lane, to_real(cell[lane]), mark);
  }

  /// Takes in the maxima of other cells, whose marks rise in the same scan order.
  POOLKIT_DEVICE void merge(const Maxima& other) {
    for (int lane = 0; lane < V::kLanes; ++lane) {
      const Real own = values[lane], theirs = other.values[lane];
      if (other.marks[lane] > marks[lane] ? replaces(theirs, own) : !replaces(own, theirs)) {
        values[lane] = theirs;
        marks[lane] = other.marks[lane];
      }
    }
  }

  typename V::Reals values;
  typename V::Offsets marks;
};

/// Calls visit(std::bool_constant<kMarked>{}). The general variant always marks, which halves the
/// number of its kernels.
template <class V, class Visit>
decltype(auto) with_marking(bool wanted, const Visit& visit) {
  if constexpr (!V::kIsGeneral) {
    if (!wanted) return visit(std::false_type{});
  }
  return visit(std::true_type{});
}

}  // namespace poolkit::cuda
