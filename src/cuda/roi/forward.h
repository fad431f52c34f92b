// The forward pass that all ROI operators share. A block takes one patch of a box and a slice of
// the channels; a thread takes one bin of a pack at a time. An operator `Op` supplies:
//
//   Binning, Result                         see PlacePatches; what one bin of a pack gives
//   Op(problem, data, patch shape, shared)  takes its tables from shared memory
//   tabulate(patch, strides, thread)        fills them, for a map of those strides
//   pool(patch, strides, load, row, column) one bin; load(offset) reads the pack's plane
//   kResidentBlocks                         how many blocks its registers allow on packed maps,
//   kUnpackedResidentBlocks                 and on others
//   bad_result()                            what a bad box gives
//   store(position, result)
//
// A patch is passed by its address. Kept in registers it would halve the occupancy.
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

/// Reading maps that lack packs takes many more registers, so it has a kernel of its own.
template <class V, class Op, bool kPacked>
class PoolPatches {
  using Offset = typename V::Offset;
  using Bins = typename Op::Binning::Bins;
  using Result = typename Op::Result;

 public:
  static constexpr int kResidentBlocks =
      kPacked ? Op::kResidentBlocks : Op::kUnpackedResidentBlocks;

  template <class Problem>
  PoolPatches(const Problem& problem, const typename Problem::Data& data, const Pyramid<V>& pyramid,
              const Patches<Bins>& patches)
      : op_(problem, data, patches.shape, shared_), pyramid_(pyramid), patches_(patches.records) {
    const Layout out = pooled_layout(problem.regions, problem.regions.pooled);
    const TileShape shape = patches.shape.template deepened<V>(out.extents.c, patches.count,
                                                               shared_.room_for<Result>());
    results_ = shared_.take<Result>(shape.slots());
    tiling_ = {out.extents, shape, V::kLanes};
    pooling_ = {shape, pyramid.is_channels_last};
    writing_ = {shape, out.is_channels_last()};
  }

  Grid grid() const { return {tiling_.blocks(), shared_.size()}; }

  POOLKIT_DEVICE void operator()(int64_t block) const {
    const Tile<Offset> tile = tiling_.tile(block);
    const Patch<Bins>* const patch = patches_ + tile.place;
    const int level = read_global(&patch->level);
    if (level >= 0) {
      const View<V>& map = pyramid_.maps[level];
      const auto image = static_cast<Offset>(read_global(&patch->image));
      phase([&](int thread) { op_.tabulate(patch, map.strides(), thread); });
      phase([&](int thread) {
        pooling_(tile, thread, [&](Spot bin) {
          map.at({image, tile.origin.c + bin.channel})
              .template with_loader<kPacked>([&](const auto& load) {
                results_.set(bin.slot, op_.pool(patch, map.strides(), load, bin.row, bin.column));
              });
        });
      });
    }
    last_phase([&](int thread) {
      writing_(tile, thread, [&](Spot bin) {
        op_.store(bin.in(tile), level < 0 ? Op::bad_result() : results_.get(bin.slot));
      });
    });
  }

 private:
  SharedArena shared_;
  Op op_;
  Pyramid<V> pyramid_;
  const Patch<Bins>* patches_;
  Shared<Result> results_;
  Tiling<Offset> tiling_;
  TileWalk<V> pooling_, writing_;
};

/// The launches of a forward pass. `Op` also has reads_per_bin(problem) and map(data, level).
template <class V, class Op, class Problem>
class RoiForward {
  using Binning = typename Op::Binning;

 public:
  RoiForward(const Problem& problem, int /*slots*/, Arena& arena)
      : problem_(problem),
        patches_(problem.regions, {tuning::kForwardPatchRows, tuning::kPatchColumns},
                 /*with_areas=*/false, arena) {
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
    launch(PlacePatches(Binning(problem_), data.boxes, patches_), context.stream);
    Pyramid<V> pyramid{{}, maps_[0].is_channels_last()};
    bool is_packed = true;
    for (int level = 0; level < regions.level_count; ++level) {
      pyramid.maps[level] = maps_[level].prepare(context.stream, Op::map(data, level));
      is_packed = is_packed && pyramid.maps[level].has_only_whole_packs();
    }
    if (is_packed) {
      return launch(PoolPatches<V, Op, !V::kIsGeneral>(problem_, data, pyramid, patches_),
                    context.stream);
    }
    launch(PoolPatches<V, Op, false>(problem_, data, pyramid, patches_), context.stream);
  }

 private:
  const Problem& problem_;
  Patches<typename Binning::Bins> patches_;
  PackedInput<V> maps_[kMaxPyramidLevels];
};

template <template <class> class Op, class Problem>
Kernel<Problem> roi_forward(const Problem& problem) {
  return with_variant(problem.regions, {}, []<class V>(V) {
    return kernel_of<RoiForward<V, Op<V>, Problem>, Problem>(V::kName);
  });
}

}  // namespace poolkit::cuda
