// Sums in scan order with one channel to a lane, for any spans. Every term of a result is a few
// contiguous vectors: in a channels-last tensor, or in scratch.
#pragma once

#include "cpu/avg_pool/addends.h"
#include "cpu/avg_pool/channel_lanes/job.h"
#include "poolkit/plan.h"

namespace poolkit::cpu::POOLKIT_TARGET {

class ChannelLanes {
 public:
  static bool accepts(const AvgPoolProblem& problem) { return !problem.is_pairwise(); }

  ChannelLanes(const AvgPoolProblem& problem, int slots, Arena& arena);

  void run(const AvgPoolProblem::Data& data, const RunContext& context) const;

 private:
  PixelJob job_for(const Tile& tile, const Cells& from, int64_t slices, int slot) const;
  bool may_overhang(const Tile& cells, int64_t slices) const;
  void sum_in_place(const AvgPoolProblem::Data& data, const Tile& tile, int slot) const;
  void sum_through_scratch(const AvgPoolProblem::Data& data, const Tile& tile, int slot) const;

  AvgPoolProblem problem_;
  Windows sizes_;
  bool is_in_place_;
  TileShape shape_;
  int slots_;
  Addends addends_;
  SpanTables rows_, columns_;
  PerSlot<float> sums_;
};

}  // namespace poolkit::cpu::POOLKIT_TARGET
