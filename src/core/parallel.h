// Spreads numbered tasks over an executor. Which slot runs a task is left to chance, so a task's
// result must not depend on it.
#pragma once

#include <algorithm>
#include <cstdint>

#include "poolkit/executor.h"

namespace poolkit {

/// How many of `slots` are worth waking for a job that touches about `elements` values.
inline int useful_slots(int slots, int64_t elements) {
  // Empirical: about five microseconds of vector work, the price of waking a thread.
  constexpr int64_t kElementsPerSlot = 1 << 15;
  return static_cast<int>(std::clamp<int64_t>(elements / kElementsPerSlot, 1, slots));
}

/// parallel_for() with its body erased.
void run_tasks(const Executor& executor, int slots, int64_t tasks,
               void (*run)(const void* body, int64_t task, int slot), const void* body);

/// Calls body(task, slot) for every task in [0, tasks), with slot < slots. The body must not throw.
/// Other threads work under StandardArithmetic too, and their invalid operations count as this
/// one's.
template <class Body>
void parallel_for(const Executor& executor, int slots, int64_t tasks, const Body& body) {
  const auto run = [](const void* erased, int64_t task, int slot) {
    (*static_cast<const Body*>(erased))(task, slot);
  };
  run_tasks(executor, slots, tasks, run, &body);
}

}  // namespace poolkit
