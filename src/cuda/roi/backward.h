// The backward pass that all ROI operators share. It has no atomics.
//
// A block keeps the sums of a tile of a gradient map in shared memory, and walks the patches that
// touch it, in order and a batch at a time. First some threads for each patch trace which of its
// bins reach where. Then each thread adds those bins into the cells that it owns. An operator `Op`
// supplies:
//
//   Binning, kMostBins, kMostSide      see PlacePatches; the largest patch and tile
//   kResidentBlocks                    how many blocks its registers allow
//   take_tables(patch shape, shared)   what it keeps for each tracing thread
//   set_tile(shape)                    gives the tracing threads of a patch
//   trace(patch, tile, role, thread)   `role` numbers the threads of one patch
//   add(batch, thread)
#pragma once

#include <algorithm>

#include "core/kernel.h"
#include "cuda/device/view.h"
#include "cuda/roi/map_tiles.h"
#include "cuda/roi/patch_list.h"
#include "cuda/roi/split.h"

namespace poolkit::cuda {

/// The patches that a block has just traced, and the sums of its tile.
template <class V>
struct Batch {
  using Offset = typename V::Offset;

  /// Where a patch's bins lie in the incoming gradient.
  struct alignas(2 * sizeof(Offset)) Source {
    Offset box;
    int32_t slice;
  };

  /// The position of bin (0, 0) for a channel of the tile.
  POOLKIT_DEVICE Axes<Offset> first_bin(int patch, int channel) const {
    const Source source = sources.get(patch);
    return {source.box, tile.origin.c + channel, source.slice};
  }

  const Tile<Offset>& tile;
  int count;
  Shared<Source> sources;
  Shared<typename V::Reals> sums;
};

/// What the launches of a gradient have in common.
template <class V>
struct GradientMaps {
  TileShape shape;
  int64_t depths;  ///< Slices of the channels.
  MapTiles<typename V::Offset> tiles;
  Split split;
  typename V::Reals* part_sums;
  View<V> maps[kMaxPyramidLevels];
  TileWalk<V> writing;

  POOLKIT_DEVICE typename V::Reals* sums_of(int64_t part, int64_t depth) const {
    return part_sums +
           (depth * split.part_count + part) * (shape.rows * shape.columns * shape.pitch());
  }

  template <class SumAt>
  POOLKIT_DEVICE void store(const MapTile<typename V::Offset>& tile, const SumAt& sum_at) const {
    last_phase([&](int thread) {
      writing(tile, thread, [&](Spot cell) {
        maps[tile.level].store(cell.in(tile), to_elements<typename V::Element>(sum_at(cell.slot)));
      });
    });
  }
};

/// In each slice of the channels, a block for each part and then one for each tile.
template <class V, class Op>
class GatherPatches {
  using Offset = typename V::Offset;
  using Bins = typename Op::Binning::Bins;
  using Sums = typename V::Reals;

 public:
  static constexpr int kResidentBlocks =
      V::kIsGeneral ? std::min(Op::kResidentBlocks, tuning::kLeastResidentBlocks)
                    : Op::kResidentBlocks;

  /// The tile that fits beside the tables.
  static TileShape tile_shape(const Regions& regions, const Patches<Bins>& patches, bool splits) {
    const GatherPatches measured(Op(), patches);
    const int room = measured.shared_.template room_for<Sums>();
    const auto blocks = [&](TileShape shape) {
      return MapTiles<Offset>(regions, shape, 1).count() + (splits ? patches.count / 2 : 0);
    };
    TileShape shape{tuning::kLeastGradientSide, tuning::kLeastGradientSide};
    shape = shape.deepened<V>(regions.channels, blocks(shape), room);
    while (shape.rows < Op::kMostSide) {
      const TileShape wider{2 * shape.rows, 2 * shape.columns, shape.packs};
      if (wider.slots() > std::min(room, tuning::kGradientTilePacks) ||
          blocks(wider) < tuning::kFullGrid) {
        break;
      }
      shape = wider;
    }
    return shape;
  }

  GatherPatches(const Op& op, const Patches<Bins>& patches, const GradientMaps<V>& maps)
      : GatherPatches(op, patches) {
    maps_ = maps;
    sums_ = shared_.take<Sums>(maps.shape.slots());
    roles_ = Divisor<int>(op_.set_tile(maps.shape));
    batch_ = tuning::kThreads / roles_.value();
    jobs_ = Divisor<int64_t>(maps.split.part_count + maps.tiles.count());
  }

  Grid grid() const { return {jobs_.value() * maps_.depths, shared_.size()}; }

  POOLKIT_DEVICE void operator()(int64_t depth) const {
    const int64_t job = jobs_.peel(depth);
    const Split& split = maps_.split;
    const bool is_part = job < split.part_count;
    const Part part = is_part ? read_global(split.parts + job) : Part{job - split.part_count, 0, 1};
    if (part.tile < 0) return;
    Range ranks{0, std::numeric_limits<Offset>::max()};
    if (split.part_count > 0) {
      const int64_t load = read_global(split.loads + part.tile);
      if (!is_part && load > read_global(split.quota)) return;
      ranks = is_part ? nth_share(part.number, part.of, load) : Range{0, load};
    }

    const MapTile<Offset> tile = maps_.tiles.tile(part.tile, depth);
    if (ranks.empty()) return maps_.store(tile, [](int /*slot*/) { return Sums::all(0); });
    phase([&](int thread) {
      for_each_slot(thread, [&](int slot) { sums_.set(slot, Sums::all(0)); });
    });
    gather(tile, static_cast<Offset>(ranks.begin), static_cast<Offset>(ranks.end));
    if (!is_part) return maps_.store(tile, [&](int slot) { return sums_.get(slot); });
    last_phase([&](int thread) {
      for_each_slot(thread, [&](int slot) {
        write_global(maps_.sums_of(job, depth) + slot, sums_.get(slot));
      });
    });
  }

 private:
  GatherPatches(const Op& op, const Patches<Bins>& patches)
      : op_(op),
        patches_(patches.records),
        list_(patches, shared_),
        sources_(shared_.take<typename Batch<V>::Source>(tuning::kThreads /
                                                         (2 * tuning::kLeastGradientSide))) {
    op_.take_tables(patches.shape, shared_);
  }

  template <class Visit>
  POOLKIT_DEVICE void for_each_slot(int thread, const Visit& visit) const {
    POOLKIT_NO_UNROLL
    for (int slot = thread; slot < sums_.size(); slot += tuning::kThreads) visit(slot);
  }

  /// Adds those of the tile's patches whose ranks among them are in [begin, end).
  POOLKIT_DEVICE void gather(const MapTile<Offset>& tile, Offset begin, Offset end) const {
    list_.for_each_filling(tile.area(), [&](int length) {
      const auto stop = static_cast<int>(std::clamp<Offset>(end, 0, length));
      for (auto first = static_cast<int>(std::clamp<Offset>(begin, 0, length)); first < stop;
           first += batch_) {
        const int count = std::min(stop - first, batch_);
        phase([&](int thread) {
          int entry = thread;
          const int role = roles_.peel(entry);
          if (entry >= count) return;
          const Patch<Bins>* const patch = patches_ + list_[first + entry];
          if (role == 0) {
            sources_.set(entry, {static_cast<Offset>(read_global(&patch->box)),
                                 read_global(&patch->own.slice)});
          }
          op_.trace(patch, tile.area(), role, thread);
        });
        phase([&](int thread) { op_.add(Batch<V>{tile, count, sources_, sums_}, thread); });
      }
      begin -= length;
      end -= length;
    });
  }

  SharedArena shared_;
  Op op_;
  const Patch<Bins>* patches_;
  PatchList<Offset> list_;
  Shared<typename Batch<V>::Source> sources_;
  GradientMaps<V> maps_{};
  Shared<Sums> sums_;
  Divisor<int> roles_;
  int batch_ = 0;
  Divisor<int64_t> jobs_;
};

/// A block for each part. That of a tile's first adds them all.
template <class V>
struct JoinParts {
  Grid grid() const { return {maps.split.part_count * maps.depths}; }

  POOLKIT_DEVICE void operator()(int64_t block) const {
    const int64_t first = block % maps.split.part_count, depth = block / maps.split.part_count;
    const Part part = read_global(maps.split.parts + first);
    if (part.tile < 0 || part.number != 0) return;
    maps.store(maps.tiles.tile(part.tile, depth), [&](int slot) {
      auto sums = V::Reals::all(0);
      POOLKIT_UNROLL_TWICE
      for (int i = 0; i < static_cast<int>(part.of); ++i) {
        const typename V::Reals more = read_global(maps.sums_of(first + i, depth) + slot);
        for (int lane = 0; lane < V::kLanes; ++lane) sums[lane] += more[lane];
      }
      return sums;
    });
  }

  GradientMaps<V> maps;
};

/// The launches of a gradient, apart from those that prepare what `Op` reads.
template <class V, class Op>
class RoiBackward {
  using Binning = typename Op::Binning;

 public:
  template <class Problem>
  RoiBackward(const Problem& problem, Arena& arena)
      : binning_(problem), patches_(problem.regions, Op::kMostBins, /*with_areas=*/true, arena) {
    const Regions& regions = problem.regions;
    const bool splits = patches_.count >= tuning::kLeastPatchesToSplit;
    maps_.shape = GatherPatches<V, Op>::tile_shape(regions, patches_, splits);
    maps_.depths = ceil_div(regions.channels, maps_.shape.packs * V::kLanes);
    maps_.tiles = {regions, maps_.shape, V::kLanes};
    maps_.writing = {maps_.shape, map_layout(regions, 0).is_channels_last()};
    // No more than every tile would need, if every patch touched it.
    const int64_t parts =
        std::min(tuning::kMostParts / maps_.depths,
                 saturating_mul(maps_.tiles.count(),
                                2 * ceil_div(patches_.count, tuning::kLeastPatchesPerPart)));
    maps_.split = {maps_.tiles.count(), splits && parts > 2 ? parts : 0, arena};
    maps_.part_sums =
        arena.take<typename V::Reals>(maps_.split.part_count * maps_.depths * maps_.shape.slots());
  }

  void run(const Op& op, BoxData boxes, void* const* grad_maps, void* stream) const {
    const Regions& regions = binning_.regions;
    GradientMaps<V> maps = maps_;
    for (int level = 0; level < regions.level_count; ++level) {
      maps.maps[level] = {grad_maps[level], map_layout(regions, level)};
    }
    launch(PlacePatches(binning_, boxes, patches_), stream);
    maps.split.plan(regions, maps.shape, patches_, stream);
    launch(GatherPatches<V, Op>(op, patches_, maps), stream);
    launch(JoinParts<V>{maps}, stream);
  }

 private:
  Binning binning_;
  Patches<typename Binning::Bins> patches_;
  GradientMaps<V> maps_{};
};

}  // namespace poolkit::cuda
