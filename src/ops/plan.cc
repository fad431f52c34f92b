#include "poolkit/plan.h"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <sstream>

#include "ops/plan_impl.h"

namespace poolkit {
namespace {

bool is_verbose() {
  static const bool verbose = [] {
    const char* const setting = std::getenv("POOLKIT_VERBOSE");
    return setting != nullptr && *setting != '\0' && std::string_view(setting) != "0";
  }();
  return verbose;
}

}  // namespace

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

bool Plan::Impl::wants_kernel(Implementation implementation) const {
  const bool is_idle =
      implementation == Implementation::kReference || operands_.results_are_empty();
  if (operands_.device() == Device::kCpu) return !is_idle;
  const char* const operator_name = operands_.checker().operator_name();
  if (!cuda::is_built()) {
    fail(ErrorCode::kDevice, operator_name, ": ", operands_.name(0),
         " is on cuda, but this poolkit was built without CUDA; rebuild it with -DPOOLKIT_CUDA=ON "
         "or move the tensors to the CPU");
  }
  if (implementation == Implementation::kReference) {
    fail(ErrorCode::kInvalidType, operator_name, ": ", operands_.name(0),
         " is on cuda, but must be on cpu for the reference implementation");
  }
  return !is_idle;
}

void Plan::Impl::run(ops::Addresses addresses, const RunContext& context) const {
  using Clock = std::chrono::steady_clock;
  const StandardArithmetic arithmetic;
  const auto start = is_verbose() ? Clock::now() : Clock::time_point{};
  const ops::Checker& check = operands_.checker();
  const size_t needed = workspace_size(context.executor);
  const size_t given = context.workspace.data() != nullptr ? context.workspace.size() : 0;
  check.value(given >= needed, "the workspace size", given, "be at least ", needed, " bytes");
  operands_.check_addresses(addresses, context.workspace.first(needed));
  const bool aligned = operands_.are_aligned(addresses);
  const bool on_host = operands_.device() == Device::kCpu;
  if (on_host) {  // A GPU's memory cannot be read without waiting.
    check_contents(addresses);
    operands_.check_indices(addresses, context.executor);
  } else if (!aligned) {
    check.refuse("an address is misaligned, but on cuda must be a multiple of its element size");
  }
  if (operands_.results_are_empty()) return;
  compute(addresses, context, aligned);
  if (!is_verbose()) return;

  const std::chrono::duration<double, std::milli> elapsed = Clock::now() - start;
  std::ostringstream line;
  line << "poolkit: " << check.operator_name() << " | " << operands_ << " | " << attributes()
       << " | " << (aligned ? kernel_name() : kReferenceName) << " | " << elapsed.count() << " ms"
       << (on_host ? "\n" : " to enqueue\n");
  std::fputs(line.str().c_str(), stderr);  // One write, so that threads do not mix their lines.
}

const Plan::Impl& Plan::impl() const {
  if (empty()) fail(ErrorCode::kInvalidValue, "Plan: it is empty, but must be made before its use");
  return *impl_;
}

const TensorDesc& Plan::output() const {
  return std::ranges::find_if(impl().operands().list(), &Operand::is_result)->desc;
}

std::vector<Plan::Operand> Plan::operands() const {
  const auto& list = impl().operands().list();
  return {list.begin(), list.end()};
}

void Plan::execute(std::span<const void* const> addresses, const RunContext& context) const {
  const size_t count = impl().operands().list().size();
  impl().operands().checker().value(addresses.size() == count, "the number of addresses",
                                    addresses.size(), "be ", count, ", one for each operand");
  impl().run(addresses, context);
}

Status Plan::try_execute(std::span<const void* const> addresses, const RunContext& context) const {
  return status_of([&] { execute(addresses, context); });
}

size_t Plan::workspace_size(const Executor& executor) const {
  return impl().workspace_size(executor);
}

std::string_view Plan::kernel_name() const { return impl().kernel_name(); }

Workspace::Workspace(const Plan& plan, const Executor& executor) : executor_(executor) {
  if (plan.output().device != Device::kCpu) {
    fail(ErrorCode::kInvalidType, "Workspace: the plan is on ", plan.output().device,
         ", but must be on cpu; give its run() device memory in a RunContext");
  }
  buffer_ = Buffer(plan.workspace_size(executor));
}

Status Workspace::init(const Plan& plan, const Executor& executor) {
  return try_assign(*this, plan, executor);
}

}  // namespace poolkit
