#include "cpu/window/span_tiles.h"

namespace poolkit::cpu::POOLKIT_TARGET {
namespace {

// Both empirical: the floats that a tile aims for, and those beyond which it gives up columns.
constexpr int64_t kTileFloats = 16 << 10;
constexpr int64_t kMostTileFloats = 64 << 10;
constexpr int64_t kWidestTile = 4096;

// The fewest results that share no more than half of their cells with the next tile.
int64_t results_to_dilute(const SpanAxis& axis) {
  const auto cost = [&](int64_t count) { return std::max(axis.reach(count), count); };
  int64_t count = 1;
  while (count < axis.results() && 2 * cost(2 * count) < 3 * cost(count)) count *= 2;
  return std::min(count, axis.results());
}

}  // namespace

Windows sizes_of(const Spans& spans) {
  const auto sizes = [](const SpanAxis& axis) {
    return WindowAxis{axis.cells(), axis.results(), axis.reach(1),
                      std::max<int64_t>(axis.reach(2) - axis.reach(1), 1)};
  };
  return {spans.batch, spans.channels, sizes(spans.d), sizes(spans.h), sizes(spans.w)};
}

int64_t cells_under(const Spans& spans, const TileShape& shape) {
  const int64_t rows = real_reach(spans.h, shape.rows);
  return saturating_mul(shape.channels * spans.d.longest(),
                        saturating_mul(rows, spans.w.reach(shape.columns)));
}

TileShape choose_span_tiles(const Spans& spans, int64_t usual_channels, int slots,
                            int64_t least_rows) {
  const Point results = spans.results();
  const auto floats = [&](const TileShape& shape) {
    return std::max(cells_under(spans, shape), shape.size());
  };
  TileShape shape{usual_channels, results_to_dilute(spans.h),
                  ceil_div(results.w, ceil_div(results.w, kWidestTile))};
  if (shape.rows > 1) shape.rows = std::min(std::max<int64_t>(shape.rows, 8), results.h);
  const int64_t planes = spans.batch * results.d * ceil_div(spans.channels, usual_channels);
  const int64_t share = saturating_mul(planes, results.h) / slots;
  shape.rows = std::max(shape.rows, even_piece(results.h, std::min(least_rows, share)));
  while (floats(shape) > kMostTileFloats && shape.columns >= 2 * results_to_dilute(spans.w)) {
    shape.columns = ceil_div(shape.columns, 2);
  }
  while (floats(shape) > kMostTileFloats && shape.channels >= 2 * kLanes) {
    shape.channels = round_up(shape.channels / 2, kLanes);
  }

  const int64_t whole =
      saturating_mul(spans.batch * results.d, floats({spans.channels, results.h, results.w}));
  const int64_t target = std::min(kTileFloats, whole / slots);
  const auto grow = [&](int64_t TileShape::*side, int64_t total) {
    for (TileShape next = shape; shape.*side < total; shape = next) {
      next.*side = std::min(2 * shape.*side, total);
      if (floats(next) > target) return false;
    }
    return true;
  };
  if (grow(&TileShape::rows, results.h)) grow(&TileShape::channels, spans.channels);
  return shape;
}

Cells CellSource::in_place(const Tile& cells) const {
  Strides strides = layout.strides;
  const int64_t origin = strides.plane(cells.image, cells.channels.begin) + cells.depth * strides.d;
  strides.d *= slice_step;
  return {static_cast<const float*>(tensor), origin, strides};
}

Cells CellSource::cleared(const Tile& cells, int64_t slices, Range columns, float* scratch) const {
  Tile grid = cells;
  grid.columns = columns;
  Strides strides = grid.dense_strides(layout.lanes);
  strides.d = grid.size();
  const Cells copy{scratch, -strides.cell(grid.rows.begin, columns.begin), strides};
  // Stale values in lanes that go unused could be subnormal, and slow.
  const int64_t end = slices * strides.d;
  std::fill(scratch + (columns == cells.columns ? end : 0), scratch + end + 4 * kLanes, 0.0F);
  return copy;
}

Cells CellSource::copied(const Tile& cells, int64_t slices, Range columns, float* scratch) const {
  const Cells copy = cleared(cells, slices, columns, scratch);
  const Strides& strides = copy.strides;
  Tile slice = cells;
  for (int64_t i = 0; i < slices && cells.size() > 0; ++i, slice.depth += slice_step) {
    load_tile(tensor, layout, slice,
              scratch + i * strides.d + copy.offset(0, cells.rows.begin, cells.columns.begin),
              strides);
  }
  return copy;
}

}  // namespace poolkit::cpu::POOLKIT_TARGET
