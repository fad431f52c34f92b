// Channels-last kernels that meet each pair of a window and a tap where it lies in the tensors.
// Nothing passes through scratch, but overlapping windows share no work.
#pragma once

#include <cstdint>

#include "core/arena.h"
#include "cpu/max_pool/direct/walk.h"
#include "geometry/max_pool_problem.h"
#include "poolkit/plan.h"

namespace poolkit::cpu::POOLKIT_TARGET {

/// It loses a NaN, so it serves under nan_fallback.h.
class DirectForward {
 public:
  static bool accepts(const MaxPoolProblem& problem);

  DirectForward(const MaxPoolProblem& problem, int slots, Arena& arena);

  void run(const MaxPoolProblem::Data& data, const RunContext& context) const;

 private:
  const MaxPoolProblem& problem_;
  int slots_;
  PixelWalk walk_;
};

class DirectBackward {
 public:
  static bool accepts(const MaxPoolBackwardProblem& problem);

  DirectBackward(const MaxPoolBackwardProblem& problem, int slots, Arena& arena);

  void run(const MaxPoolBackwardProblem::Data& data, const RunContext& context) const;

 private:
  const MaxPoolBackwardProblem& problem_;
  int slots_;
  PixelWalk walk_;
};

/// Both of the above, through the window indices of a few images at a time. It loses a NaN too.
class DirectGrad {
 public:
  static bool accepts(const MaxPoolGradProblem& problem);

  DirectGrad(const MaxPoolGradProblem& problem, int slots, Arena& arena);

  void run(const MaxPoolGradProblem::Data& data, const RunContext& context);

 private:
  const MaxPoolGradProblem& problem_;
  int64_t images_;
  MaxPoolProblem search_problem_;
  MaxPoolBackwardProblem gather_problem_;
  DirectForward search_;
  DirectBackward gather_;
  uint8_t* indices_;
};

}  // namespace poolkit::cpu::POOLKIT_TARGET
