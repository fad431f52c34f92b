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
  POOLKIT_DEVICE bool empty() const { return begin == end; }
  POOLKIT_DEVICE bool overlaps(Span other) const { return begin < other.end && other.begin < end; }
  /// Extended to hold a later number.
  POOLKIT_DEVICE Span through(int32_t last) const { return {empty() ? last : begin, last + 1}; }
};

/// The cells that a patch touches. It is one 32-byte sector, since backward blocks scan many.
struct alignas(32) Area {
  Span rows, columns;
  int64_t image;
  int32_t level;  ///< -1 for a bad box.
};

/// `Bins` is BoxSamples or BoxBins.
template <class Bins>
struct Patch {
  Area area;
  Bins bins;
  int64_t box;
  Span rows, columns;  ///< Of the box's bins.

  POOLKIT_DEVICE bool is_bad() const { return area.level < 0; }
};

/// The least and the greatest image among tuning::kThreads consecutive patches.
struct alignas(16) ImageBounds {
  int64_t least, most;
};

/// The patches of all boxes, in the workspace, in the order in which Tiling numbers them.
template <class Bins>
struct Patches {
  Patches(const Regions& regions, int most_rows, bool with_bounds, Arena& arena)
      : shape{even_share(regions.bins_y, most_rows),
              even_share(regions.bins_x, tuning::kPatchColumns)},
        count(shape.count_over(pooled_layout(regions, {}).extents)),
        records(arena.take<Patch<Bins>>(count)),
        bounds(with_bounds ? arena.take<ImageBounds>(ceil_div(count, tuning::kThreads)) : nullptr) {
  }

  TileShape shape;
  int64_t count;
  Patch<Bins>* records;
  ImageBounds* bounds;
};

/// `Binning` has the types Real and Bins, and makes Bins from a Regions and a Box.
template <class Binning>
class PlacePatches {
  using Real = typename Binning::Real;
  using Bins = typename Binning::Bins;

 public:
  PlacePatches(const Regions& regions, Binning binning, BoxData boxes, const Patches<Bins>& patches)
      : regions_(regions),
        binning_(binning),
        boxes_(boxes),
        patches_(patches),
        tiling_({regions.box_count, 1, 1, regions.bins_y, regions.bins_x}, patches.shape),
        images_(shared_.take<int64_t>(tuning::kThreads)) {}

  Grid grid() const { return {ceil_div(patches_.count, tuning::kThreads), shared_.size()}; }

  POOLKIT_DEVICE void operator()(int64_t block) const {
    const int64_t first = block * tuning::kThreads;
    const auto count =
        static_cast<int>(std::min(patches_.count - first, int64_t{tuning::kThreads}));
    phase([&](int thread) {
      if (thread >= count) return;
      const Patch<Bins> patch = place(tiling_.origin(first + thread));
      write_global(patches_.records + first + thread, patch);
      images_.set(thread, patch.area.image);
    });
    last_phase([&](int thread) {
      if (thread != 0 || patches_.bounds == nullptr) return;
      ImageBounds bounds{INT64_MAX, 0};
      for (int i = 0; i < count; ++i) {
        const int64_t image = images_.get(i);
        bounds = {std::min(bounds.least, image), std::max(bounds.most, image)};
      }
      write_global(patches_.bounds + block, bounds);
    });
  }

 private:
  POOLKIT_DEVICE Patch<Bins> place(const Axes<int64_t>& origin) const {
    const Range rows =
        intersection({origin.h, origin.h + patches_.shape.rows}, {0, regions_.bins_y});
    const Range columns =
        intersection({origin.w, origin.w + patches_.shape.columns}, {0, regions_.bins_x});
    Patch<Bins> patch{{{}, {}, 0, -1}, {}, origin.n, Span::of(rows), Span::of(columns)};
    const Box<Real> box = regions_.box<Real>(boxes_, origin.n);
    if (box.fault != BoxFault::kNone) return patch;
    patch.bins = binning_(regions_, box);
    patch.area = {Span::of(patch.bins.y.cells(rows)), Span::of(patch.bins.x.cells(columns)),
                  box.image, box.level};
    return patch;
  }

  Regions regions_;
  Binning binning_;
  BoxData boxes_;
  Patches<Bins> patches_;
  Tiling<General<Real>> tiling_;
  SharedArena shared_;
  Shared<int64_t> images_;
};

}  // namespace poolkit::cuda
