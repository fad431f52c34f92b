// The property that seeded tests and the fuzzer share: any call, legal or not, either gives the
// reference's result, or is refused with a named error and writes nothing.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "fuzz/choices.h"
#include "support/harness.h"

namespace poolkit::test {

/// One call on the current SIMD target. It lends the call its memory, and keeps what came of it.
struct Trial {
  /// Ends a legal call that would be too large to run.
  struct TooLarge {};

  /// Ties, NaN and infinities, unless `next` gives the values.
  void* input(const TensorDesc& desc, const std::function<double()>& next = {});
  void* result(const TensorDesc& desc);
  RunContext context(const Plan& plan);
  /// Runs a plan on new operands. An input called "indices" gets its values from `next_index`.
  void run(const Plan& plan, const std::function<double()>& next_index = {});

  Choices choices;
  std::vector<TestTensor> inputs;
  std::vector<TestTensor> results;
  std::vector<GuardedBytes> workspaces;
  std::string refusal;
  /// Relative. Zero for every operator whose order of summation is defined.
  double tolerance = 0;
};

/// Reads a call's arguments from trial.choices, and makes it.
using Call = void (*)(Trial& trial);

void call_roi_operator(Trial& trial);
void call_rotated_or_3d_operator(Trial& trial);
void call_max_pool_operator(Trial& trial);
void call_span_operator(Trial& trial);
void call_aclnn(Trial& trial);

enum class Outcome { kAgreed, kRefused, kTooLarge };

/// Makes the call that `bytes` stand for with the current target and with the reference, and
/// reports a breach of the property to GoogleTest.
Outcome check_call(Call call, std::span<const uint8_t> bytes);

}  // namespace poolkit::test
