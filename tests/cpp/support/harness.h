// Ways to run a plan in a test: on every SIMD target, on plain threads, with a guarded workspace.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <initializer_list>
#include <string_view>

#include "poolkit/poolkit.h"
#include "support/test_tensor.h"

namespace poolkit::test {

inline constexpr int kThreadCounts[] = {1, 2, 5};

/// A std::thread for each slot but the first. Unlike OpenMP, ThreadSanitizer understands it.
Executor thread_executor(int slots);

/// A poisoned workspace of exactly the size that a plan asks for, beside a guard page.
class TestContext {
 public:
  TestContext(const Plan& plan, int threads)
      : executor_(thread_executor(threads)), workspace_(plan.workspace_size(executor_)) {}

  operator RunContext() const { return {workspace_.bytes(), executor_, nullptr}; }

 private:
  Executor executor_;
  GuardedBytes workspace_;
};

/// Calls `body` once with each SIMD target current. "none" is left out unless asked for, and
/// if that leaves nothing the test is reported as skipped.
void for_each_target(const std::function<void()>& body, bool with_reference = false);

/// That `call` throws Error with this code, and with all of `words` in its message.
testing::AssertionResult refuses(const std::function<void()>& call,
                                 std::initializer_list<std::string_view> words,
                                 ErrorCode code = ErrorCode::kInvalidValue);

}  // namespace poolkit::test
