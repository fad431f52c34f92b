// ROIAlign of rotated boxes. On the forward sweep, a box's footprint is the upright box around it.
#include "cpu/choose.h"
#include "cpu/roi/forward_sweep.h"
#include "cpu/roi_align/listed/box_by_box.h"

POOLKIT_SIMD_BEGIN
namespace {

class RotatedSweep {
 public:
  RotatedSweep(const RoiAlignRotatedProblem& problem, int slots, Arena& arena)
      : problem_(problem),
        regions_(problem.regions),
        sweep_(regions_, kRoiAlignBlock, kTooLarge, slots, arena),
        pooler_(regions_, sweep_.width(), sweep_.slots(), arena),
        boxes_(arena.take<RotatedSamples<float>>(regions_.box_count)) {}

  void run(const RoiAlignData& data, const RunContext& context) {
    const Ranges<2> bins = all_bins<2>(regions_);
    int64_t samples = 0;
    const auto footprint_of = [&](int64_t k, const RotatedBox<float>& box) {
      const SampledBox<2> sampled = by_axis(boxes_[k] = {regions_, box, problem_.sampling});
      const Ranges<2> cells = sampled.cells(bins);
      samples = saturating_add(samples, sampled.piece(bins).count());
      return BoxCells{cells[0], cells[1]};
    };
    sweep_.run(problem_, data.maps, data.boxes, context.executor, /*find_nan=*/false, footprint_of,
               [&](const BoxTask& task) {
                 const SampledBox<2> box = by_axis(boxes_[task.k]);
                 const BlockOfTensor& source = task.rows.source();
                 PoolJob<2> job{box,
                                {task.bin_rows, bins[1]},
                                task.rows.map(),
                                source,
                                data.out,
                                block_of_box(regions_, task.k, task.block)};
                 // Packing pays if this box is dense, or if all of them together are.
                 const bool is_dense =
                     task.footprint.area() / kMostCellsPerSample <= box.piece(bins).count() ||
                     source.height * source.width / kMostCellsPerSample <=
                         samples / regions_.batch / regions_.level_count;
                 if (is_dense && task.rows.holds(task.footprint) && !task.rows.is_in_place()) {
                   const Range rows = intersection(box.cells(job.bins)[0], task.footprint.rows);
                   for (int64_t row = rows.begin; row < rows.end; ++row) task.rows.require(row);
                   job.rows = &task.rows;
                 }
                 pooler_.pool(task.slot, job);
               });
  }

 private:
  const RoiAlignRotatedProblem& problem_;
  const Regions& regions_;
  ForwardSweep sweep_;
  BoxPooler<2> pooler_;
  RotatedSamples<float>* boxes_;
};

}  // namespace

template <>
KernelChoice<RoiAlignRotatedProblem> choose(const RoiAlignRotatedProblem& problem) {
  using Problem = RoiAlignRotatedProblem;
  if (problem.regions.dtype == DType::kFloat64) return {};
  return problem.regions.channels <= FewChannels::kPitch
             ? kernel_of<BoxByBox<Problem, 2>, Problem>(POOLKIT_KERNEL_NAME("box_by_box"))
             : kernel_of<RotatedSweep, Problem>(POOLKIT_KERNEL_NAME("sweep"));
}

POOLKIT_SIMD_END
