// Joins a quick kernel that loses NaN to one that does not.
#pragma once

#include "core/arena.h"
#include "cpu/simd/nan_alarm.h"
#include "poolkit/plan.h"

namespace poolkit::cpu::POOLKIT_TARGET {

/// Quick passes every cell to watched_max(). If that raises the alarm, Exact starts afresh in the
/// same scratch.
template <class Quick, class Exact, class Problem>
class WithNanFallback {
 public:
  WithNanFallback(const Problem& problem, int slots, Arena& arena)
      : problem_(problem), slots_(slots), unused_(arena), quick_(problem, slots, arena) {
    if (!arena.is_measuring()) return;
    Arena other = unused_;
    [[maybe_unused]] const Exact measured(problem, slots, other);
    if (other.size() > arena.size()) arena = other;
  }

  void run(const typename Problem::Data& data, const RunContext& context) {
    if (!has_nan_alarm() || raises_nan_alarm([&] { quick_.run(data, context); })) {
      Exact(problem_, slots_, unused_).run(data, context);
    }
  }

 private:
  const Problem& problem_;
  int slots_;
  Arena unused_;
  Quick quick_;
};

}  // namespace poolkit::cpu::POOLKIT_TARGET
