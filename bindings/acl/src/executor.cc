#include "executor.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "device.h"
#include "handles.h"

using namespace poolkit::acl;

struct aclOpExecutor {
  static constexpr Statuses kStatuses = kAclnn;
  static constexpr const char* kWhat =
      "an executor that is not destroyed; a launch destroys one that is not repeatable";

  std::string_view operator_name;
  Call call;
  /// Fixed in phase one, since the workspace size depends on the thread count.
  poolkit::Executor threads = poolkit::default_executor();
  bool repeatable = false;
};

namespace {

using Executors = Handles<aclOpExecutor>;

// Reported where none is needed, since some programs skip the launch when they see 0.
constexpr size_t kTokenWorkspace = 1;

Operand& operand_at(std::vector<Operand>& operands, size_t index) {
  if (index < operands.size()) return operands[index];
  refuse(kAclnn.invalid, "index is ", index, ", but must be below ", operands.size());
}

}  // namespace

void Call::run_in_order(const Call& call, const poolkit::RunContext& context) {
  std::vector<const void*> addresses;
  for (const Operand& input : call.inputs) {
    if (!input.is_unread()) addresses.push_back(input.data());
  }
  for (const Operand& output : call.outputs) addresses.push_back(output.data());
  call.plan.execute(addresses, context);
}

void poolkit::acl::hand_over(const char* function, Call call, uint64_t* workspace_size,
                             aclOpExecutor** executor) {
  non_null(kAclnn, "workspaceSize", workspace_size);
  non_null(kAclnn, "executor", executor);
  std::string_view name = function;
  name.remove_suffix(std::string_view("GetWorkspaceSize").size());
  auto prepared = std::make_unique<aclOpExecutor>(aclOpExecutor{name, std::move(call)});
  const size_t size = prepared->call.plan.workspace_size(prepared->threads);
  *executor = Executors::add(std::move(prepared));
  *workspace_size = std::max(size, kTokenWorkspace);
}

aclnnStatus poolkit::acl::launch(const char* function, void* workspace, uint64_t workspace_size,
                                 aclOpExecutor* executor, aclrtStream stream) noexcept {
  return guarded(function, [&] {
    const auto& [name, call, threads, repeatable] = Executors::get("executor", executor);
    // Callers never destroy a one-shot executor, so a failed launch must release it too.
    const Executors::Owner one_shot = repeatable ? nullptr : Executors::take("executor", executor);
    if (name != function) {
      refuse(kAclnn.invalid, "executor is for ", name, ", but must be for ", function);
    }
    check_stream(kAclnn, stream);
    if (workspace_size > kTokenWorkspace) non_null(kAclnn, "workspace", workspace);
    call.run(call, {.workspace = {static_cast<std::byte*>(workspace), workspace_size},
                    .executor = threads});
  });
}

aclnnStatus aclSetAclOpExecutorRepeatable(aclOpExecutor* executor) {
  return guarded(__func__, [&] { Executors::get("executor", executor).repeatable = true; });
}

aclnnStatus aclDestroyAclOpExecutor(const aclOpExecutor* executor) {
  return guarded(__func__, [&] { Executors::destroy("executor", executor); });
}

aclnnStatus aclSetInputTensorAddr(aclOpExecutor* executor, size_t index, aclTensor* tensor,
                                  void* address) {
  return guarded(__func__, [&] {
    operand_at(Executors::get("executor", executor).call.inputs, index).move_to(tensor, address);
  });
}

aclnnStatus aclSetOutputTensorAddr(aclOpExecutor* executor, size_t index, aclTensor* tensor,
                                   void* address) {
  return guarded(__func__, [&] {
    operand_at(Executors::get("executor", executor).call.outputs, index).move_to(tensor, address);
  });
}
