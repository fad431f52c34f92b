// Fixed and adaptive averages, and their gradients. Each starts by filling its table.
#include "cuda/choose.h"

#include "cuda/avg_pool/channel_lanes.h"
#include "cuda/avg_pool/pairwise.h"
#include "cuda/avg_pool/staged.h"

namespace poolkit::cuda {
namespace {

template <class V, class Sum>
class OnePass {
 public:
  OnePass(const AvgPoolProblem& problem, int /*slots*/, Arena& arena)
      : problem_(problem), table_(problem, arena) {}

  void run(const AvgPoolProblem::Data& data, const RunContext& context) const {
    table_.fill(problem_, context.stream);
    launch(Sum(problem_, data, table_), context.stream);
  }

 private:
  const AvgPoolProblem& problem_;
  AverageTableFor<V> table_;
};

template <class V>
class AxisByAxis {
  using Real = typename V::Real;
  /// A pack of the wide type is 16 bytes.
  template <class T>
  using Sum = SumPairwise<Narrowed<V, 4, T>>;

 public:
  AxisByAxis(const AvgPoolProblem& problem, int /*slots*/, Arena& arena)
      : problem_(problem), table_(problem, arena), passes_(plan_passes(problem)) {
    for (size_t i = 0; i + 1 < passes_.size(); ++i) {
      between_.push_back(arena.take<Real>(count_of(passes_[i].to.extents)));
    }
  }

  void run(const AvgPoolProblem::Data& data, const RunContext& context) const {
    constexpr DType kWide = sizeof(Real) == 4 ? DType::kFloat32 : DType::kFloat64;
    table_.fill(problem_, context.stream);
    for (size_t i = 0; i < passes_.size(); ++i) {
      const bool is_last = i + 1 == passes_.size();
      const PassDuties duties{i == 0 && problem_.is_gradient, is_last && !problem_.is_gradient,
                              is_last ? problem_.dtype : kWide};
      void* const to = is_last ? data.to : between_[i];
      if (i == 0) {
        launch(Sum<typename V::Element>(passes_[i], duties, table_, data.from, to), context.stream);
      } else {
        launch(Sum<Real>(passes_[i], duties, table_, between_[i - 1], to), context.stream);
      }
    }
  }

 private:
  const AvgPoolProblem& problem_;
  AverageTableFor<V> table_;
  std::vector<Pass> passes_;
  std::vector<Real*> between_;
};

bool goes_axis_by_axis(const AvgPoolProblem& problem) {
  if (!problem.is_gradient) return problem.is_pairwise();
  return most_cells(problem.spans).count() > tuning::kMostTermsInOneGradientPass;
}

}  // namespace

template <>
KernelChoice<AvgPoolProblem> choose(const AvgPoolProblem& problem) {
  const Spans& spans = problem.spans;
  if (goes_axis_by_axis(problem)) {
    const bool fits = std::ranges::all_of(plan_passes(problem), [](const Pass& pass) {
      return pass.from.fits_32_bits() && pass.to.fits_32_bits();
    });
    return with_variant(problem.dtype, spans.channels, fits, []<class V>(V) {
      return kernel_of<AxisByAxis<V>, AvgPoolProblem>("cuda/pairwise");
    });
  }
  const bool fits = Layout::of(in_extents(spans), problem.from).fits_32_bits() &&
                    Layout::of(out_extents(spans), problem.to).fits_32_bits();
  if (fits && !problem.is_gradient && widens_to_float32(problem.dtype) &&
      are_far_apart(spans, problem.from)) {
    return with_float32_storage(problem.dtype, []<class T>(T) {
      return kernel_of<OnePass<Tuned<T>, SumStaged<T>>, AvgPoolProblem>("cuda/staged");
    });
  }
  return with_variant(problem.dtype, spans.channels, fits, [&]<class V>(V) {
    return problem.is_gradient
               ? kernel_of<OnePass<V, SumInScanOrder<V, true>>, AvgPoolProblem>(V::kName)
               : kernel_of<OnePass<V, SumInScanOrder<V, false>>, AvgPoolProblem>(V::kName);
  });
}

}  // namespace poolkit::cuda
