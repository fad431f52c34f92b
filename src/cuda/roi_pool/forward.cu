// ROIPooling in the frame of roi/forward.h.
#include "cuda/roi/forward.h"

#include "cuda/choose.h"
#include "cuda/device/index_view.h"
#include "cuda/device/maxima.h"
#include "cuda/roi_pool/binning.h"
#include "geometry/roi_problem.h"

namespace poolkit::cuda {
namespace {

template <class V, bool kIndexed>
struct BinResult {
  typename V::Elements values;
};

template <class V>
struct BinResult<V, true> {
  typename V::Elements values;
  typename V::Offsets indices;
};

template <class V, bool kIndexed>
class Pool {
  using Offset = typename V::Offset;

 public:
  using Binning = CellBinning<typename V::Real>;
  using Result = BinResult<V, kIndexed>;
  using Cells = Patch<typename Binning::Bins>;
  static constexpr int kResidentBlocks = V::kLanes > 4 ? 3 : 4, kUnpackedResidentBlocks = 2;

  static int64_t reads_per_bin(const RoiPoolProblem& /*problem*/) {
    return tuning::kTypicalCellsPerBin;
  }
  static const void* map(const RoiPoolProblem::Data& data, int /*level*/) { return data.x; }

  Pool(const RoiPoolProblem& problem, const RoiPoolProblem::Data& data, TileShape patch,
       SharedArena& shared)
      : width_(static_cast<Offset>(problem.regions.maps[0].width)),
        rows_(shared.take<Span>(patch.rows)),
        columns_(shared.take<Span>(patch.columns)),
        out_(data.out, pooled_layout(problem.regions, problem.regions.pooled)),
        indices_(problem.has_indices ? data.indices : nullptr,
                 pooled_layout(problem.regions, problem.indices), problem.index_dtype) {}

  POOLKIT_DEVICE void tabulate(const Cells* patch, const Axes<Offset>& /*strides*/,
                               int thread) const {
    const BinSpans own = read_global(&patch->own);
    if (thread < own.rows.size()) {
      rows_.set(thread, Span::of(read_global(&patch->bins.y).cells(own.rows.begin + thread)));
    }
    if (thread < own.columns.size()) {
      columns_.set(thread, Span::of(read_global(&patch->bins.x).cells(own.columns.begin + thread)));
    }
  }

  template <class Load>
  POOLKIT_DEVICE Result pool(const Cells* /*patch*/, const Axes<Offset>& strides, const Load& load,
                             int row, int column) const {
    const Span rows = rows_.get(row), columns = columns_.get(column);
    if (rows.empty() || columns.empty()) return result_of(Result{}.values, V::Offsets::all(-1));
    Maxima<V, kIndexed> best(rows.begin * width_ + columns.begin);
    POOLKIT_NO_UNROLL
    for (int32_t y = rows.begin; y < rows.end; ++y) {
      POOLKIT_UNROLL_TWICE
      for (int32_t x = columns.begin; x < columns.end; ++x) {
        best.offer(load(strides.dot({0, 0, 0, y, x})), y * width_ + x);
      }
    }
    return result_of(to_elements<typename V::Element>(best.values), best.marks);
  }

  POOLKIT_DEVICE static Result bad_result() { return result_of(all_nan<V>(), V::Offsets::all(-1)); }

  POOLKIT_DEVICE void store(const Axes<Offset>& bin, const Result& result) const {
    out_.store(bin, result.values);
    if constexpr (kIndexed) {
      if (indices_.is_present()) indices_.store(bin, result.indices);
    }
  }

 private:
  POOLKIT_DEVICE static Result result_of(const typename V::Elements& values,
                                         const typename V::Offsets& indices) {
    Result result{values};
    if constexpr (kIndexed) result.indices = indices;
    return result;
  }

  Offset width_;
  Shared<Span> rows_, columns_;  // The cells under each bin of the patch.
  View<V> out_;
  IndexView<V> indices_;
};

}  // namespace

template <>
KernelChoice<RoiPoolProblem> choose(const RoiPoolProblem& problem) {
  return with_variant(problem.regions, problem.indices, [&]<class V>(V) {
    return with_marking<V>(problem.has_indices, []<class Marked>(Marked) {
      using Forward = RoiForward<V, Pool<V, Marked::value>, RoiPoolProblem>;
      return kernel_of<Forward, RoiPoolProblem>(V::kName);
    });
  });
}

}  // namespace poolkit::cuda
