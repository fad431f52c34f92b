// ROIAlign of rotated boxes. The tables hold positions in the box's own frame, and a thread turns
// each sample onto the map.
#include "cuda/choose.h"
#include "cuda/roi/sampler.h"

namespace poolkit::cuda {
namespace {

template <class Real, bool kIsDown>
struct RotatedSide {
  using Entry = Real;

  POOLKIT_DEVICE SampleLine<Real> line() const { return read_global(kIsDown ? &box->v : &box->u); }
  POOLKIT_DEVICE int64_t grid() const { return line().grid(); }
  POOLKIT_DEVICE Range samples(int32_t bin) const {
    const RotatedSamples<Real> whole = read_global(box);
    return line().samples_in(kIsDown ? whole.v_reach() : whole.u_reach(), bin);
  }
  POOLKIT_DEVICE Real entry(int32_t bin, int i) const { return line().position(bin, i); }

  const RotatedSamples<Real>* box;
};

template <class V>
class AlignRotated : public Sampler<V, RotatedRegions, 2> {
  using Base = Sampler<V, RotatedRegions, 2>;
  using Real = typename V::Real;
  using Strides = Axes<typename V::Offset>;
  using Samples = typename Base::Samples;

 public:
  static constexpr int kResidentBlocks = 3;

  AlignRotated(const RotatedRegions& problem, const RoiAlignData& data, TileShape patch,
               SharedArena& shared)
      : Base(problem, data),
        v_(patch.rows, problem.sampling, shared),
        u_(patch.columns, problem.sampling, shared) {}

  POOLKIT_DEVICE void tabulate(const Samples* patch, const Strides& /*strides*/, int thread) const {
    v_.fill({&patch->bins}, read_global(&patch->own.rows), thread);
    u_.fill({&patch->bins}, read_global(&patch->own.columns), thread);
  }

  template <class Load>
  POOLKIT_DEVICE typename V::Elements pool(const Samples* patch, const Strides& strides,
                                           const Load& load, int row, int column) const {
    const RotatedSamples<Real> box = read_global(&patch->bins);
    auto sums = V::Reals::all(0);
    if (u_[column].samples.empty()) return Base::average(patch, sums);
    v_.for_each({&patch->bins}, v_[row], [&](Real v) {
      BinSamples columns = u_[column];
      // A long row may only cross a narrow map.
      if (columns.samples.size() > kWarp) {
        columns.samples = Span::of(box.on_map(v, read_global(&patch->own.columns).begin + column));
      }
      u_.for_each({&patch->bins}, columns, [&](Real u) {
        const Real y = box.y(v, u), x = box.x(v, u);
        if (!box.rows.is_on_map(y) || !box.columns.is_on_map(x)) return;
        visit_corners(
            CellPair<V>::of(box.rows.sample_at(y), strides.h),
            CellPair<V>::of(box.columns.sample_at(x), strides.w), load,
            [&](int lane, Real a, Real b, Real c, Real d) { sums[lane] += ((a + b) + c) + d; });
      });
    });
    return Base::average(patch, sums);
  }

 private:
  SampleTable<RotatedSide<Real, /*kIsDown=*/true>> v_;
  SampleTable<RotatedSide<Real, /*kIsDown=*/false>> u_;
};

}  // namespace

template <>
KernelChoice<RoiAlignRotatedProblem> choose(const RoiAlignRotatedProblem& problem) {
  return roi_forward<AlignRotated>(problem);
}

}  // namespace poolkit::cuda
