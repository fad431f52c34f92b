// What a back end hands to a plan when it accepts a problem.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <optional>

#include "core/arena.h"
#include "poolkit/plan.h"

namespace poolkit {

template <class Problem>
struct Kernel {
  const char* name;
  bool (*accepts)(const Problem& problem);
  size_t (*workspace_size)(const Problem& problem, int slots);
  /// The problem has something to write, its contents are checked (on a CPU), and every pointer is
  /// aligned to its element.
  void (*run)(const Problem& problem, const typename Problem::Data& data,
              const RunContext& context);
};

/// Empty when a back end declines.
template <class Problem>
using KernelChoice = std::optional<Kernel<Problem>>;

/// Erases a kernel class. Its constructor, K(problem, slots, arena), takes its scratch from the
/// arena and must not touch it; K::run(data, context) does the work.
template <class K, class Problem>
constexpr Kernel<Problem> kernel_of(const char* name, bool (*accepts)(const Problem&) = nullptr) {
  return {
      name, accepts,
      [](const Problem& problem, int slots) {
        Arena arena;
        [[maybe_unused]] const K measured(problem, slots, arena);
        return arena.size();
      },
      [](const Problem& problem, const typename Problem::Data& data, const RunContext& context) {
        Arena arena(context.workspace);
        K(problem, context.executor.slots, arena).run(data, context);
      }};
}

/// The first of a table of kernels that accepts the problem. One without a test accepts any.
template <class Problem>
KernelChoice<Problem> first_to_accept(const Problem& problem,
                                      std::initializer_list<Kernel<Problem>> kernels) {
  for (const Kernel<Problem>& kernel : kernels) {
    if (kernel.accepts == nullptr || kernel.accepts(problem)) return kernel;
  }
  return {};
}

}  // namespace poolkit
