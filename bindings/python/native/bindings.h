// What the parts of poolkit._native share.
//
// The module knows no array library. It plans from descriptions and runs on addresses; the package
// supplies those, with memory and threads, from NumPy or from PyTorch.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <cstdint>
#include <vector>

#include "poolkit/poolkit.h"

namespace poolkit::python {

namespace nb = nanobind;

/// A plan as the package sees it. The package lists a call's inputs, absent or unread ones too, and
/// then its results.
struct AnyPlan {
  Plan plan;
  std::vector<TensorDesc> results;
  /// Where each of the plan's operands is in that list.
  std::vector<size_t> positions;
};

void bind_tensors(nb::module_& module);
void bind_planners(nb::module_& module);

}  // namespace poolkit::python
