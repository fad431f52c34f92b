#include "cpu/simd/nan_alarm.h"

#include <atomic>
#include <cfenv>
#include <limits>

POOLKIT_SIMD_BEGIN
namespace {

// Compilers move arithmetic past a test of the flags, but not out of a call that they cannot see
// into, which `body` must therefore be.
template <class Body>
bool raises_on_this_thread(const Body& body) {
  const bool was_raised = std::fetestexcept(FE_INVALID) != 0;
  std::fexcept_t before{};
  if (was_raised) {
    std::fegetexceptflag(&before, FE_INVALID);
    std::feclearexcept(FE_INVALID);
  }
  body();
  const bool is_raised = std::fetestexcept(FE_INVALID) != 0;
  if (was_raised) std::fesetexceptflag(&before, FE_INVALID);
  return is_raised;
}

// An executor that watches each piece of work that it passes on to another.
struct Watcher {
  const Executor& executor;
  std::atomic<bool> is_raised{false};
  Executor::Work work = nullptr;
  void* argument = nullptr;

  static void launch(void* context, int count, Executor::Work work, void* argument) {
    Watcher& self = *static_cast<Watcher*>(context);
    self.work = work;
    self.argument = argument;
    self.executor.launch(self.executor.context, count, watch, &self);
  }

  static void watch(void* context, int slot) {
    Watcher& self = *static_cast<Watcher*>(context);
    if (raises_on_this_thread([&] { self.work(self.argument, slot); })) self.is_raised = true;
  }
};

void meet_a_nan() {
  volatile float cell = std::numeric_limits<float>::quiet_NaN();
  cell = hn::GetLane(watched_max(hn::Zero(Floats()), hn::Set(Floats(), cell)));
}

}  // namespace

bool has_nan_alarm() {
  static const bool works = [] {
    void (*const volatile opaque)() = meet_a_nan;
    std::fexcept_t before{};
    std::fegetexceptflag(&before, FE_INVALID);
    const bool is_raised = raises_on_this_thread([&] { opaque(); });
    std::fesetexceptflag(&before, FE_INVALID);
    return is_raised;
  }();
  return works;
}

bool raises_nan_alarm(const Executor& executor, const std::function<void(const Executor&)>& job) {
  Watcher watcher{executor};
  const Executor watched{.slots = executor.slots,
                         .launch = executor.launch != nullptr ? Watcher::launch : nullptr,
                         .context = &watcher};
  return raises_on_this_thread([&] { job(watched); }) || watcher.is_raised;
}

POOLKIT_SIMD_END
