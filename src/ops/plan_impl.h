// The part of planning and running that is the same for every operator: choosing a back end,
// checking a run's arguments, and the verbose log.
#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "core/kernel.h"
#include "cpu/dispatch.h"
#include "ops/describe.h"
#include "ops/operands.h"
#include "poolkit/plan.h"
#include "reference/reference.h"

#ifdef POOLKIT_HAS_CUDA
#include "cuda/choose.h"
#endif

namespace poolkit {

// A nested class would otherwise be exported with Plan.
class [[gnu::visibility("hidden")]] Plan::Impl {
 public:
  explicit Impl(ops::Operands operands) : operands_(std::move(operands)) {}
  virtual ~Impl() = default;

  const ops::Operands& operands() const { return operands_; }
  size_t workspace_size(const Executor& executor) const;
  virtual std::string_view kernel_name() const = 0;

 protected:
  using Clock = std::chrono::steady_clock;
  static constexpr std::string_view kReferenceName = "reference";

  virtual size_t kernel_workspace_size(int slots) const = 0;

  /// Refuses a device that this build, or this implementation, cannot serve.
  void check_device(Implementation implementation) const;
  /// Refuses bad addresses and a short workspace. Returns whether a tuned kernel can read the data.
  bool check_run(std::span<const void* const> addresses, const RunContext& context) const;

  static bool is_verbose();
  void log(const std::string& problem, std::string_view kernel, Clock::time_point start) const;

 private:
  ops::Operands operands_;
  /// The first answer of workspace_size(), which every run asks for again.
  mutable struct {
    std::atomic<bool> is_taken{false};
    std::atomic<int> slots{0};
    size_t size = 0;
  } measured_;
};

namespace ops {

template <class Problem>
class PlanFor final : public Plan::Impl {
 public:
  PlanFor(Operands tensors, const Problem& problem, Implementation implementation)
      : Impl(std::move(tensors)), problem_(problem) {
    check_device(implementation);
    if (implementation == Implementation::kReference || operands().results_are_empty()) return;
#ifdef POOLKIT_HAS_CUDA
    if (operands().device() == Device::kCuda) {
      kernel_ = cuda::choose(problem_);
      return;
    }
#endif
    kernel_ = cpu::choose(problem_);
  }

  const Problem& problem() const { return problem_; }
  std::string_view kernel_name() const override { return kernel_ ? kernel_->name : kReferenceName; }

  /// `addresses` are those in `data`, in the operands' order. `check_contents` refuses bad boxes
  /// and indices; it is called only for host memory, which can be read without waiting.
  template <class CheckContents = void (*)()>
  void run(
      const typename Problem::Data& data, std::span<const void* const> addresses,
      const RunContext& context, const CheckContents& check_contents = [] {}) const {
    const auto start = is_verbose() ? Clock::now() : Clock::time_point{};
    const bool tuned = check_run(addresses, context) && kernel_;
    if (operands().device() == Device::kCpu) check_contents();
    if (operands().results_are_empty()) return;
    if (tuned) {
      kernel_->run(problem_, data, context);
    } else {
      reference::run(problem_, data);
    }
    if (is_verbose()) log(describe(problem_), tuned ? kernel_name() : kReferenceName, start);
  }

 private:
  size_t kernel_workspace_size(int slots) const override {
    return kernel_ ? kernel_->workspace_size(problem_, slots) : 0;
  }

  Problem problem_;
  KernelChoice<Problem> kernel_;
};

template <class Problem>
std::shared_ptr<const Plan::Impl> make_plan(Operands operands, const Problem& problem,
                                            Implementation implementation) {
  return std::make_shared<const PlanFor<Problem>>(std::move(operands), problem, implementation);
}

template <class Problem>
const PlanFor<Problem>& as_plan_for(const Plan::Impl& impl) {
  return static_cast<const PlanFor<Problem>&>(impl);
}

}  // namespace ops
}  // namespace poolkit
