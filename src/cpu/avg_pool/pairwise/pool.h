// Sums of many terms, an axis at a time. A tile's depth and height are summed a stretch of columns
// at a time, into a line for each row of results; each line is then summed along its width.
#pragma once

#include <cstdint>

#include "cpu/avg_pool/addends.h"
#include "cpu/avg_pool/pairwise/sliding.h"
#include "poolkit/plan.h"

namespace poolkit::cpu::POOLKIT_TARGET {

class Pairwise {
 public:
  Pairwise(const AvgPoolProblem& problem, int slots, Arena& arena);

  void run(const AvgPoolProblem::Data& data, const RunContext& context) const;

 private:
  struct Work;
  struct Runs;

  TileShape choose_shape(int slots) const;
  TileShape choose_stretch() const;
  int64_t look_ahead(const Work& work, const Cells& from, int64_t pitch, int64_t terms) const;
  static Runs runs_of(const Work& work, Range columns, const Strides& from, int64_t to_plane);
  Cells sum_depth(const Work& work, const Tile& cells, int64_t slices) const;
  void sum_height(const Work& work, const Tile& cells, int64_t slices) const;
  void slide_transposed(const Work& work, const SlidingSpans& spans, int64_t lines) const;
  void sum_width(const Work& work) const;
  void store(const Work& work, void* tensor) const;

  AvgPoolProblem problem_;
  Windows sizes_;
  Lanes lanes_;
  /// Of results, and of the cells that are in hand at once.
  TileShape shape_, stretch_;
  int slots_;
  int64_t rows_per_copy_;
  Addends addends_;
  SpanTables rows_, columns_;
  PerSlot<float> slice_, lines_, sums_, scratch_, sliding_;
};

}  // namespace poolkit::cpu::POOLKIT_TARGET
