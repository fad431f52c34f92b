// Sums in scan order with neighbouring results of a row in the lanes: planar rows, or pixels of few
// channels. A sum starts from zero, so the zeros that stand for padding change none of its bits.
#pragma once

#include <cstdint>

#include "cpu/avg_pool/addends.h"
#include "cpu/avg_pool/row_lanes/job.h"
#include "poolkit/plan.h"

namespace poolkit::cpu::POOLKIT_TARGET {

class RowLanes {
 public:
  static bool accepts(const AvgPoolProblem& problem);

  RowLanes(const AvgPoolProblem& problem, int slots, Arena& arena);

  void run(const AvgPoolProblem::Data& data, const RunContext& context) const;

 private:
  int64_t pixel_of(int64_t channels) const { return lanes_ == Lanes::kRow ? 1 : channels; }
  bool has_float_rows(const Strides& strides, int64_t pixel) const;
  bool may_overhang(const Tile& cells, int64_t slices, Range columns) const;
  Range columns_read(const Tile& tile) const;
  void sum_job(const RowJob& job, Range columns, int slot) const;
  void sum_tile(const AvgPoolProblem::Data& data, const Tile& tile, bool may_spill, int slot) const;

  AvgPoolProblem problem_;
  Windows sizes_;
  Lanes lanes_;
  int64_t readable_;
  bool is_spread_;
  TileShape shape_;
  int slots_;
  Addends addends_;
  SpanTables rows_;
  AxisTables<int32_t> firsts_, counts_;
  PerSlot<float> sums_, partial_sums_;
};

}  // namespace poolkit::cpu::POOLKIT_TARGET
