// The square tiles of all the gradient maps of a pyramid, numbered through its levels.
#pragma once

#include "cuda/roi/patches.h"

namespace poolkit::cuda {

template <class Offset>
struct MapTile : Tile<Offset> {
  int level;

  POOLKIT_DEVICE Area area() const {
    const auto span = [](Offset first, int size) { return Span::of({first, first + size}); };
    const Axes<Offset>& first = this->origin;
    return {span(first.d, 1), span(first.h, this->rows), span(first.w, this->columns),
            Area::map_of(first.n, level)};
  }
};

template <class Offset>
class MapTiles {
 public:
  MapTiles() = default;
  MapTiles(const Regions& regions, TileShape shape, int lanes) {
    for (int level = 0; level < regions.level_count; ++level) {
      const Extents extents = map_layout(regions, level).extents;
      levels_[level] = {extents, shape, lanes};
      ends_[level] = count_ += shape.count_over(extents);
    }
  }

  /// Of one slice of the channels.
  POOLKIT_HD int64_t count() const { return count_; }

  POOLKIT_DEVICE MapTile<Offset> tile(int64_t number, int64_t depth) const {
    int level = 0;
    while (number >= ends_[level]) ++level;
    const int64_t place = number - (level > 0 ? ends_[level - 1] : 0);
    return {levels_[level].tile(static_cast<Offset>(place), static_cast<Offset>(depth)), level};
  }

 private:
  Tiling<Offset> levels_[kMaxPyramidLevels];
  int64_t ends_[kMaxPyramidLevels] = {};
  int64_t count_ = 0;
};

}  // namespace poolkit::cuda
