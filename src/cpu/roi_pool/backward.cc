// The gradient of ROIPooling. A task owns a few channels of one image, and scatters that image's
// boxes in the caller's order, so the sums are the reference's.
#include <algorithm>
#include <bit>

#include "core/parallel.h"
#include "cpu/choose.h"
#include "cpu/roi/box_queue.h"
#include "cpu/roi/channel_block.h"
#include "cpu/roi/prefetch.h"
#include "geometry/roi_problem.h"

POOLKIT_SIMD_BEGIN
namespace {

constexpr int64_t kCacheLineOfChannels = 16;

class RoiPoolBackward {
 public:
  RoiPoolBackward(const RoiPoolBackwardProblem& problem, int slots, Arena& arena)
      : problem_(problem),
        regions_(problem.regions),
        plane_(regions_.maps[0].height * regions_.maps[0].width),
        slots_(useful_slots(
            slots, 4 * regions_.channels *
                       (regions_.batch * plane_ / 4 + regions_.box_count * regions_.bins()))),
        queue_(regions_, arena) {
    const int64_t share = ceil_div(regions_.batch * regions_.channels, slots_);
    const auto planes_that_fit =
        static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(kMapBudget / plane_)));
    const int64_t widest = regions_.channels < kFewestChannelsForLanes ? 1 : kCacheLineOfChannels;
    width_ = std::max<int64_t>(1, std::min({widest, regions_.channels, share, planes_that_fit}));
    sums_ = arena.take_per_slot<float>(slots_, (plane_ + 1) * width_);
    tiles_ = arena.take_per_slot<float>(slots_, tile_capacity(regions_, width_));
  }

  void run(const RoiPoolBackwardProblem::Data& data, const RunContext& context) {
    queue_.fill(data.boxes, [](const Box<float>& /*box*/) { return BoxCells{}; });
    const int64_t blocks = ceil_div(regions_.channels, width_);
    parallel_for(context.executor, slots_, regions_.batch * blocks, [&](int64_t task, int slot) {
      const int64_t image = task / blocks;
      const ChannelBlock block = nth_block(task % blocks, width_, regions_.channels);
      // A spare cell in front takes the gradient of empty bins, whose index is -1.
      std::fill_n(sums_[slot], (plane_ + 1) * block.count, 0.0F);
      float* const sums = sums_[slot] + block.count;
      const auto scatter = problem_.index_dtype == DType::kInt32
                               ? &RoiPoolBackward::scatter_box<int32_t>
                               : &RoiPoolBackward::scatter_box<int64_t>;
      const BoxRun boxes = queue_.of_map(image);
      for (const QueuedBox& box : boxes) {
        (this->*scatter)(data, box.k, next_in(boxes, box).k, block, tiles_[slot], sums);
      }
      block_of_map(regions_, image, block)
          .store_rows(sums, block.count, data.grad_input, {0, regions_.maps[0].height});
    });
  }

 private:
  template <class Index>
  void scatter_box(const RoiPoolBackwardProblem::Data& data, int64_t k, int64_t next_k,
                   ChannelBlock block, float* tile, float* sums) const {
    const Strides strides = problem_.indices;
    const Index* const indices =
        static_cast<const Index*>(data.indices) + strides.plane(k, block.first);
    BinPrefetch next_gradient(data.grad_output, block_of_box(regions_, next_k, block),
                              regions_.bins());
    BinPrefetch next_indices(
        data.indices,
        {problem_.index_dtype, strides, regions_.bins_y, regions_.bins_x, next_k, block},
        regions_.bins());
    const int64_t tile_rows = bin_rows_per_tile(regions_, width_);
    for (int64_t top = 0; top < regions_.bins_y; top += tile_rows) {
      const Range bin_rows{top, std::min(top + tile_rows, regions_.bins_y)};
      block_of_box(regions_, k, block).load_rows(data.grad_output, bin_rows, tile, block.count);
      const float* gradient = tile;
      for (int64_t y = bin_rows.begin; y < bin_rows.end; ++y) {
        if (block.count == 1) {
          for (int64_t x = 0; x < regions_.bins_x; ++x)
            sums[indices[strides.cell(y, x)]] += *gradient++;
          continue;
        }
        for (int64_t x = 0; x < regions_.bins_x; ++x, gradient += block.count) {
          next_gradient.next_bins(1);
          next_indices.next_bins(1);
          // Channels innermost: neighbouring bins often chose one cell, and would wait for each
          // other.
          const Index* const cell = indices + strides.cell(y, x);
#pragma GCC unroll 4
          for (int64_t c = 0; c < block.count; ++c) {
            sums[cell[c * strides.c] * block.count + c] += gradient[c];
          }
        }
      }
    }
  }

  const RoiPoolBackwardProblem& problem_;
  const Regions& regions_;
  int64_t plane_;
  int slots_;
  BoxQueue queue_;
  int64_t width_;
  PerSlot<float> sums_, tiles_;
};

}  // namespace

template <>
KernelChoice<RoiPoolBackwardProblem> choose(const RoiPoolBackwardProblem& problem) {
  if (!widens_to_float32(problem.regions.dtype)) return {};
  return kernel_of<RoiPoolBackward, RoiPoolBackwardProblem>(POOLKIT_KERNEL_NAME("scatter"));
}

POOLKIT_SIMD_END
