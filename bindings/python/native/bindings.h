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
#include <functional>
#include <span>
#include <vector>

#include "poolkit/poolkit.h"

namespace poolkit::python {

namespace nb = nanobind;

/// Where a run's inputs and then its results are. Any past the end is absent, and so null.
struct Addresses {
  std::vector<void*> list;

  void* operator[](size_t i) const { return i < list.size() ? list[i] : nullptr; }
  std::span<void* const> range(size_t first, size_t count) const {
    return first + count <= list.size() ? std::span(list).subspan(first, count)
                                        : std::span<void* const>();
  }
};

/// The plan of any operator, behind one run().
struct AnyPlan {
  Plan plan;
  std::vector<TensorDesc> results;
  std::function<void(const Addresses&, const RunContext&)> run;
};

void bind_tensors(nb::module_& module);
void bind_planners(nb::module_& module);

}  // namespace poolkit::python
