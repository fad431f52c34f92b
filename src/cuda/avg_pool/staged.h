// Averages in scan order of wide planar spans, such as whole planes. The order leaves each sum to
// one thread, whose reads would not coalesce. So a block first stages the terms of its results in
// shared memory, with each thread fetching the same term of one result after another.
#pragma once

#include "cuda/avg_pool/table.h"
#include "cuda/device/shared.h"
#include "cuda/window/sweep.h"

namespace poolkit::cuda {

template <class T>
class SumStaged {
  using V = Variant<T, 1, int32_t>;
  static_assert(kMostInScanOrder <= tuning::kThreads, "A thread fetches one term of a result.");

 public:
  SumStaged(const AvgPoolProblem& problem, const AvgPoolProblem::Data& data,
            const AverageTableFor<V>& table)
      : table_(table),
        sweep_(out_extents(problem.spans), /*channels_last=*/false),
        steps_(steps_of<int32_t>(problem.spans, problem.from)),
        from_(data.from, Layout::of(in_extents(problem.spans), problem.from)),
        to_(data.to, Layout::of(out_extents(problem.spans), problem.to)) {
    const Point most = most_cells(problem.spans);
    columns_ = Divisor<int>(most.w);
    rows_ = Divisor<int>(most.h);
    slices_ = Divisor<int>(most.d);
    terms_ = static_cast<int>(most.count());
    together_ = tuning::kThreads / terms_;
    pitch_ = terms_ | 1;  // Odd, against bank conflicts.
    results_ = std::min(tuning::kStagedTerms / pitch_, tuning::kThreads);
    sources_ = shared_.take<Source>(results_);
    staged_ = shared_.take<float>(results_ * pitch_);
  }

  Grid grid() const { return {ceil_div(sweep_.count(), results_), shared_.size()}; }

  POOLKIT_DEVICE void operator()(int64_t block) const {
    const int32_t first = static_cast<int32_t>(block) * results_;
    const int count = std::min(sweep_.count() - first, results_);
    phase([&](int thread) {
      if (thread < count) sources_.set(thread, source_of(sweep_.position(first + thread)));
    });
    phase([&](int thread) { stage(count, thread); });
    last_phase([&](int thread) {
      if (thread >= count) return;
      typename V::Reals sum{};
      for (int term = 0; term < terms_; ++term) sum[0] += staged_.get(thread * pitch_ + term);
      const Axes<int32_t> result = sweep_.position(first + thread);
      to_.store(result, to_elements<T>(table_.averages(sum, result)));
    });
  }

 private:
  /// The offset of a result's first cell, and its real cells along each axis.
  struct alignas(16) Source {
    int32_t offset, slices, rows, columns;
  };

  POOLKIT_DEVICE Source source_of(const Axes<int32_t>& result) const {
    const auto d = read_global(&table_.d()[result.d].run),
               h = read_global(&table_.h()[result.h].run),
               w = read_global(&table_.w()[result.w].run);
    return {from_.strides().dot({result.n, result.c, d.first, h.first, w.first}), d.count, h.count,
            w.count};
  }

  /// A term that a result lacks is 0, which changes no sum that starts from 0.
  POOLKIT_DEVICE void stage(int count, int thread) const {
    constexpr int kInFlight = 8;
    int first = thread;
    const int k = columns_.peel(first), j = rows_.peel(first), i = slices_.peel(first);
    if (first >= together_) return;
    const int term = thread - first * terms_;
    const int32_t offset = steps_.dot({0, 0, i, j, k});
    from_.at({}).with_loader([&](const auto& load) {
      POOLKIT_NO_UNROLL
      for (; first < count; first += kInFlight * together_) {
        typename V::Elements cells[kInFlight] = {};
        POOLKIT_UNROLL
        for (int n = 0; n < kInFlight; ++n) {
          const Source source = sources_.get(std::min(first + n * together_, count - 1));
          if (i < source.slices && j < source.rows && k < source.columns) {
            cells[n] = load(source.offset + offset);
          }
        }
        POOLKIT_UNROLL
        for (int n = 0; n < kInFlight; ++n) {
          const int result = first + n * together_;
          if (result < count) staged_.set(result * pitch_ + term, to_real(cells[n][0]));
        }
      }
    });
  }

  AverageTableFor<V> table_;
  Sweep<int32_t> sweep_;
  Axes<int32_t> steps_;
  View<V> from_, to_;
  Divisor<int> columns_, rows_, slices_;
  int terms_, pitch_;
  int results_;   // Of a block.
  int together_;  // Results whose terms are fetched side by side.
  SharedArena shared_;
  Shared<Source> sources_;
  Shared<float> staged_;
};

}  // namespace poolkit::cuda
