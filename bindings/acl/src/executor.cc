#include "executor.h"

#include <utility>

#include "device.h"
#include "handles.h"

using namespace poolkit::acl;

struct aclOpExecutor {
  static constexpr Statuses kStatuses = kAclnn;
  static constexpr const char* kWhat =
      "an executor that is not destroyed; a launch destroys one that is not repeatable";

  Call call;
  /// Fixed in phase one, since the workspace size depends on the thread count.
  poolkit::Executor threads = poolkit::default_executor();
  bool repeatable = false;
};

namespace {

using Executors = Handles<aclOpExecutor>;

Operand& operand_at(std::vector<Operand>& operands, size_t index) {
  if (index < operands.size()) return operands[index];
  refuse(kAclnn.invalid, "index is ", index, ", but must be below ", operands.size());
}

}  // namespace

void poolkit::acl::hand_over(Call call, uint64_t* workspace_size, aclOpExecutor** executor) {
  non_null(kAclnn, "workspaceSize", workspace_size);
  non_null(kAclnn, "executor", executor);
  auto prepared = std::make_unique<aclOpExecutor>(aclOpExecutor{std::move(call)});
  const size_t size = prepared->call.plan.workspace_size(prepared->threads);
  *executor = Executors::add(std::move(prepared));
  *workspace_size = size;
}

aclnnStatus poolkit::acl::launch(const char* function, void* workspace, uint64_t workspace_size,
                                 aclOpExecutor* executor, aclrtStream stream) noexcept {
  return guarded(function, [&] {
    const auto& [call, threads, repeatable] = Executors::get("executor", executor);
    // Callers never destroy a one-shot executor, so a failed launch must release it too.
    const Executors::Owner one_shot = repeatable ? nullptr : Executors::take("executor", executor);
    if (call.launcher != function) {
      refuse(kAclnn.invalid, "executor is for ", call.launcher, ", but must be for ", function);
    }
    check_stream(kAclnn, stream);
    if (workspace_size > 0) non_null(kAclnn, "workspace", workspace);
    call.run(
        call.inputs, call.outputs,
        {.workspace = {static_cast<std::byte*>(workspace), workspace_size}, .executor = threads});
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
