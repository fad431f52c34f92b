// What the plans of all operators have in common.
//
// A plan is made from shapes, strides and options alone. Making it validates them and chooses a
// kernel; it never changes afterwards, is cheap to copy, and may be shared between threads. Its
// run() then takes addresses and a RunContext.
//
// Without exceptions, default-construct a plan and call init(), which takes the arguments of its
// constructor, then run it with try_execute(). A refused init() leaves its object as it was.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "poolkit/error.h"
#include "poolkit/executor.h"
#include "poolkit/export.h"
#include "poolkit/tensor.h"

namespace poolkit {

enum class Implementation {
  kTuned,      ///< The fastest kernel that accepts the problem.
  kReference,  ///< The scalar definition, on one CPU thread.
};

struct RunContext {
  /// At least Plan::workspace_size(executor) bytes on the tensors' device, at any alignment. Its
  /// contents do not matter, and one run at a time may use it.
  std::span<std::byte> workspace{};
  Executor executor{};
  /// The cudaStream_t of a CUDA plan, on the current device. A run only enqueues work on it.
  void* stream = nullptr;
};

class POOLKIT_API Plan {
 public:
  /// One of the tensors that a run reads or writes.
  struct Operand {
    std::string_view name{};
    TensorDesc desc{};
    bool is_result = false;
  };

  /// An empty plan, which refuses every use until another is assigned to it.
  Plan() = default;

  class Impl;
  /// For the library's own planning functions.
  explicit Plan(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

  bool empty() const { return impl_ == nullptr; }

  /// The result that run() writes; the first, where there are several.
  const TensorDesc& output() const;
  size_t workspace_size(const Executor& executor) const;
  /// Such as "avx2/channel_lanes", or "reference".
  std::string_view kernel_name() const;

  /// The tensors of run(), in its order, less those that this plan does not have.
  std::vector<Operand> operands() const;
  /// Runs a plan of any operator, on one address for each of operands().
  void execute(std::span<const void* const> addresses, const RunContext& context) const;
  Status try_execute(std::span<const void* const> addresses, const RunContext& context) const;
  Status try_execute(std::initializer_list<const void*> addresses,
                     const RunContext& context) const {
    return try_execute(std::span(addresses), context);
  }

 protected:
  const Impl& impl() const;

 private:
  std::shared_ptr<const Impl> impl_;
};

/// Host memory for the runs of a CPU plan: `plan.run(x, y, Workspace(plan))`.
class POOLKIT_API Workspace {
 public:
  Workspace() = default;
  explicit Workspace(const Plan& plan, const Executor& executor = default_executor());
  Status init(const Plan& plan, const Executor& executor = default_executor());

  operator RunContext() const { return {buffer_.bytes(), executor_, nullptr}; }

 private:
  Buffer buffer_;
  Executor executor_;
};

}  // namespace poolkit
