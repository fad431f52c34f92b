// What the three kinds of ROIAlign share in the frame of roi/forward.h. Each lane does the
// reference's operations in the reference's order, so the result has its bits.
#pragma once

#include "cuda/roi/forward.h"
#include "cuda/roi/sample_binning.h"

namespace poolkit::cuda {

/// A Sample, with offsets in place of its cells.
template <class V>
struct alignas(16) CellPair {
  typename V::Offset low, high;
  typename V::Real low_weight, high_weight;

  POOLKIT_DEVICE static CellPair of(const Sample<typename V::Real>& sample,
                                    typename V::Offset stride) {
    return {sample.low * stride, sample.high * stride, sample.low_weight, sample.high_weight};
  }
};

/// Calls visit(lane, a, b, c, d) with the weighted corners of a sample.
template <class V, class Load, class Visit>
POOLKIT_DEVICE void visit_corners(const CellPair<V>& y, const CellPair<V>& x, const Load& load,
                                  const Visit& visit) {
  const typename V::Elements a = load(y.low + x.low), b = load(y.low + x.high),
                             c = load(y.high + x.low), d = load(y.high + x.high);
  for (int lane = 0; lane < V::kLanes; ++lane) {
    visit(lane, (y.low_weight * x.low_weight) * to_real(a[lane]),
          (y.low_weight * x.high_weight) * to_real(b[lane]),
          (y.high_weight * x.low_weight) * to_real(c[lane]),
          (y.high_weight * x.high_weight) * to_real(d[lane]));
  }
}

/// The samples of a bin that may lie on the map, and where the table has those of that bin.
struct alignas(16) BinSamples {
  Span samples;
  int32_t first_entry;  ///< If the patch has too many, the complement of the bin's number.
};

/// The samples of a patch along one side. A `Side` has the type Entry, grid(), samples(bin) and
/// entry(bin, i), and reads the geometry when asked.
template <class Side>
class SampleTable {
  using Entry = typename Side::Entry;
  static_assert(tuning::kTabulatedSamples <= tuning::kThreads, "A thread fills one entry.");

 public:
  SampleTable(int bins, Sampling sampling, SharedArena& shared)
      : bins_(shared.take<BinSamples>(bins)),
        entries_(shared.take<Entry>(capacity(bins, sampling))) {}

  POOLKIT_DEVICE void fill(const Side& side, Span bins, int thread) const {
    const auto grid = static_cast<int>(side.grid());
    const bool holds = int64_t{bins.size()} * grid <= entries_.size();
    if (thread < bins.size()) {
      const int32_t bin = bins.begin + thread;
      bins_.set(thread, {Span::of(side.samples(bin)), holds ? thread * grid : ~bin});
    }
    if (holds && thread < bins.size() * grid) {
      entries_.set(thread, side.entry(bins.begin + thread / grid, thread % grid));
    }
  }

  /// Bins are counted from the patch's first.
  POOLKIT_DEVICE BinSamples operator[](int bin) const { return bins_.get(bin); }

  POOLKIT_DEVICE Entry entry(const Side& side, const BinSamples& of, int i) const {
    return of.first_entry >= 0 ? entries_.get(of.first_entry + i) : side.entry(~of.first_entry, i);
  }

  /// Calls visit(entry) for each sample of a bin.
  template <class Visit>
  POOLKIT_DEVICE void for_each(const Side& side, const BinSamples& of, const Visit& visit) const {
    POOLKIT_NO_UNROLL
    for (int i = of.samples.begin; i < of.samples.end; ++i) visit(entry(side, of, i));
  }

 private:
  static int capacity(int bins, Sampling sampling) {
    const int64_t most = tuning::kTabulatedSamples;
    return static_cast<int>(sampling.ratio > 0 ? std::min(bins * sampling.ratio, most) : most);
  }

  Shared<BinSamples> bins_;
  Shared<Entry> entries_;
};

/// A side that runs along an axis of the map.
template <class V>
struct UprightSide {
  using Entry = CellPair<V>;

  POOLKIT_DEVICE int64_t grid() const { return read_global(axis).grid(); }
  POOLKIT_DEVICE Range samples(int32_t bin) const { return read_global(axis).on_map(bin); }
  POOLKIT_DEVICE Entry entry(int32_t bin, int i) const {
    return Entry::of(read_global(axis).sample(bin, i), stride);
  }

  const SampleAxis<typename V::Real>* axis;
  typename V::Offset stride;
};

/// The base of each kind's operator.
template <class V, class Kind, int kAxes>
class Sampler {
 public:
  using Binning = SampleBinning<Kind, typename V::Real>;
  using Result = typename V::Elements;
  using Samples = Patch<typename Binning::Bins>;
  static constexpr int kUnpackedResidentBlocks = kAxes == 3 && V::kLanes > 4 ? 1 : 2;

  static int64_t reads_per_bin(const Kind& problem) {
    const int64_t ratio = problem.sampling.ratio;
    const int64_t along_one = 2 * (ratio > 0 ? ratio : tuning::kTypicalSamplingRatio);
    return along_one * along_one * (kAxes == 3 ? along_one : 1);
  }
  static const void* map(const RoiAlignData& data, int level) { return data.maps[level]; }

  Sampler(const Kind& problem, const RoiAlignData& data)
      : out_(data.out, pooled_layout(problem.regions, problem.regions.pooled)) {}

  POOLKIT_DEVICE static Result bad_result() { return all_nan<V>(); }

  POOLKIT_DEVICE void store(const Axes<typename V::Offset>& bin, const Result& result) const {
    out_.store(bin, result);
  }

 protected:
  POOLKIT_DEVICE static Result average(const Samples* patch, const typename V::Reals& sums) {
    return to_elements<typename V::Element>(divided(sums, read_global(&patch->bins).divisor()));
  }

 private:
  View<V> out_;
};

}  // namespace poolkit::cuda
