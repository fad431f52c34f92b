// The boxes of one call, in the order in which kernels visit them: map by map and, within a map,
// from the top down. That order depends on the boxes alone, so sums that follow it repeat.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <tuple>

#include "core/arena.h"
#include "geometry/range.h"
#include "geometry/regions.h"

namespace poolkit::cpu {

/// The cells of its map that a box may touch.
struct BoxCells {
  Range rows, columns;
  Range slices{0, 1};

  /// In one slice.
  int64_t area() const { return rows.size() * columns.size(); }
};

struct QueuedBox {
  int64_t k;    ///< Its row among the caller's boxes.
  int64_t map;  ///< level * batch + image
  BoxCells footprint;
};

using BoxRun = std::span<const QueuedBox>;

class BoxQueue {
 public:
  BoxQueue(const Regions& regions, Arena& arena)
      : regions_(regions), boxes_(arena.take<QueuedBox>(regions.box_count)) {}

  /// `boxes` is Regions, or a problem that reads them in its own way, and footprint_of(k, box)
  /// gives BoxCells. Boxes that start on the same row keep the caller's order.
  template <class Boxes, class FootprintOf>
  void fill(const Boxes& boxes, BoxData data, const FootprintOf& footprint_of) {
    for (int64_t k = 0; k < regions_.box_count; ++k) {
      const auto box = boxes.template box<float>(data, k);
      const BoxCells cells = footprint_of(k, box);
      const bool empty = cells.rows.empty() || cells.columns.empty() || cells.slices.empty();
      boxes_[k] = {k, box.level * regions_.batch + box.image, empty ? BoxCells{} : cells};
    }
    std::sort(boxes_, boxes_ + regions_.box_count, [](const QueuedBox& a, const QueuedBox& b) {
      return std::tie(a.map, a.footprint.rows.begin, a.k) <
             std::tie(b.map, b.footprint.rows.begin, b.k);
    });
  }

  BoxRun all() const { return {boxes_, static_cast<size_t>(regions_.box_count)}; }

  BoxRun of_map(int64_t map) const {
    const BoxRun boxes = all();
    const auto before = [&](int64_t limit) {
      return std::partition_point(boxes.begin(), boxes.end(),
                                  [limit](const QueuedBox& box) { return box.map < limit; });
    };
    return {before(map), before(map + 1)};
  }

 private:
  const Regions& regions_;
  QueuedBox* boxes_;
};

/// The box after one of `boxes`; the last is its own successor.
inline const QueuedBox& next_in(BoxRun boxes, const QueuedBox& box) {
  return &box == &boxes.back() ? box : *(&box + 1);
}

}  // namespace poolkit::cpu
