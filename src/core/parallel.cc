#include "core/parallel.h"

#include <array>
#include <atomic>

#include "core/standard_arithmetic.h"

namespace poolkit {
namespace {

// Deals tasks out in runs. A slot works through a run of its own before it helps with the others,
// so threads stay apart in memory, and tend to meet the same data in every call.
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
      for (int64_t task = claim(); task < run.end; task = claim()) body(task);
    }
  }

 private:
  static constexpr int kMostRuns = 16;
  struct alignas(64) Run {
    std::atomic<int64_t> next;
    int64_t end;
  };

  std::array<Run, kMostRuns> runs_;
  int slots_, count_;
};

}  // namespace

void run_tasks(const Executor& executor, int slots, int64_t tasks,
               void (*run)(const void* body, int64_t task, int slot), const void* body) {
  const auto count = static_cast<int>(std::min<int64_t>(slots, tasks));
  if (count <= 1 || executor.launch == nullptr) {
    for (int64_t task = 0; task < tasks; ++task) run(body, task, 0);
    return;
  }
  TaskQueue queue(tasks, count);
  std::atomic<bool> met_invalid{false};
  auto drain = [&](int slot) {
    const StandardArithmetic arithmetic;
    queue.drain(slot, [&](int64_t task) { run(body, task, slot); });
    if (StandardArithmetic::met_invalid()) met_invalid = true;
  };
  executor.launch(
      executor.context, count,
      [](void* argument, int slot) { (*static_cast<decltype(drain)*>(argument))(slot); }, &drain);
  if (met_invalid) StandardArithmetic::raise_invalid();
}

}  // namespace poolkit
