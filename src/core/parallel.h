// Spreads numbered tasks over an executor. Which slot runs a task is left to chance, so a task's
// result must not depend on it.
#pragma once

#include <algorithm>
#include <array>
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

/// Deals tasks out in runs. A slot works through a run of its own before it helps with the others,
/// so threads stay apart in memory, and tend to meet the same data in every call.
class TaskQueue {
 public:
  TaskQueue(int64_t tasks, int slots) : slots_(slots), count_(std::min(slots, kMostRuns)) {
    for (int i = 0; i < count_; ++i) {
      runs_[i].next.store(i * tasks / count_, std::memory_order_relaxed);
      runs_[i].end = (i + 1) * tasks / count_;
    }
  }

  template <class Body>
  void drain(int slot, const Body& body) {
    for (int i = 0; i < count_; ++i) {
      Run& run = runs_[(slot * count_ / slots_ + i) % count_];
      const auto claim = [&] { return run.next.fetch_add(1, std::memory_order_relaxed); };
      for (int64_t task = claim(); task < run.end; task = claim()) body(task, slot);
    }
  }

 private:
  static constexpr int kMostRuns = 16;
  struct alignas(64) Run {
    std::atomic<int64_t> next;
    int64_t end;
  };

  int slots_, count_;
  std::array<Run, kMostRuns> runs_;
};

/// Calls body(task, slot) for every task in [0, tasks), with slot < slots. The body must not throw.
template <class Body>
void parallel_for(const Executor& executor, int slots, int64_t tasks, const Body& body) {
  const auto count = static_cast<int>(std::min<int64_t>(slots, tasks));
  if (count <= 1 || executor.launch == nullptr) {
    for (int64_t task = 0; task < tasks; ++task) body(task, 0);
    return;
  }
  TaskQueue queue(tasks, count);
  auto drain = [&](int slot) { queue.drain(slot, body); };
  executor.launch(
      executor.context, count,
      [](void* argument, int slot) { (*static_cast<decltype(drain)*>(argument))(slot); }, &drain);
}

}  // namespace poolkit
