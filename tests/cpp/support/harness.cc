#include "support/harness.h"

#include <thread>
#include <vector>

namespace poolkit::test {

Executor thread_executor(int slots) {
  const auto launch = [](void* /*context*/, int count, Executor::Work work, void* argument) {
    std::vector<std::thread> threads;
    threads.reserve(count);
    for (int slot = 1; slot < count; ++slot) threads.emplace_back(work, argument, slot);
    work(argument, 0);
    for (std::thread& thread : threads) thread.join();
  };
  return {.slots = slots, .launch = launch};
}

void for_each_target(const std::function<void()>& body, bool with_reference) {
  if (!with_reference && simd_targets().size() == 1) GTEST_SKIP() << "There is no SIMD target.";
  const std::string_view original = simd_target();
  for (const std::string_view target : simd_targets()) {
    if (target == "none" && !with_reference) continue;
    SCOPED_TRACE(target);
    set_simd_target(target);
    body();
  }
  set_simd_target(original);
}

testing::AssertionResult refuses(const std::function<void()>& call,
                                 std::initializer_list<std::string_view> words, ErrorCode code) {
  try {
    call();
  } catch (const Error& error) {
    const std::string_view message = error.what();
    if (error.code() != code) return testing::AssertionFailure() << "wrong code for: " << message;
    for (const std::string_view word : words) {
      if (message.find(word) != std::string_view::npos) continue;
      return testing::AssertionFailure() << '"' << word << "\" is not in: " << message;
    }
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "nothing was refused";
}

}  // namespace poolkit::test
