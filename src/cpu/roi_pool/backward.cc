// The gradient of ROIPooling. A task owns a band of a few channels of one image, and scatters the
// boxes that reach it in the caller's order, so the sums are the reference's.
#include <algorithm>

#include "core/parallel.h"
#include "cpu/choose.h"
#include "cpu/roi/box_queue.h"
#include "cpu/roi/channel_block.h"
#include "cpu/roi/prefetch.h"
#include "geometry/roi_problem.h"

POOLKIT_SIMD_BEGIN
namespace {

constexpr int64_t kCacheLineOfChannels = 16;

// Channels innermost: neighbouring bins often chose one cell, and would wait for each other.
template <class Index, class Count, class Place>
HWY_NOINLINE void scatter_row(const Index* indices, const Strides& strides, int64_t bins,
                              Count channels, const float* gradient, float* sums, Place place) {
  const int64_t channel_stride = strides.c;
  const int64_t count = channels;
  for (int64_t x = 0; x < bins; ++x, gradient += channels) {
    const Index* index = indices + x * strides.w;
#pragma GCC unroll 16
    for (int64_t c = 0; c < count; ++c, index = in_register(index + channel_stride)) {
      sums[place(*index) * count + c] += gradient[c];
    }
  }
}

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
    const int64_t widest = regions_.channels < kFewestChannelsForLanes ? 1 : kCacheLineOfChannels;
    width_ = std::max<int64_t>(1, std::min({widest, regions_.channels, share}));
    // A band is whole rows or a part of one, so that it is a range of plane indices.
    const FeatureMap& map = regions_.maps[0];
    band_columns_ = std::min(map.width, kMapBudget / width_);
    band_rows_ = std::min(map.height, kMapBudget / width_ / band_columns_);
    sums_ = arena.take_per_slot<float>(slots_, (band_rows_ * band_columns_ + 1) * width_);
    tiles_ = arena.take_per_slot<float>(slots_, tile_capacity(regions_, width_));
    if (is_banded()) reaches_ = arena.take<Range>(regions_.box_count);
  }

  void run(const RoiPoolBackwardProblem::Data& data, const RunContext& context) {
    queue_.fill(regions_, data.boxes,
                [](int64_t /*k*/, const Box<float>& /*box*/) { return BoxCells{}; });
    if (problem_.index_dtype == DType::kInt32) return scatter<int32_t>(data, context.executor);
    scatter<int64_t>(data, context.executor);
  }

 private:
  bool is_banded() const { return band_rows_ * band_columns_ < plane_; }

  template <class Index>
  void scatter(const RoiPoolBackwardProblem::Data& data, const Executor& executor) const {
    if (is_banded()) {
      parallel_for(executor, slots_, regions_.box_count, [&](int64_t k, int /*slot*/) {
        reaches_[k] = reach_of(static_cast<const Index*>(data.indices) + k * problem_.indices.n);
      });
    }
    const FeatureMap& map = regions_.maps[0];
    const int64_t blocks = ceil_div(regions_.channels, width_);
    const int64_t across = ceil_div(map.width, band_columns_);
    const int64_t bands = across * ceil_div(map.height, band_rows_);
    parallel_for(executor, slots_, regions_.batch * bands * blocks, [&](int64_t task, int slot) {
      const int64_t image = task / blocks / bands;
      const int64_t band = task / blocks % bands;
      const ChannelBlock block = nth_block(task % blocks, width_, regions_.channels);
      const Range rows = piece(band / across, band_rows_, map.height);
      const Range columns = piece(band % across, band_columns_, map.width);
      const Range cells{rows.begin * map.width + columns.begin,
                        (rows.end - 1) * map.width + columns.end};
      // A spare cell in front takes the gradient of empty bins, whose index is -1, and of other
      // bands.
      std::fill_n(sums_[slot], (cells.size() + 1) * block.count, 0.0F);
      float* const sums = sums_[slot] + block.count;
      const BoxRun boxes = queue_.of_map(image);
      for (const QueuedBox& box : boxes) {
        const auto add = [&](auto place) {
          scatter_box<Index>(data, box.k, next_in(boxes, box).k, block, tiles_[slot], sums, place);
        };
        if (!is_banded()) {
          add([](int64_t index) { return index; });
        } else if (!intersection(reaches_[box.k], cells).empty()) {
          add([cells](int64_t index) { return cells.contains(index) ? index - cells.begin : -1; });
        }
      }
      block_of_map(regions_, image, block)
          .for_each_matrix(rows, columns, [&](const StridedMatrix& matrix, int64_t cell) {
            store_matrix(sums + cell * block.count, block.count, data.grad_input, matrix);
          });
    });
  }

  // The indices decide, and not the box: a caller's may lie anywhere in the plane.
  template <class Index>
  Range reach_of(const Index* indices) const {
    const Strides strides = problem_.indices;
    std::make_unsigned_t<Index> least = -1;  // As which -1 is not the least.
    Index most = -1;
    for (int64_t c = 0; c < regions_.channels; ++c) {
      for (int64_t y = 0; y < regions_.bins_y; ++y) {
        for (int64_t x = 0; x < regions_.bins_x; ++x) {
          const Index index = indices[strides.plane(0, c) + strides.cell(y, x)];
          least = std::min<decltype(least)>(least, index);
          most = std::max(most, index);
        }
      }
    }
    return {static_cast<Index>(least), int64_t{most} + 1};
  }

  template <class Index, class Place>
  void scatter_box(const RoiPoolBackwardProblem::Data& data, int64_t k, int64_t next_k,
                   ChannelBlock block, float* tile, float* sums, Place place) const {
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
            sums[place(indices[strides.cell(y, x)])] += *gradient++;
          continue;
        }
        next_gradient.next_bins(regions_.bins_x);
        next_indices.next_bins(regions_.bins_x);
        if (block.count == kCacheLineOfChannels) {
          scatter_row(indices + y * strides.h, strides, regions_.bins_x,
                      std::integral_constant<int64_t, kCacheLineOfChannels>(), gradient, sums,
                      place);
        } else {
          scatter_row(indices + y * strides.h, strides, regions_.bins_x, block.count, gradient,
                      sums, place);
        }
        gradient += regions_.bins_x * block.count;
      }
    }
  }

  const RoiPoolBackwardProblem& problem_;
  const Regions& regions_;
  int64_t plane_;
  int slots_;
  BoxQueue queue_;
  int64_t width_, band_rows_, band_columns_;
  Range* reaches_ = nullptr;
  PerSlot<float> sums_, tiles_;
};

}  // namespace

template <>
KernelChoice<RoiPoolBackwardProblem> choose(const RoiPoolBackwardProblem& problem) {
  if (!widens_to_float32(problem.regions.dtype)) return {};
  return kernel_of<RoiPoolBackward, RoiPoolBackwardProblem>(POOLKIT_KERNEL_NAME("scatter"));
}

POOLKIT_SIMD_END
