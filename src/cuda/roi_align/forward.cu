// ROIAlign of upright boxes.
#include "cuda/choose.h"
#include "cuda/roi/sampler.h"

namespace poolkit::cuda {
namespace {

template <class V>
class Align : public Sampler<V, UprightRegions, 2> {
  using Base = Sampler<V, UprightRegions, 2>;
  using Real = typename V::Real;
  using Strides = Axes<typename V::Offset>;
  using Samples = typename Base::Samples;

 public:
  static constexpr int kResidentBlocks = V::kLanes > 4 ? 3 : 4;

  Align(const RoiAlignProblem& problem, const RoiAlignData& data, TileShape patch,
        SharedArena& shared)
      : Base(problem, data),
        mode_(problem.mode),
        y_(patch.rows, problem.sampling, shared),
        x_(patch.columns, problem.sampling, shared) {}

  POOLKIT_DEVICE void tabulate(const Samples* patch, const Strides& strides, int thread) const {
    y_.fill({&patch->bins.y, strides.h}, read_global(&patch->own.rows), thread);
    x_.fill({&patch->bins.x, strides.w}, read_global(&patch->own.columns), thread);
  }

  template <class Load>
  POOLKIT_DEVICE typename V::Elements pool(const Samples* patch, const Strides& strides,
                                           const Load& load, int row, int column) const {
    const BinSamples rows = y_[row], columns = x_[column];
    const auto for_each_sample = [&](const auto& visit) {
      y_.for_each({&patch->bins.y, strides.h}, rows, [&](const CellPair<V>& y) {
        x_.for_each({&patch->bins.x, strides.w}, columns,
                    [&](const CellPair<V>& x) { visit_corners(y, x, load, visit); });
      });
    };
    if (mode_ == RoiAlignMode::kAverage) {
      auto sums = V::Reals::all(0);
      for_each_sample(
          [&](int lane, Real a, Real b, Real c, Real d) { sums[lane] += ((a + b) + c) + d; });
      return Base::average(patch, sums);
    }
    // A sample off the map counts as zero, and so does a bin without samples.
    const int64_t on_map = int64_t{rows.samples.size()} * columns.samples.size();
    const bool has_zero = on_map == 0 || on_map < read_global(&patch->bins).per_bin();
    auto best = V::Reals::all(has_zero ? 0 : kLowest<Real>);
    for_each_sample([&](int lane, Real a, Real b, Real c, Real d) {
      best[lane] =
          larger(best[lane], mode_ == RoiAlignMode::kMaxCorner ? larger(larger(a, b), larger(c, d))
                                                               : ((a + b) + c) + d);
    });
    return to_elements<typename V::Element>(best);
  }

 private:
  RoiAlignMode mode_;
  SampleTable<UprightSide<V>> y_, x_;
};

}  // namespace

template <>
KernelChoice<RoiAlignProblem> choose(const RoiAlignProblem& problem) {
  return roi_forward<Align>(problem);
}

}  // namespace poolkit::cuda
