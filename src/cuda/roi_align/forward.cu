// ROIAlign in the frame of roi/forward.h. Each lane does the reference's operations in the
// reference's order, so the result has its bits.
#include "cuda/roi/forward.h"

#include "cuda/choose.h"
#include "cuda/device/maxima.h"
#include "cuda/roi_align/binning.h"
#include "geometry/roi_problem.h"

namespace poolkit::cuda {
namespace {

// The samples of a patch along one axis. Bins are counted from the patch's first.
template <class Real>
class SampleTable {
 public:
  SampleTable(int bins, Sampling sampling, SharedArena& shared)
      : on_map_(shared.take<Span>(bins)), samples_(shared.take<Entry>(capacity(bins, sampling))) {}

  POOLKIT_DEVICE void fill(const SampleAxis<Real>& axis, Span bins, int thread) const {
    if (thread < bins.size()) on_map_.set(thread, Span::of(axis.on_map(bins.begin + thread)));
    const auto grid = static_cast<int>(axis.grid());
    if (holds(axis, bins) && thread < bins.size() * grid) {
      samples_.set(thread, {axis.sample(bins.begin + thread / grid, thread % grid)});
    }
  }

  POOLKIT_DEVICE Span on_map(int bin) const { return on_map_.get(bin); }

  POOLKIT_DEVICE Sample<Real> sample(const SampleAxis<Real>& axis, Span bins, int bin,
                                     int i) const {
    return holds(axis, bins) ? samples_.get(bin * static_cast<int>(axis.grid()) + i).sample
                             : axis.sample(bins.begin + bin, i);
  }

 private:
  static_assert(tuning::kTabulatedSamples <= tuning::kThreads, "A thread fills one entry.");

  struct alignas(16) Entry {
    Sample<Real> sample;
  };

  static int capacity(int bins, Sampling sampling) {
    const int64_t most = tuning::kTabulatedSamples;
    return static_cast<int>(sampling.ratio > 0 ? std::min(bins * sampling.ratio, most) : most);
  }

  POOLKIT_DEVICE bool holds(const SampleAxis<Real>& axis, Span bins) const {
    return bins.size() * axis.grid() <= samples_.size();
  }

  Shared<Span> on_map_;
  Shared<Entry> samples_;
};

template <class V>
class Align {
  using Real = typename V::Real;
  using Offset = typename V::Offset;
  using Reals = typename V::Reals;

 public:
  using Binning = SampleBinning<Real>;
  using Result = typename V::Elements;
  using Samples = Patch<BoxSamples<Real>>;

  static int64_t reads_per_bin(const RoiAlignProblem& problem) {
    const int64_t ratio =
        problem.sampling.ratio > 0 ? problem.sampling.ratio : tuning::kTypicalSamplingRatio;
    return 4 * ratio * ratio;
  }
  static const void* map(const RoiAlignProblem::Data& data, int level) { return data.maps[level]; }

  Align(const RoiAlignProblem& problem, const RoiAlignProblem::Data& data, TileShape patch,
        SharedArena& shared)
      : mode_(problem.mode),
        y_(patch.rows, problem.sampling, shared),
        x_(patch.columns, problem.sampling, shared),
        out_(data.out, pooled_layout(problem.regions, problem.regions.pooled)) {}

  POOLKIT_DEVICE void tabulate(const Samples& patch, int thread) const {
    y_.fill(patch.bins.y, patch.rows, thread);
    x_.fill(patch.bins.x, patch.columns, thread);
  }

  POOLKIT_DEVICE Result pool(const Samples& patch, const View<V>& map, const Axes<Offset>& plane,
                             int row, int column) const {
    return to_elements<typename V::Element>(mode_ == RoiAlignMode::kAverage
                                                ? average(patch, map, plane, row, column)
                                                : maximum(patch, map, plane, row, column));
  }

  POOLKIT_DEVICE static Result bad_result() { return all_nan<V>(); }

  POOLKIT_DEVICE void store(const Axes<Offset>& bin, const Result& result) const {
    out_.store(bin, result);
  }

 private:
  /// Calls visit(lane, a, b, c, d) with the weighted corners of each sample that is on the map.
  template <class Visit>
  POOLKIT_DEVICE void for_each_sample(const Samples& patch, const View<V>& map,
                                      const Axes<Offset>& plane, int row, int column,
                                      const Visit& visit) const {
    const Span rows = y_.on_map(row), columns = x_.on_map(column);
    const Offset down = map.strides().h, across = map.strides().w;
    map.at(plane).with_loader([&](const auto& load) {
      POOLKIT_NO_UNROLL
      for (int i = rows.begin; i < rows.end; ++i) {
        const Sample<Real> y = y_.sample(patch.bins.y, patch.rows, row, i);
        POOLKIT_NO_UNROLL
        for (int j = columns.begin; j < columns.end; ++j) {
          const Sample<Real> x = x_.sample(patch.bins.x, patch.columns, column, j);
          const Result a = load(y.low * down + x.low * across);
          const Result b = load(y.low * down + x.high * across);
          const Result c = load(y.high * down + x.low * across);
          const Result d = load(y.high * down + x.high * across);
          for (int lane = 0; lane < V::kLanes; ++lane) {
            visit(lane, (y.low_weight * x.low_weight) * to_real(a[lane]),
                  (y.low_weight * x.high_weight) * to_real(b[lane]),
                  (y.high_weight * x.low_weight) * to_real(c[lane]),
                  (y.high_weight * x.high_weight) * to_real(d[lane]));
          }
        }
      }
    });
  }

  POOLKIT_DEVICE Reals average(const Samples& patch, const View<V>& map, const Axes<Offset>& plane,
                               int row, int column) const {
    auto sums = Reals::all(0);
    for_each_sample(patch, map, plane, row, column, [&](int lane, Real a, Real b, Real c, Real d) {
      sums[lane] += ((a + b) + c) + d;
    });
    for (Real& sum : sums.lanes) sum /= patch.bins.divisor();
    return sums;
  }

  POOLKIT_DEVICE Reals maximum(const Samples& patch, const View<V>& map, const Axes<Offset>& plane,
                               int row, int column) const {
    // A sample off the map counts as zero, and so does a bin without samples.
    const int64_t on_map = int64_t{y_.on_map(row).size()} * x_.on_map(column).size();
    auto best = Reals::all(on_map == 0 || on_map < patch.bins.per_bin() ? 0 : kLowest<Real>);
    for_each_sample(patch, map, plane, row, column, [&](int lane, Real a, Real b, Real c, Real d) {
      best[lane] =
          larger(best[lane], mode_ == RoiAlignMode::kMaxCorner ? larger(larger(a, b), larger(c, d))
                                                               : ((a + b) + c) + d);
    });
    return best;
  }

  RoiAlignMode mode_;
  SampleTable<Real> y_, x_;
  View<V> out_;
};

}  // namespace

template <>
KernelChoice<RoiAlignProblem> choose(const RoiAlignProblem& problem) {
  return with_variant(problem.regions, {}, []<class V>(V) {
    return kernel_of<RoiForward<V, Align<V>, RoiAlignProblem>, RoiAlignProblem>(V::kName);
  });
}

}  // namespace poolkit::cuda
