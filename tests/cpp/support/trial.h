// Holds any plan against the reference: on each SIMD target and thread count, or on a GPU.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "poolkit/plan.h"
#include "support/test_tensor.h"

namespace poolkit::test {

using Tensors = std::vector<TestTensor>;
using Descs = std::vector<TensorDesc>;

/// One call. Its inputs and then its results are the plan's operands.
struct Trial {
  /// Plans for these operands, which a GPU moves before it asks.
  std::function<Plan(const Descs& operands, Implementation implementation)> plan;
  Tensors inputs;
  Descs results;
  /// For a gradient that is summed in another order than the reference's: the error allowed in
  /// float32, as a share of the magnitudes of the terms. They come from the first input.
  double reordering = 0;
  bool may_fall_to_reference = false;

  Descs operands() const;
};

template <class Options>
Options on(Implementation implementation, Options options) {
  options.implementation = implementation;
  return options;
}

/// Operand `i`, if there are as many.
std::optional<TensorDesc> optional(const Descs& operands, size_t i);

/// Runs a trial in every way that some hardware has, and reports each run's kernel and results.
using Report = std::function<void(std::string_view kernel, const Tensors& results)>;
using Hardware = std::function<void(const Trial& trial, const Report& report)>;

/// Each SIMD target with each of kThreadCounts. It fails if no tuned kernel takes the trial.
void on_cpus(const Trial& trial, const Report& report);

Tensors reference_results(const Trial& trial);

/// Expects of every run the same values, and those of the reference. Returns the last run's kernel.
std::string check(const Trial& trial, const Hardware& hardware = on_cpus);

/// The same for a trial that the reference would refuse, which must do as `legal` does. `amend`
/// then changes the expected results.
std::string check_as(const Trial& legal, const Trial& trial, const Hardware& hardware,
                     const std::function<void(Tensors&)>& amend = nullptr);

}  // namespace poolkit::test
