// Puts the max pooling operators together from one or two passes.
#include "cuda/choose.h"

#include <cstddef>

#include "cuda/device/layout.h"
#include "cuda/max_pool/passes.h"
#include "cuda/tuning.h"
#include "cuda/window/extents.h"
#include "cuda/window/span_maxima.h"

namespace poolkit::cuda {
namespace {

class OnePass {
 public:
  OnePass(const MaxPoolProblem& problem, int /*slots*/, Arena& /*arena*/) : problem_(problem) {}

  void run(const MaxPoolProblem::Data& data, const RunContext& context) const {
    launch_pass(problem_, data, context.stream);
  }

 private:
  const MaxPoolProblem& problem_;
};

// The output of a pass, in the workspace and in the layout of the pass's input.
struct Intermediate {
  Intermediate(const Windows& windows, const Strides& x, DType dtype, Arena& arena)
      : strides(Layout::dense(out_extents(windows), x.c == 1).as_strides()),
        data(
            arena.take<std::byte>(saturating_mul(count_of(out_extents(windows)), size_of(dtype)))) {
  }

  Strides strides;
  void* data;
};

// Large overlapping windows share their rows: the maxima along rows first, then across them.
class TwoPasses {
 public:
  static bool suits(const MaxPoolProblem& problem) {
    const auto reads = [](const Windows& windows) {
      return static_cast<double>(count_of(out_extents(windows))) *
             static_cast<double>(windows.taps());
    };
    const Windows& windows = problem.windows;
    return problem.index_kind == IndexKind::kNone && windows.w.out <= windows.w.in &&
           reads(windows) >= tuning::kGainWorthTwoPasses *
                                 (reads(along_rows(windows)) + reads(across_rows(windows)));
  }

  TwoPasses(const MaxPoolProblem& problem, int /*slots*/, Arena& arena)
      : first_(problem),
        second_(problem),
        rows_(along_rows(problem.windows), problem.x, problem.dtype, arena) {
    first_.windows = along_rows(problem.windows);
    second_.windows = across_rows(problem.windows);
    first_.out = second_.x = rows_.strides;
  }

  void run(const MaxPoolProblem::Data& data, const RunContext& context) const {
    launch_pass(first_, {data.x, rows_.data, nullptr}, context.stream);
    launch_pass(second_, {rows_.data, data.out, nullptr}, context.stream);
  }

 private:
  static WindowAxis unpooled(int64_t extent) { return {.in = extent, .out = extent}; }

  static Windows along_rows(Windows windows) {
    windows.d = unpooled(windows.d.in);
    windows.h = unpooled(windows.h.in);
    return windows;
  }

  static Windows across_rows(Windows windows) {
    windows.w = unpooled(windows.w.out);
    return windows;
  }

  MaxPoolProblem first_, second_;
  Intermediate rows_;
};

// The gradient from the input: a forward pass that keeps only the winning taps, then a gather.
class FindThenGather {
 public:
  FindThenGather(const MaxPoolGradProblem& problem, int /*slots*/, Arena& arena)
      : tap_dtype_(problem.windows.taps() <= UINT8_MAX ? DType::kUInt8 : DType::kInt32),
        taps_(problem.windows, problem.x, tap_dtype_, arena),
        find_{problem.dtype, problem.windows, IndexKind::kWindow, tap_dtype_,
              problem.x,     taps_.strides,   taps_.strides},
        gather_{problem.dtype,       problem.windows, IndexKind::kWindow, tap_dtype_,
                problem.grad_output, taps_.strides,   problem.grad_input},
        kernel_(*choose(gather_)) {
    const size_t size = kernel_.workspace_size(gather_, 1);
    workspace_ = {arena.take<std::byte>(static_cast<int64_t>(size)), size};
  }

  const char* name() const { return kernel_.name; }

  void run(const MaxPoolGradProblem::Data& data, const RunContext& context) const {
    launch_pass(find_, {data.x, nullptr, taps_.data}, context.stream);
    kernel_.run(gather_, {data.grad_output, taps_.data, data.grad_input},
                {workspace_, {}, context.stream});
  }

 private:
  DType tap_dtype_;
  Intermediate taps_;
  MaxPoolProblem find_;
  MaxPoolBackwardProblem gather_;
  Kernel<MaxPoolBackwardProblem> kernel_;
  std::span<std::byte> workspace_;
};

}  // namespace

template <>
KernelChoice<MaxPoolProblem> choose(const MaxPoolProblem& problem) {
  if (TwoPasses::suits(problem)) return kernel_of<TwoPasses, MaxPoolProblem>("cuda/two_passes");
  if (wants_teams(problem)) return span_maxima(problem);
  return kernel_of<OnePass, MaxPoolProblem>(pass_name(problem));
}

template <>
KernelChoice<MaxPoolGradProblem> choose(const MaxPoolGradProblem& problem) {
  Arena measuring;
  return kernel_of<FindThenGather, MaxPoolGradProblem>(
      FindThenGather(problem, 1, measuring).name());
}

}  // namespace poolkit::cuda
