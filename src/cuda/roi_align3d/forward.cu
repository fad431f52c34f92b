// ROIAlign on a volume. A patch lies in one slice of its box's bins.
#include "cuda/choose.h"
#include "cuda/roi/sampler.h"

namespace poolkit::cuda {
namespace {

template <class V>
class AlignVolume : public Sampler<V, VolumeRegions, 3> {
  using Base = Sampler<V, VolumeRegions, 3>;
  using Real = typename V::Real;
  using Strides = Axes<typename V::Offset>;
  using Samples = typename Base::Samples;

 public:
  static constexpr int kResidentBlocks = 3;

  AlignVolume(const VolumeRegions& problem, const RoiAlignData& data, TileShape patch,
              SharedArena& shared)
      : Base(problem, data),
        z_(1, problem.sampling, shared),
        y_(patch.rows, problem.sampling, shared),
        x_(patch.columns, problem.sampling, shared) {}

  POOLKIT_DEVICE void tabulate(const Samples* patch, const Strides& strides, int thread) const {
    const BinSpans own = read_global(&patch->own);
    z_.fill({&patch->bins.z, strides.d}, {own.slice, own.slice + 1}, thread);
    y_.fill({&patch->bins.y, strides.h}, own.rows, thread);
    x_.fill({&patch->bins.x, strides.w}, own.columns, thread);
  }

  template <class Load>
  POOLKIT_DEVICE typename V::Elements pool(const Samples* patch, const Strides& strides,
                                           const Load& load, int row, int column) const {
    const BinSamples rows = y_[row], columns = x_[column];
    auto sums = V::Reals::all(0);
    if (rows.samples.empty() || columns.samples.empty()) return Base::average(patch, sums);
    z_.for_each({&patch->bins.z, strides.d}, z_[0], [&](const CellPair<V>& z) {
      y_.for_each({&patch->bins.y, strides.h}, rows, [&](const CellPair<V>& y) {
        const CellPair<V> front = in_slice(z.low, z.low_weight, y),
                          back = in_slice(z.high, z.high_weight, y);
        x_.for_each({&patch->bins.x, strides.w}, columns, [&](const CellPair<V>& x) {
          typename V::Reals sample;
          visit_corners(front, x, load, [&](int lane, Real a, Real b, Real c, Real d) {
            sample[lane] = ((a + b) + c) + d;
          });
          visit_corners(back, x, load, [&](int lane, Real a, Real b, Real c, Real d) {
            sums[lane] += (((sample[lane] + a) + b) + c) + d;
          });
        });
      });
    });
    return Base::average(patch, sums);
  }

 private:
  POOLKIT_DEVICE static CellPair<V> in_slice(typename V::Offset slice, Real weight,
                                             const CellPair<V>& y) {
    return {slice + y.low, slice + y.high, weight * y.low_weight, weight * y.high_weight};
  }

  SampleTable<UprightSide<V>> z_, y_, x_;
};

}  // namespace

template <>
KernelChoice<RoiAlign3dProblem> choose(const RoiAlign3dProblem& problem) {
  return roi_forward<AlignVolume>(problem);
}

}  // namespace poolkit::cuda
