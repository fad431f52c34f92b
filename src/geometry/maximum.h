// The rule by which every operator picks a maximum.
#pragma once

#include <limits>

#include "core/portable.h"

namespace poolkit {

/// The maximum of a window that has no real cell.
template <class T>
inline constexpr T kLowest = std::numeric_limits<T>::has_infinity
                                 ? -std::numeric_limits<T>::infinity()
                                 : std::numeric_limits<T>::lowest();

/// Whether `value`, met later in scan order, takes the place of `best`. So the first of equal
/// maxima wins, and the last NaN beats everything.
template <class T>
POOLKIT_HD bool replaces(T value, T best) {
  return value > best || value != value;  // NOLINT(misc-redundant-expression): NaN, for any T
}

}  // namespace poolkit
