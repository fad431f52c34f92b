// The gradient of rotated ROIAlign, on the backward sweep. Each listed sample adds to its four
// cells. Their order depends on the boxes alone, but is not the reference's.
#include <algorithm>
#include <utility>

#include "cpu/choose.h"
#include "cpu/roi/backward_sweep.h"
#include "cpu/roi/prefetch.h"
#include "cpu/roi_align/listed/sample_list.h"
#include "geometry/roi_problem.h"

POOLKIT_SIMD_BEGIN
namespace {

template <class Shape>
HWY_NOINLINE void scatter(const SampleList<2>& list, const float* tile, float share,
                          BinPrefetch& next, float* ring) {
  const typename Shape::Tag d;
  const int64_t bins = list.bins;
  const int64_t count = list.count();
  list.for_each_run([&](int64_t first, int64_t place) POOLKIT_INLINE_LAMBDA {
    const float* source = tile + place * Shape::kPitch;
    for (int64_t b = first, end = first + list.run_length; b < end; ++b, source += Shape::kPitch) {
      if constexpr (Shape::kBytes >= kLineBytes) next.next_bin(Shape::kBytes);
      typename Shape::Vec gradient[Shape::kVectors];
      for (int v = 0; v < Shape::kVectors; ++v)
        gradient[v] = hn::Mul(hn::Load(d, source + v * Shape::kStep), hn::Set(d, share));
      for (int64_t i = b; i < count; i += bins) {
        const int64_t right = list.right[i];
        if (HWY_UNLIKELY(right == list.kAbsent)) continue;
#pragma GCC unroll 4
        for (int corner = 0; corner < 4; ++corner) {
          const int64_t left = list.left[corner / 2][i];
          if (HWY_UNLIKELY(left == list.kAbsent)) continue;
          float* const cell = ring + left + corner % 2 * right;
          const auto weight = hn::Set(d, list.weights[corner][i]);
          for (int v = 0; v < Shape::kVectors; ++v) {
            float* const sum = cell + v * Shape::kStep;
            hn::Store(hn::Add(hn::Load(d, sum), hn::Mul(weight, gradient[v])), d, sum);
          }
        }
      }
    }
  });
}

class RotatedBackward {
 public:
  RotatedBackward(const RoiAlignRotatedBackwardProblem& problem, int slots, Arena& arena)
      : problem_(problem),
        regions_(problem.regions),
        sweep_(regions_, /*table_floats=*/0, slots, arena),
        boxes_(arena.take<RotatedSamples<float>>(regions_.box_count)),
        tiles_(arena.take_per_slot<float>(sweep_.slots(),
                                          std::min(regions_.bins(), kTileBins) * sweep_.width())),
        lists_(arena.take_per_slot<SampleList<2>>(sweep_.slots(), 1)) {}

  void run(const RoiAlignBackwardData& data, const RunContext& context) {
    sweep_.run(
        problem_, data.boxes, data.grad_maps, context.executor,
        [&](int64_t k, const RotatedBox<float>& box) {
          const Ranges<2> cells =
              by_axis(boxes_[k] = {regions_, box, problem_.sampling}).cells(all_bins<2>(regions_));
          return BoxCells{cells[0], cells[1]};
        },
        [&](const SpreadTask& task) { spread_box(data.grad_output, task); });
  }

 private:
  void spread_box(const void* grad_output, const SpreadTask& task) const {
    SampledBox<2> box = by_axis(boxes_[task.box.k]);
    box.window[0] = {static_cast<float>(task.rows.begin - 1), static_cast<float>(task.rows.end)};
    const int64_t pitch = task.block.pitch();
    const auto offsets = CellOffsets<2>::of_ring(task.sums.ring(), task.rows.begin, pitch);
    const BlockOfTensor source = block_of_box(regions_, task.box.k, task.block);
    BinPrefetch next(grad_output, block_of_box(regions_, task.next_k, task.block), 0);
    SampleList<2>& list = *lists_[task.slot];
    float* const tile = tiles_[task.slot];
    for_each_tile(all_bins<2>(regions_), [&](const Ranges<2>& bins) {
      bool is_loaded = false;
      box.for_each_piece(box.piece(bins), [&](const Piece<2>& piece, const Ranges<2>& cells) {
        const Range rows = intersection(cells[0], task.rows);
        if (rows.empty()) return true;
        if (piece.count() > list.kMost) return false;
        if (!std::exchange(is_loaded, true)) source.load(grad_output, bins[0], bins[1], tile);
        list.fill(box, piece, bins, {rows, cells[1]}, offsets);
        with_any_cell_shape(pitch, [&]<class Shape>(Shape) {
          scatter<Shape>(list, tile, 1 / box.divisor, next, task.sums.ring().cells);
        });
        return true;
      });
    });
  }

  const RoiAlignRotatedBackwardProblem& problem_;
  const Regions& regions_;
  BackwardSweep sweep_;
  RotatedSamples<float>* boxes_;
  PerSlot<float> tiles_;
  PerSlot<SampleList<2>> lists_;
};

}  // namespace

template <>
KernelChoice<RoiAlignRotatedBackwardProblem> choose(const RoiAlignRotatedBackwardProblem& problem) {
  if (!widens_to_float32(problem.regions.dtype)) return {};
  return kernel_of<RotatedBackward, RoiAlignRotatedBackwardProblem>(POOLKIT_KERNEL_NAME("scatter"));
}

POOLKIT_SIMD_END
