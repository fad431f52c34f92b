// The two phases that all operators share. An operator's own file only fills in a Call.
#pragma once

#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "operand.h"
#include "poolkit/plan.h"
#include "status.h"

namespace poolkit::acl {

using Operands = std::span<const Operand>;

struct Call {
  /// The function that launches it.
  std::string_view launcher;
  Plan plan;
  /// In the order of the operator's arguments, which is how the caller indexes them.
  std::vector<Operand> inputs;
  std::vector<Operand> outputs;
  std::function<void(Operands inputs, Operands outputs, const RunContext&)> run;
};

/// Ends phase one. It writes both of its results or neither.
void hand_over(Call call, uint64_t* workspace_size, aclOpExecutor** executor);

/// Phase two.
aclnnStatus launch(const char* function, void* workspace, uint64_t workspace_size,
                   aclOpExecutor* executor, aclrtStream stream) noexcept;

}  // namespace poolkit::acl
