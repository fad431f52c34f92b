// The part of planning and running that is the same for every operator: choosing a back end,
// checking a run's arguments, and the verbose log.
#pragma once

#include <atomic>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "core/standard_arithmetic.h"
#include "core/status_of.h"
#include "cpu/dispatch.h"
#include "cuda/choose.h"
#include "ops/operands.h"
#include "poolkit/plan.h"
#include "reference/reference.h"

namespace poolkit {

// A nested class would otherwise be exported with Plan.
class [[gnu::visibility("hidden")]] Plan::Impl {
 public:
  explicit Impl(ops::Operands operands) : operands_(std::move(operands)) {}
  virtual ~Impl() = default;

  const ops::Operands& operands() const { return operands_; }
  size_t workspace_size(const Executor& executor) const;
  virtual std::string_view kernel_name() const = 0;

  void run(ops::Addresses addresses, const RunContext& context) const;
  void run(std::initializer_list<const void*> addresses, const RunContext& context) const {
    run(ops::Addresses(addresses), context);
  }

 protected:
  static constexpr std::string_view kReferenceName = "reference";

  /// Refuses a device that the build or the implementation lacks.
  bool wants_kernel(Implementation implementation) const;

 private:
  virtual size_t kernel_workspace_size(int slots) const = 0;
  virtual void check_contents(ops::Addresses addresses) const = 0;
  virtual void compute(ops::Addresses addresses, const RunContext& context, bool aligned) const = 0;
  virtual std::string attributes() const = 0;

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
  using Data = typename Problem::Data;
  /// The problem's attributes in words, for the verbose log.
  using Describe = std::string (*)(const Problem&);
  /// Refuses bad values, such as boxes, in host tensors. Operands checks indices by itself.
  using CheckContents = void (*)(const Problem&, const Data&, const Operands&);

  PlanFor(Operands tensors, const Problem& problem, Implementation implementation,
          Describe describe, CheckContents check = nullptr)
      : Impl(std::move(tensors)), problem_(problem), describe_(describe), check_(check) {
    const StandardArithmetic arithmetic;
    if (!wants_kernel(implementation)) return;
    kernel_ = operands().device() == Device::kCpu ? cpu::choose(problem_) : cuda::choose(problem_);
  }

  std::string_view kernel_name() const override { return kernel_ ? kernel_->name : kReferenceName; }

 private:
  size_t kernel_workspace_size(int slots) const override {
    return kernel_ ? kernel_->workspace_size(problem_, slots) : 0;
  }

  void check_contents(Addresses addresses) const override {
    if (check_ != nullptr)
      check_(problem_, operands().template data_at<Data>(addresses), operands());
  }

  void compute(Addresses addresses, const RunContext& context, bool aligned) const override {
    const auto data = operands().template data_at<Data>(addresses);
    if (kernel_ && aligned) return kernel_->run(problem_, data, context);
    reference::run(problem_, data);
  }

  std::string attributes() const override { return describe_(problem_); }

  Problem problem_;
  Describe describe_;
  CheckContents check_;
  KernelChoice<Problem> kernel_;
};

/// Takes the arguments of PlanFor.
template <class Problem, class... Rest>
std::shared_ptr<const Plan::Impl> make_plan(Operands operands, const Problem& problem,
                                            Rest... rest) {
  return std::make_shared<const PlanFor<Problem>>(std::move(operands), problem, rest...);
}

// For the one-call forms.

template <class OperatorPlan, class... Pointers>
void run_once(const OperatorPlan& plan, Pointers... addresses) {
  plan.run(addresses..., Workspace(plan));
}

/// Allocates the plan's one result.
template <class... Pointers>
Tensor result_of(const Plan& plan, Pointers... inputs) {
  Tensor result(plan.output());
  plan.execute(std::array<const void*, sizeof...(inputs) + 1>{inputs..., result.data()},
               Workspace(plan));
  return result;
}

template <class View>
std::optional<TensorDesc> desc_of(const std::optional<View>& view) {
  return view ? std::optional(view->desc) : std::nullopt;
}

template <class View>
auto data_of(const std::optional<View>& view) {
  return view ? view->data : nullptr;
}

}  // namespace ops
}  // namespace poolkit
