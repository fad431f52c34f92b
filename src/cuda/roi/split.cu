#include "cuda/roi/split.h"

#include "cuda/roi/map_tiles.h"
#include "cuda/roi/patch_list.h"

namespace poolkit::cuda {
namespace {

/// A block for each tile.
class WeighTiles {
 public:
  WeighTiles(const MapTiles<int64_t>& tiles, const Areas& areas, int64_t* loads)
      : tiles_(tiles), list_(areas, shared_), loads_(loads) {}

  Grid grid() const { return {tiles_.count(), shared_.size()}; }

  POOLKIT_DEVICE void operator()(int64_t block) const {
    int64_t load = 0;
    list_.for_each_filling(tiles_.tile(block, 0).area(), [&](int length) { load += length; });
    last_phase([&](int thread) {
      if (thread == 0) write_global(loads_ + block, load);
    });
  }

 private:
  SharedArena shared_;
  MapTiles<int64_t> tiles_;
  PatchList<int64_t> list_;
  int64_t* loads_;
};

/// One block. A tile that is split has fewer than 2 * load / quota parts, which sets the quota.
class ListParts {
 public:
  explicit ListParts(const Split& split)
      : split_(split),
        loads_(shared_.take<int64_t>(tuning::kThreads)),
        parts_(shared_.take<int64_t>(tuning::kThreads)) {}

  Grid grid() const { return {1, shared_.size()}; }

  POOLKIT_DEVICE void operator()(int64_t /*block*/) const {
    phase([&](int thread) {
      int64_t total = 0;
      for_each_tile(thread, 0, [&](int64_t /*tile*/, int64_t load) { total += load; });
      loads_.set(thread, total);
    });
    const int64_t quota =
        std::max(ceil_div(2 * sum_of(loads_, tuning::kThreads), split_.part_count),
                 int64_t{tuning::kLeastPatchesPerPart});
    phase([&](int thread) {
      int64_t total = 0;
      for_each_tile(thread, quota,
                    [&](int64_t /*tile*/, int64_t load) { total += ceil_div(load, quota); });
      parts_.set(thread, total);
    });
    last_phase([&](int thread) {
      if (thread == 0) write_global(split_.quota, quota);
      Part* next = split_.parts + sum_of(parts_, thread);
      for_each_tile(thread, quota, [&](int64_t tile, int64_t load) {
        for (Part part{tile, 0, ceil_div(load, quota)}; part.number < part.of; ++part.number) {
          write_global(next++, part);
        }
      });
      for (int64_t i = sum_of(parts_, tuning::kThreads) + thread; i < split_.part_count;
           i += tuning::kThreads) {
        write_global(split_.parts + i, Part{-1, 0, 0});
      }
    });
  }

 private:
  /// Calls visit(tile, load) for those of a thread's tiles whose load is above `least`.
  template <class Visit>
  POOLKIT_DEVICE void for_each_tile(int thread, int64_t least, const Visit& visit) const {
    for (int64_t tile = thread; tile < split_.tile_count; tile += tuning::kThreads) {
      const int64_t load = read_global(split_.loads + tile);
      if (load > least) visit(tile, load);
    }
  }

  POOLKIT_DEVICE static int64_t sum_of(const Shared<int64_t>& values, int count) {
    int64_t sum = 0;
    for (int i = 0; i < count; ++i) sum += values.get(i);
    return sum;
  }

  SharedArena shared_;
  Split split_;
  Shared<int64_t> loads_, parts_;
};

}  // namespace

Split::Split(int64_t tiles, int64_t most_parts, Arena& arena)
    : tile_count(tiles), part_count(most_parts) {
  if (part_count == 0) return;
  loads = arena.take<int64_t>(tile_count);
  quota = arena.take<int64_t>(1);
  parts = arena.take<Part>(part_count);
}

void Split::plan(const Regions& regions, TileShape shape, const Areas& areas, void* stream) const {
  if (part_count == 0) return;
  launch(WeighTiles({regions, shape, 1}, areas, loads), stream);
  launch(ListParts(*this), stream);
}

}  // namespace poolkit::cuda
