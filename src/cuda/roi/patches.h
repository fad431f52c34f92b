// The first launch of every ROI operator reads and checks each box, and records its geometry. It
// cuts the bins into patches of a bounded size, so that what a later block keeps for one patch fits
// shared memory. The usual output sizes are one or two patches.
#pragma once

#include <algorithm>
#include <cstdint>

#include "core/arena.h"
#include "cuda/device/launch.h"
#include "cuda/device/shared.h"
#include "cuda/roi/layouts.h"
#include "cuda/roi/tile.h"
#include "geometry/range.h"

namespace poolkit::cuda {

/// A Range of bins, samples or cells, all of which fit 32 bits.
struct alignas(8) Span {
  int32_t begin, end;

  POOLKIT_DEVICE static Span of(Range range) {
    if (range.empty()) return {0, 0};
    return {static_cast<int32_t>(range.begin), static_cast<int32_t>(range.end)};
  }

  POOLKIT_DEVICE int32_t size() const { return end - begin; }
  POOLKIT_DEVICE bool empty() const { return begin >= end; }
  POOLKIT_DEVICE bool overlaps(Span other) const { return begin < other.end && other.begin < end; }
  POOLKIT_DEVICE bool contains(int32_t i) const { return i >= begin && i < end; }
  POOLKIT_DEVICE Range range() const { return {begin, end}; }
  /// Empty or inverted if they do not overlap.
  POOLKIT_DEVICE Span within(Span other) const {
    return {std::max(begin, other.begin), std::min(end, other.end)};
  }
  /// Extended to hold a later number.
  POOLKIT_DEVICE Span through(int32_t last) const { return {empty() ? last : begin, last + 1}; }
};

/// The cells that a patch touches. It is one 32-byte sector, since backward blocks scan many.
struct alignas(32) Area {
  Span slices, rows, columns;
  int64_t map;  ///< One number for the image and the level; -1 for a bad box.

  POOLKIT_DEVICE static int64_t map_of(int64_t image, int level) {
    return image * kMaxPyramidLevels + level;
  }
  POOLKIT_DEVICE bool empty() const { return slices.empty() || rows.empty() || columns.empty(); }
  POOLKIT_DEVICE bool touches(const Area& other) const {
    return map == other.map && slices.overlaps(other.slices) && rows.overlaps(other.rows) &&
           columns.overlaps(other.columns);
  }
};

/// What holds the areas of tuning::kThreads consecutive patches.
struct alignas(16) Hull {
  Span rows{INT32_MAX, 0}, columns{INT32_MAX, 0};
  int64_t least_map = INT64_MAX, most_map = -1;

  POOLKIT_DEVICE static Hull of(const Area& area) {
    return area.empty() ? Hull{} : Hull{area.rows, area.columns, area.map, area.map};
  }
  POOLKIT_DEVICE Hull with(const Hull& other) const {
    const auto both = [](Span a, Span b) {
      return Span{std::min(a.begin, b.begin), std::max(a.end, b.end)};
    };
    return {both(rows, other.rows), both(columns, other.columns),
            std::min(least_map, other.least_map), std::max(most_map, other.most_map)};
  }
  POOLKIT_DEVICE bool touches(const Area& area) const {
    return area.map >= least_map && area.map <= most_map && rows.overlaps(area.rows) &&
           columns.overlaps(area.columns);
  }
};

/// Some bins of one slice of a box.
struct BinSpans {
  Span rows, columns;
  int32_t slice;
};

/// `Bins` is the geometry of the whole box.
template <class Bins>
struct alignas(16) Patch {
  Bins bins;
  BinSpans own;
  int32_t level;  ///< -1 for a bad box.
  int64_t box, image;
};

/// The areas of all patches, for a gradient.
struct Areas {
  int64_t count;
  Area* areas;
  Hull* hulls;
};

/// The patches of all boxes, in the workspace, in the order in which Tiling numbers them.
template <class Bins>
struct Patches : Areas {
  Patches(const Regions& regions, TileShape most, bool with_areas, Arena& arena)
      : Areas{},
        shape{even_share(regions.bins_y, most.rows), even_share(regions.bins_x, most.columns)} {
    count = shape.count_over(pooled_layout(regions, {}).extents);
    records = arena.take<Patch<Bins>>(count);
    if (!with_areas) return;
    areas = arena.take<Area>(count);
    hulls = arena.take<Hull>(ceil_div(count, tuning::kThreads));
  }

  TileShape shape;
  Patch<Bins>* records;
};

/// `Binning` has the type Bins, and `regions`, box(data, k), bins(box) and area(bins, spans).
template <class Binning>
class PlacePatches {
  using Bins = typename Binning::Bins;
  static constexpr int kFanIn = 16;
  static_assert(kFanIn * kFanIn == tuning::kThreads, "Hulls are joined in two steps.");

 public:
  PlacePatches(const Binning& binning, BoxData boxes, const Patches<Bins>& patches)
      : binning_(binning),
        boxes_(boxes),
        patches_(patches),
        tiling_(pooled_layout(binning.regions, {}).extents, patches.shape, 1),
        hulls_(shared_.take<Hull>(tuning::kThreads)) {}

  Grid grid() const { return {ceil_div(patches_.count, tuning::kThreads), shared_.size()}; }

  POOLKIT_DEVICE void operator()(int64_t block) const {
    phase([&](int thread) {
      const int64_t number = block * tuning::kThreads + thread;
      hulls_.set(thread, number < patches_.count ? place(number) : Hull{});
    });
    if (patches_.hulls == nullptr) return;
    phase([&](int thread) {
      if (thread < kFanIn) hulls_.set(thread, joined(thread, kFanIn));
    });
    last_phase([&](int thread) {
      if (thread == 0) write_global(patches_.hulls + block, joined(0, 1));
    });
  }

 private:
  POOLKIT_DEVICE Hull place(int64_t number) const {
    const Tile<int64_t> tile = tiling_.tile(number, 0);
    const Axes<int64_t>& first = tile.origin;
    const BinSpans own{Span::of({first.h, first.h + tile.rows}),
                       Span::of({first.w, first.w + tile.columns}), static_cast<int32_t>(first.d)};
    Patch<Bins> patch{{}, own, -1, first.n, 0};
    Area area{{}, {}, {}, -1};
    if (const auto box = binning_.box(boxes_, first.n); box.fault == BoxFault::kNone) {
      patch = {binning_.bins(box), own, box.level, first.n, box.image};
      if (patches_.areas != nullptr) area = Binning::area(patch.bins, own);
      area.map = Area::map_of(box.image, box.level);
    }
    write_global(patches_.records + number, patch);
    if (patches_.areas != nullptr) write_global(patches_.areas + number, area);
    return Hull::of(area);
  }

  POOLKIT_DEVICE Hull joined(int first, int step) const {
    Hull hull;
    POOLKIT_UNROLL_TWICE
    for (int i = 0; i < kFanIn; ++i) hull = hull.with(hulls_.get(first + i * step));
    return hull;
  }

  Binning binning_;
  BoxData boxes_;
  Patches<Bins> patches_;
  Tiling<int64_t> tiling_;
  SharedArena shared_;
  Shared<Hull> hulls_;
};

}  // namespace poolkit::cuda
