// Spreads numbered tasks over an executor. Which slot runs a task is left to chance, so a task's
// result must not depend on it.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "poolkit/executor.h"

namespace poolkit {

/// How many of `slots` are worth waking for a job that touches about `elements` values.
inline int useful_slots(int slots, int64_t elements) {
  // Empirical: about five microseconds of vector work, the price of waking a thread.
  constexpr int64_t kElementsPerSlot = 1 << 15;
  return static_cast<int>(std::clamp<int64_t>(elements / kElementsPerSlot, 1, slots));
}

/// Calls body(task, slot) for every task in [0, tasks), with slot < slots. The body must not throw.
template <class Body>
void parallel_for(const Executor& executor, int slots, int64_t tasks, const Body& body) {
  const auto count = static_cast<int>(std::min<int64_t>(slots, tasks));
  if (count <= 1 || executor.launch == nullptr) {
    for (int64_t task = 0; task < tasks; ++task) body(task, 0);
    return;
  }
  struct Queue {
    const Body& body;
    int64_t tasks;
    std::atomic<int64_t> next{0};
  } queue{body, tasks};
  const auto drain = [](void* argument, int slot) {
    auto& shared = *static_cast<Queue*>(argument);
    const auto claim = [&] { return shared.next.fetch_add(1, std::memory_order_relaxed); };
    for (int64_t task = claim(); task < shared.tasks; task = claim()) shared.body(task, slot);
  };
  executor.launch(executor.context, count, drain, &queue);
}

}  // namespace poolkit
