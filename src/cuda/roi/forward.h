// The forward pass that ROIAlign and ROIPooling share. A block takes one patch of a box and a slice
// of the channels; a thread takes one bin of a pack at a time. An operator `Op` supplies:
//
//   Binning, Result                         see PlacePatches; what one bin of a pack gives
//   Op(problem, data, patch shape, shared)  takes its tables from shared memory
//   tabulate(patch, thread)                 fills them
//   pool(patch, map, position, row, column) one bin, from the plane at `position`
//   bad_result()                            what a bad box gives
//   store(position, result)
#pragma once

#include <limits>

#include "core/kernel.h"
#include "cuda/roi/packed_input.h"
#include "cuda/roi/patches.h"

namespace poolkit::cuda {

template <class V>
POOLKIT_DEVICE typename V::Elements all_nan() {
  return V::Elements::all(
      to_element<typename V::Element>(std::numeric_limits<typename V::Real>::quiet_NaN()));
}

template <class V>
struct Pyramid {
  View<V> maps[kMaxPyramidLevels];
  bool is_channels_last;
};

template <class V, class Op>
class PoolPatches {
  using Offset = typename V::Offset;
  using Bins = typename Op::Binning::Bins;
  using Result = typename Op::Result;

 public:
  template <class Problem>
  PoolPatches(const Problem& problem, const typename Problem::Data& data, const Pyramid<V>& pyramid,
              const Patches<Bins>& patches)
      : op_(problem, data, patches.shape, shared_), pyramid_(pyramid), patches_(patches.records) {
    const Layout out = pooled_layout(problem.regions, problem.regions.pooled);
    const TileShape shape =
        patches.shape.template deepened<V>(out.extents, shared_.room_for<Result>());
    results_ = shared_.take<Result>(shape.slots());
    tiling_ = {out.extents, shape};
    pooling_ = {out.extents, shape, pyramid.is_channels_last};
    writing_ = {out.extents, shape, out.is_channels_last()};
  }

  Grid grid() const { return {tiling_.blocks(), shared_.size()}; }

  POOLKIT_DEVICE void operator()(int64_t block) const {
    const Axes<Offset> origin = tiling_.origin(block);
    const Patch<Bins> patch = read_global(patches_ + tiling_.place(block));
    if (!patch.is_bad()) {
      phase([&](int thread) { op_.tabulate(patch, thread); });
      phase([&](int thread) {
        pooling_(origin, thread, [&](const Axes<Offset>& bin, int slot) {
          results_.set(slot, op_.pool(patch, pyramid_.maps[patch.area.level],
                                      {static_cast<Offset>(patch.area.image), bin.c},
                                      static_cast<int>(bin.h - origin.h),
                                      static_cast<int>(bin.w - origin.w)));
        });
      });
    }
    last_phase([&](int thread) {
      writing_(origin, thread, [&](const Axes<Offset>& bin, int slot) {
        op_.store(bin, patch.is_bad() ? Op::bad_result() : results_.get(slot));
      });
    });
  }

 private:
  SharedArena shared_;
  Op op_;
  Pyramid<V> pyramid_;
  const Patch<Bins>* patches_;
  Shared<Result> results_;
  Tiling<V> tiling_;
  TileWalk<V> pooling_, writing_;
};

/// The launches of a forward pass. `Op` also has reads_per_bin(problem) and map(data, level).
template <class V, class Op, class Problem>
class RoiForward {
  using Binning = typename Op::Binning;

 public:
  RoiForward(const Problem& problem, int /*slots*/, Arena& arena)
      : problem_(problem),
        patches_(problem.regions, tuning::kForwardPatchRows, /*with_bounds=*/false, arena) {
    const Regions& regions = problem.regions;
    int64_t cells = 0;
    for (int level = 0; level < regions.level_count; ++level) {
      cells = saturating_add(cells, count_of(map_layout(regions, level).extents));
    }
    const int64_t reads =
        saturating_mul(count_of(pooled_layout(regions, {}).extents), Op::reads_per_bin(problem));
    for (int level = 0; level < regions.level_count; ++level) {
      maps_[level] = {map_layout(regions, level), reads / tuning::kReadsWorthCopy >= cells, arena};
    }
  }

  void run(const typename Problem::Data& data, const RunContext& context) const {
    const Regions& regions = problem_.regions;
    launch(PlacePatches(regions, Binning(problem_), data.boxes, patches_), context.stream);
    Pyramid<V> pyramid{{}, maps_[0].is_channels_last()};
    for (int level = 0; level < regions.level_count; ++level) {
      pyramid.maps[level] = maps_[level].prepare(context.stream, Op::map(data, level));
    }
    launch(PoolPatches<V, Op>(problem_, data, pyramid, patches_), context.stream);
  }

 private:
  const Problem& problem_;
  Patches<typename Binning::Bins> patches_;
  PackedInput<V> maps_[kMaxPyramidLevels];
};

}  // namespace poolkit::cuda
