// The two phases that all operators share. An operator's own file only fills in a Call.
#pragma once

#include <vector>

#include "operand.h"
#include "poolkit/plan.h"
#include "status.h"

namespace poolkit::acl {

struct Call {
  /// Gives the plan the inputs that are read, then the outputs.
  static void run_in_order(const Call& call, const RunContext& context);

  Plan plan;
  /// In the order of the operator's arguments, which is how the caller indexes them.
  std::vector<Operand> inputs;
  std::vector<Operand> outputs;
  void (*run)(const Call&, const RunContext&) = run_in_order;
};

/// Ends phase one. It writes both of its results or neither.
void hand_over(const char* function, Call call, uint64_t* workspace_size, aclOpExecutor** executor);

/// Phase one: the body of <operator>GetWorkspaceSize, whose `make_call` returns a Call or refuses.
template <class MakeCall>
aclnnStatus prepare(const char* function, uint64_t* workspace_size, aclOpExecutor** executor,
                    const MakeCall& make_call) noexcept {
  return guarded(function, [&] { hand_over(function, make_call(), workspace_size, executor); });
}

aclnnStatus launch(const char* function, void* workspace, uint64_t workspace_size,
                   aclOpExecutor* executor, aclrtStream stream) noexcept;

}  // namespace poolkit::acl

/// Phase two, in which operators differ by name alone.
#define POOLKIT_DEFINE_LAUNCH(name)                                                  \
  aclnnStatus name(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor, \
                   aclrtStream stream) {                                             \
    return poolkit::acl::launch(#name, workspace, workspaceSize, executor, stream);  \
  }
