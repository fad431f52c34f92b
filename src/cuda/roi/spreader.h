// What the gradients of the three kinds of ROIAlign share in the frame of roi/backward.h. All that
// a bin gives to a cell is its gradient times one weight, which merges those of its samples. That
// reorders the reference's sum, which a gradient may do, and so it may also fuse its multiplies.
#pragma once

#include <cmath>

#include "cuda/roi/backward.h"
#include "cuda/roi/packed_input.h"
#include "cuda/roi/sample_binning.h"

namespace poolkit::cuda {

/// The weight that one or more samples give to a cell. Even a zero one passes on a NaN.
template <class Real>
struct Share {
  bool is_touched = false;
  Real weight = 0;

  POOLKIT_DEVICE static Share of(const Sample<Real>& sample, int32_t cell) {
    if (sample.low == cell) return {true, sample.low_weight};
    return sample.high == cell ? Share{true, sample.high_weight} : Share{};
  }
};

/// The base of each kind's operator.
template <class V, class Kind>
class Spreader {
 public:
  using Binning = SampleBinning<Kind, typename V::Real>;
  using Samples = Patch<typename Binning::Bins>;

  Spreader() = default;
  Spreader(const View<V>& grad_output, bool channels_last)
      : grad_output_(grad_output), channels_last_(channels_last) {}

 protected:
  void set_walk(TileShape tile) { walk_ = {tile, channels_last_}; }

  /// For each of a thread's cells and each patch, reach(cell, patch) gives the bins that reach the
  /// cell. Unless they are empty, weigh(bins, add) calls add(row of a bin, its column, its weight).
  template <class Reach, class Weigh>
  POOLKIT_DEVICE void spread(const Batch<V>& batch, int thread, const Reach& reach,
                             const Weigh& weigh) const {
    walk_(batch.tile, thread, [&](Spot cell) {
      typename V::Reals sums = batch.sums.get(cell.slot);
      POOLKIT_NO_UNROLL
      for (int patch = 0; patch < batch.count; ++patch) {
        const auto bins = reach(cell, patch);
        if (bins.empty()) continue;
        grad_output_.at(batch.first_bin(patch, cell.channel)).with_loader([&](const auto& load) {
          weigh(bins, [&](int32_t y, int32_t x, typename V::Real weight) {
            const typename V::Elements gradient = load(grad_output_.strides().dot({0, 0, 0, y, x}));
            for (int lane = 0; lane < V::kLanes; ++lane) {
              sums[lane] = std::fma(weight, to_real(gradient[lane]), sums[lane]);
            }
          });
        });
      }
      batch.sums.set(cell.slot, sums);
    });
  }

 private:
  View<V> grad_output_;
  bool channels_last_ = false;
  TileWalk<V> walk_;
};

template <class V, class Op, class Problem>
class AlignBackward {
 public:
  AlignBackward(const Problem& problem, int /*slots*/, Arena& arena)
      : frame_(problem, arena),
        grad_output_(pooled_layout(problem.regions, problem.regions.pooled),
                     /*is_worth_copying=*/true, arena) {}

  void run(const RoiAlignBackwardData& data, const RunContext& context) const {
    frame_.run(
        Op(grad_output_.prepare(context.stream, data.grad_output), grad_output_.is_channels_last()),
        data.boxes, data.grad_maps, context.stream);
  }

 private:
  RoiBackward<V, Op> frame_;
  PackedInput<V> grad_output_;
};

template <template <class, class> class Op, class Kind, class Problem>
Kernel<Problem> align_backward(const Problem& problem) {
  return with_variant(problem.regions, {}, []<class V>(V) {
    return kernel_of<AlignBackward<V, Op<V, Kind>, Problem>, Problem>(V::kName);
  });
}

}  // namespace poolkit::cuda
