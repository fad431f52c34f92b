// The gradient of ROIAlign in the frame of roi/backward.h. Bilinear weights are separable, so all
// that a bin gives to a cell is its gradient times one weight for the row and one for the column.
// That reorders the reference's sum, which a gradient may do.
#include "cuda/roi/backward.h"

#include "cuda/choose.h"
#include "cuda/roi/packed_input.h"
#include "cuda/roi_align/binning.h"
#include "geometry/roi_problem.h"

namespace poolkit::cuda {
namespace {

template <class V>
class Spread {
  using Real = typename V::Real;
  using Offset = typename V::Offset;

 public:
  using Binning = SampleBinning<Real>;

  explicit Spread(const View<V>& grad_output) : grad_output_(grad_output) {}

  void take_tables(TileShape patch, SharedArena& shared) {
    pitch_ = std::max(patch.rows, patch.columns) | 1;  // Odd, against bank conflicts.
    weights_ = shared.take<Real>(tuning::kThreads * pitch_);
  }

  POOLKIT_DEVICE Span trace(const SampleAxis<Real>& axis, Span bins, int32_t cell, int line) const {
    Span reaching{0, 0};
    POOLKIT_NO_UNROLL
    for (int32_t bin = bins.begin; bin < bins.end; ++bin) {
      const Share share = share_of(axis, bin, cell);
      if (share.is_touched) reaching = reaching.through(bin);
      if (!reaching.empty()) weights_.set(line * pitch_ + bin - reaching.begin, share.weight);
    }
    return reaching;
  }

  POOLKIT_DEVICE void add(Offset box, const Axes<Offset>& cell, Line row, Line column,
                          typename V::Reals& sums) const {
    grad_output_.at({box, cell.c}).with_loader([&](const auto& load) {
      POOLKIT_NO_UNROLL
      for (int32_t y = row.bins.begin; y < row.bins.end; ++y) {
        const Real row_weight = weight(row, y);
        POOLKIT_UNROLL_TWICE
        for (int32_t x = column.bins.begin; x < column.bins.end; ++x) {
          const Real both = row_weight * weight(column, x);
          const typename V::Elements gradient = load(grad_output_.strides().dot({0, 0, 0, y, x}));
          for (int lane = 0; lane < V::kLanes; ++lane) sums[lane] += both * to_real(gradient[lane]);
        }
      }
    });
  }

 private:
  struct Share {
    bool is_touched = false;
    Real weight = 0;
  };

  /// The mean weight that the samples of a bin give to a cell.
  POOLKIT_DEVICE static Share share_of(const SampleAxis<Real>& axis, int32_t bin, int32_t cell) {
    Share share;
    if (!axis.cells({bin, bin + 1}).contains(cell)) return share;
    const Span samples = Span::of(axis.on_map(bin));
    POOLKIT_NO_UNROLL
    for (int32_t i = samples.begin; i < samples.end; ++i) {
      const Sample<Real> sample = axis.sample(bin, i);
      if (sample.low != cell && sample.high != cell) continue;
      share = {true, share.weight + (sample.low == cell ? sample.low_weight : sample.high_weight)};
    }
    share.weight /= static_cast<Real>(axis.grid());
    return share;
  }

  POOLKIT_DEVICE Real weight(Line line, int32_t bin) const {
    return weights_.get(line.number * pitch_ + bin - line.bins.begin);
  }

  View<V> grad_output_;
  int pitch_ = 0;
  Shared<Real> weights_;
};

template <class V>
class AlignBackward {
  using Binning = typename Spread<V>::Binning;

 public:
  AlignBackward(const RoiAlignBackwardProblem& problem, int /*slots*/, Arena& arena)
      : problem_(problem),
        patches_(problem.regions, tuning::kBackwardPatchRows, /*with_bounds=*/true, arena),
        grad_output_(pooled_layout(problem.regions, problem.regions.pooled),
                     /*is_worth_copying=*/true, arena) {}

  void run(const RoiAlignBackwardProblem::Data& data, const RunContext& context) const {
    const Regions& regions = problem_.regions;
    launch(PlacePatches(regions, Binning(problem_), data.boxes, patches_), context.stream);
    const Spread<V> spread(grad_output_.prepare(context.stream, data.grad_output));
    for (int level = 0; level < regions.level_count; ++level) {
      launch(GatherPatches<V, Spread<V>>(spread, grad_output_.is_channels_last(), patches_, level,
                                         map_layout(regions, level), data.grad_maps[level]),
             context.stream);
    }
  }

 private:
  const RoiAlignBackwardProblem& problem_;
  Patches<typename Binning::Bins> patches_;
  PackedInput<V> grad_output_;
};

}  // namespace

template <>
KernelChoice<RoiAlignBackwardProblem> choose(const RoiAlignBackwardProblem& problem) {
  return with_variant(problem.regions, {}, []<class V>(V) {
    return kernel_of<AlignBackward<V>, RoiAlignBackwardProblem>(V::kName);
  });
}

}  // namespace poolkit::cuda
