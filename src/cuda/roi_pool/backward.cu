// The gradient of ROIPooling in the frame of roi/backward.h: a cell takes the gradient of each bin
// over it whose saved index names it.
#include "cuda/roi/backward.h"

#include "cuda/choose.h"
#include "cuda/device/index_view.h"
#include "cuda/roi/packed_input.h"
#include "cuda/roi_pool/binning.h"
#include "geometry/roi_problem.h"

namespace poolkit::cuda {
namespace {

template <class V>
struct Claim {
  using Offset = typename V::Offset;
  using Binning = CellBinning<typename V::Real>;

  void take_tables(TileShape /*patch*/, SharedArena& /*shared*/) {}

  POOLKIT_DEVICE Span trace(const BinAxis<typename V::Real>& axis, Span bins, int32_t cell,
                            int /*line*/) const {
    Span reaching{0, 0};
    POOLKIT_NO_UNROLL
    for (int32_t bin = bins.begin; bin < bins.end; ++bin) {
      if (axis.cells(bin).contains(cell)) reaching = reaching.through(bin);
    }
    return reaching;
  }

  POOLKIT_DEVICE void add(Offset box, const Axes<Offset>& cell, Line row, Line column,
                          typename V::Reals& sums) const {
    POOLKIT_NO_UNROLL
    for (int32_t y = row.bins.begin; y < row.bins.end; ++y) {
      POOLKIT_NO_UNROLL
      for (int32_t x = column.bins.begin; x < column.bins.end; ++x) {
        const Axes<Offset> bin{box, cell.c, 0, y, x};
        add_chosen<V>(indices.load(bin), cell.h * width + cell.w, grad_output.load(bin), sums);
      }
    }
  }

  View<V> grad_output;
  IndexView<V> indices;
  Offset width;
};

template <class V>
class PoolBackward {
  using Binning = typename Claim<V>::Binning;

 public:
  PoolBackward(const RoiPoolBackwardProblem& problem, int /*slots*/, Arena& arena)
      : problem_(problem),
        patches_(problem.regions, tuning::kBackwardPatchRows, /*with_bounds=*/true, arena),
        grad_output_(pooled_layout(problem.regions, problem.regions.pooled),
                     /*is_worth_copying=*/true, arena),
        indices_(pooled_layout(problem.regions, problem.indices), /*is_worth_copying=*/true,
                 arena) {}

  void run(const RoiPoolBackwardProblem::Data& data, const RunContext& context) const {
    const Regions& regions = problem_.regions;
    launch(PlacePatches(regions, Binning(problem_), data.boxes, patches_), context.stream);
    const Claim<V> claim{grad_output_.prepare(context.stream, data.grad_output),
                         indices_.prepare(context.stream, data.indices, problem_.index_dtype),
                         static_cast<typename V::Offset>(regions.maps[0].width)};
    launch(GatherPatches<V, Claim<V>>(claim, grad_output_.is_channels_last(), patches_, 0,
                                      map_layout(regions, 0), data.grad_input),
           context.stream);
  }

 private:
  const RoiPoolBackwardProblem& problem_;
  Patches<typename Binning::Bins> patches_;
  PackedInput<V> grad_output_;
  PackedInput<V, IndexView<V>> indices_;
};

}  // namespace

template <>
KernelChoice<RoiPoolBackwardProblem> choose(const RoiPoolBackwardProblem& problem) {
  return with_variant(problem.regions, problem.indices, []<class V>(V) {
    return kernel_of<PoolBackward<V>, RoiPoolBackwardProblem>(V::kName);
  });
}

}  // namespace poolkit::cuda
