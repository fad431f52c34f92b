// Joins a quick kernel that may give up to one that never does.
#pragma once

#include "core/arena.h"
#include "poolkit/plan.h"

namespace poolkit::cpu::POOLKIT_TARGET {

/// Quick::run() returns false if it gave up. Exact then starts afresh, in the same scratch.
template <class Quick, class Exact, class Problem>
class WithFallback {
 public:
  WithFallback(const Problem& problem, int slots, Arena& arena)
      : problem_(problem), slots_(slots), unused_(arena), quick_(problem, slots, arena) {
    if (!arena.is_measuring()) return;
    Arena other = unused_;
    [[maybe_unused]] const Exact measured(problem, slots, other);
    if (other.size() > arena.size()) arena = other;
  }

  void run(const typename Problem::Data& data, const RunContext& context) {
    if (!quick_.run(data, context)) Exact(problem_, slots_, unused_).run(data, context);
  }

 private:
  const Problem& problem_;
  int slots_;
  Arena unused_;
  Quick quick_;
};

}  // namespace poolkit::cpu::POOLKIT_TARGET
