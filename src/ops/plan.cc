#include "poolkit/plan.h"

#include <cstdio>
#include <cstdlib>
#include <sstream>

#include "ops/plan_impl.h"
#include "poolkit/runtime.h"

namespace poolkit {

size_t Plan::Impl::workspace_size(const Executor& executor) const {
  operands_.checker().in_range("executor.slots", executor.slots, 1, kMaxThreads);
  if (executor.slots != measured_.slots.load(std::memory_order_acquire)) {
    const size_t size = kernel_workspace_size(executor.slots);
    if (measured_.is_taken.exchange(true)) return size;
    measured_.size = size;
    measured_.slots.store(executor.slots, std::memory_order_release);
  }
  return measured_.size;
}

void Plan::Impl::check_device(Implementation implementation) const {
  if (operands_.device() == Device::kCpu) return;
  const char* const operator_name = operands_.checker().operator_name();
  if (!has_cuda()) {
    fail(ErrorCode::kDevice, operator_name, ": ", operands_.name(0),
         " is on cuda, but this poolkit was built without CUDA; rebuild it with -DPOOLKIT_CUDA=ON "
         "or move the tensors to the CPU");
  }
  if (implementation == Implementation::kReference) {
    fail(ErrorCode::kInvalidType, operator_name, ": ", operands_.name(0),
         " is on cuda, but must be on cpu for the reference implementation");
  }
}

bool Plan::Impl::check_run(std::span<const void* const> addresses,
                           const RunContext& context) const {
  const ops::Checker& check = operands_.checker();
  const size_t needed = workspace_size(context.executor);
  const size_t given = context.workspace.data() != nullptr ? context.workspace.size() : 0;
  check.value(given >= needed, "the workspace size", given, "be at least ", needed, " bytes");
  operands_.check_addresses(addresses, context.workspace.first(needed));
  const bool aligned = operands_.are_aligned(addresses);
  if (!aligned && operands_.device() != Device::kCpu) {
    check.refuse("an address is misaligned, but on cuda must be a multiple of its element size");
  }
  return aligned;
}

bool Plan::Impl::is_verbose() {
  static const bool verbose = [] {
    const char* const setting = std::getenv("POOLKIT_VERBOSE");
    return setting != nullptr && *setting != '\0' && std::string_view(setting) != "0";
  }();
  return verbose;
}

void Plan::Impl::log(const std::string& problem, std::string_view kernel,
                     Clock::time_point start) const {
  const std::chrono::duration<double, std::milli> elapsed = Clock::now() - start;
  std::ostringstream line;
  line << "poolkit: " << operands_.checker().operator_name() << " | " << operands_ << " | "
       << problem << " | " << kernel << " | " << elapsed.count() << " ms"
       << (operands_.device() == Device::kCpu ? "\n" : " to enqueue\n");
  std::fputs(line.str().c_str(), stderr);  // One write, so that threads do not mix their lines.
}

const TensorDesc& Plan::output() const { return *impl_->operands().result(0); }

size_t Plan::workspace_size(const Executor& executor) const {
  return impl_->workspace_size(executor);
}

std::string_view Plan::kernel_name() const { return impl_->kernel_name(); }

Workspace::Workspace(const Plan& plan, const Executor& executor) : executor_(executor) {
  if (plan.output().device != Device::kCpu) {
    fail(ErrorCode::kInvalidType, "Workspace: the plan is on ", plan.output().device,
         ", but must be on cpu; give its run() device memory in a RunContext");
  }
  buffer_ = Buffer(plan.workspace_size(executor));
}

}  // namespace poolkit
