#include "cpu/avg_pool/pairwise/pool.h"

#include <algorithm>

#include "cpu/avg_pool/pairwise/sliding.h"
#include "cpu/avg_pool/pairwise/sums.h"

namespace poolkit::cpu::POOLKIT_TARGET {
namespace {

// Empirical: the floats of each of a tile's buffers, and those that a tile of small planes reads.
constexpr int64_t kBufferFloats = 32 << 10;
constexpr int64_t kSmallTileFloats = 8 << 10;
// Empirical: the floats of cells that slide together in the level-1 cache, and the most cells that
// get scratch for it.
constexpr int64_t kSlidingFloats = 6 << 10;
constexpr int64_t kMostSlidingCells = 2 << 10;

int64_t most_terms(const SpanAxis& axis) { return std::min(axis.longest(), axis.cells()); }

// A lone row of pixels is the same sum as a lone column, which the first pass reads in place.
AvgPoolProblem stood_upright(AvgPoolProblem problem) {
  const WindowAxis& h = problem.spans.h.windows();
  const Windows sizes = sizes_of(problem.spans);
  const bool slides = overlap(sizes.w) >= sizes.w.stride;  // The last pass shares those loads.
  const bool is_lone = std::max({h.in, h.out, h.kernel}) == 1;
  if (lanes_for(sizes, problem.from) == Lanes::kRow || !is_lone || slides) return problem;
  std::swap(problem.spans.h, problem.spans.w);
  for (Strides* strides : {&problem.from, &problem.to}) std::swap(strides->h, strides->w);
  return problem;
}

// Otherwise nothing limits a stretch, and whole rows are read in the order of memory.
bool needs_copies(const AvgPoolProblem& problem, Lanes lanes) {
  return problem.is_gradient || problem.dtype != DType::kFloat32 ||
         !is_contiguous(lanes, problem.from) || most_terms(problem.spans.d) != 1;
}

// The most results, up to `total`, for which fits(results) holds; at least one.
template <class Fits>
int64_t most_that(int64_t total, const Fits& fits) {
  int64_t count = total;
  while (count > 1 && !fits(count)) count = ceil_div(count, 2);
  return count;
}

}  // namespace

// A tile. Channels are its planes, or else the floats of its pixels.
struct Pairwise::Work {
  const void* tensor;
  int slot;
  Tile tile;
  int64_t planes, pixel;
  Range columns;  // Of the cells in a line.
  const Span *row_spans, *column_spans;

  int64_t line_floats() const { return columns.size() * pixel; }
};

Pairwise::Pairwise(const AvgPoolProblem& problem, int slots, Arena& arena)
    : problem_(stood_upright(problem)),
      sizes_(sizes_of(problem_.spans)),
      lanes_(lanes_for(sizes_, problem_.from)),
      shape_(choose_shape(useful_slots(sizes_, slots))),
      stretch_(choose_stretch()),
      slots_(TileGrid(sizes_, lanes_, shape_).busy_slots(useful_slots(sizes_, slots))),
      rows_per_copy_(most_terms(problem_.spans.d) == 1
                         ? stretch_.rows
                         : most_that(stretch_.rows,
                                     [&](int64_t rows) {
                                       return rows * most_terms(problem_.spans.d) <=
                                              kBufferFloats /
                                                  (stretch_.channels * stretch_.columns);
                                     })),
      addends_(problem_, lanes_,
               {needs_copies(problem_, lanes_) ? stretch_.channels : 0, rows_per_copy_,
                stretch_.columns},
               most_terms(problem_.spans.d), shape_, slots_, arena),
      rows_(shape_.rows, slots_, arena),
      columns_(shape_.columns, slots_, arena) {
  const auto& [batch, channels, d, h, w] = problem_.spans;
  slice_ = arena.take_per_slot<float>(slots_, most_terms(d) > 1 ? stretch_.size() : 0);
  lines_ = arena.take_per_slot<float>(
      slots_, shape_.channels * shape_.rows * real_reach(w, shape_.columns) + kLanes);
  sums_ = arena.take_per_slot<float>(slots_, shape_.size());
  scratch_ = arena.take_per_slot<float>(
      slots_, pairwise_scratch(std::max({most_terms(d), most_terms(h), most_terms(w)})));
  const int64_t cells =
      std::max(real_reach(h, shape_.rows), real_reach(w, shape_.columns) + shape_.columns);
  sliding_ = arena.take_per_slot<float>(
      slots_, std::max(std::min(cells, kMostSlidingCells) * kLanes, kSlidingFloats));
}

TileShape Pairwise::choose_shape(int slots) const {
  const SpanAxis &h = problem_.spans.h, &w = problem_.spans.w;
  const int64_t channels = problem_.spans.channels;
  const int64_t slices = problem_.spans.batch * problem_.spans.d.results();
  // Neighbouring tiles both sum the columns that they share, so a line is several spans long.
  const int64_t least_line = std::min(4 * w.reach(1), w.cells());
  TileShape shape;
  if (lanes_ == Lanes::kChannels) {
    const int64_t share = ceil_div(channels, ceil_div(slots, slices * h.results()));
    shape.channels =
        even_channels(channels, std::min(std::max(kBufferFloats / least_line, kLanes), share));
  }
  const auto floats = [&](int64_t rows, int64_t columns) {
    return shape.channels * rows * std::max(real_reach(w, columns), columns);
  };
  shape.columns = most_that(w.results(), [&](int64_t columns) {
    return floats(1, columns) <= kBufferFloats / 8 ||
           (real_reach(w, columns) <= least_line && columns <= std::max(least_line, kLanes));
  });
  const int64_t bands = ceil_div(slots, slices * ceil_div(channels, shape.channels));
  shape.rows = most_that(ceil_div(h.results(), bands), [&](int64_t rows) {
    return floats(rows, shape.columns) <= kBufferFloats &&
           (h.reach(rows) <= 2 * h.reach(1) || real_reach(h, rows) <= 256);
  });
  if (lanes_ == Lanes::kRow) {
    const int64_t plane = std::max(cells_under(problem_.spans, shape), shape.size());
    shape.channels = std::clamp<int64_t>(kSmallTileFloats / plane, 1, channels);
  }
  return shape;
}

TileShape Pairwise::choose_stretch() const {
  const auto& [batch, channels, d, h, w] = problem_.spans;
  const int64_t rows = real_reach(h, shape_.rows);
  const int64_t columns = real_reach(w, shape_.columns);
  if (!needs_copies(problem_, lanes_)) return {shape_.channels, rows, columns};
  const int64_t column_floats = shape_.channels * std::max(rows, most_terms(d));
  const int64_t least = lanes_ == Lanes::kRow ? kLanes : ceil_div(kLanes, shape_.channels);
  return {shape_.channels, rows,
          std::min(round_up(std::max(kBufferFloats / column_floats, least), least), columns)};
}

void Pairwise::run(const AvgPoolProblem::Data& data, const RunContext& context) const {
  const Spans& spans = problem_.spans;
  TileGrid(sizes_, lanes_, shape_)
      .for_each(context.executor, slots_, [&](const Tile& tile, int slot) {
        const int64_t pixel = lanes_ == Lanes::kRow ? 1 : tile.channels.size();
        const Work work{data.from,
                        slot,
                        tile,
                        tile.channels.size() / pixel,
                        pixel,
                        spans.w.hull(tile.columns),
                        rows_.of(slot, spans.h, tile.rows),
                        columns_.of(slot, spans.w, tile.columns)};
        const Span slices = spans.d.span(tile.depth);
        for (int64_t left = work.columns.begin; left < work.columns.end; left += stretch_.columns) {
          sum_height(work,
                     {tile.image, tile.channels, slices.first, spans.h.hull(tile.rows),
                      intersection({left, left + stretch_.columns}, work.columns)},
                     slices.count);
        }
        sum_width(work);
        store(work, data.to);
      });
}

// Empirical: the hardware follows a few long lines by itself, but not many short ones.
int64_t Pairwise::look_ahead(const Work& work, const Cells& from, int64_t pitch,
                             int64_t terms) const {
  constexpr int64_t kPage = 4096;
  const int64_t bytes = pitch * int64_t{sizeof(float)};
  if (from.base != work.tensor) return 0;
  return bytes > kPage ? kPage / 8 : std::max(std::min<int64_t>(terms, 16) * bytes, kPage);
}

// The contiguous runs in some columns of a row: one in each plane, one in all, or one in each
// pixel.
struct Pairwise::Runs {
  int64_t length;
  Repeats repeats;
};

Pairwise::Runs Pairwise::runs_of(const Work& work, Range columns, const Strides& from,
                                 int64_t to_plane) {
  if (from.w != work.pixel) return {work.pixel, {columns.size(), from.w, work.pixel}};
  return {columns.size() * work.pixel, {work.planes, from.c, to_plane}};
}

Cells Pairwise::sum_depth(const Work& work, const Tile& cells, int64_t slices) const {
  if (most_terms(problem_.spans.d) == 1)
    return addends_.of(work.tensor, work.slot, cells, slices, cells.columns, /*may_stay=*/true);
  const Strides dense = cells.dense_strides(lanes_);
  const Cells slice{slice_[work.slot], -dense.cell(cells.rows.begin, cells.columns.begin), dense};
  for (int64_t top = cells.rows.begin; top < cells.rows.end; top += rows_per_copy_) {
    Tile part = cells;
    part.rows = intersection({top, top + rows_per_copy_}, cells.rows);
    const Cells from =
        addends_.of(work.tensor, work.slot, part, slices, part.columns, /*may_stay=*/true);
    const int64_t joined =
        from.strides.h == dense.h && from.strides.w == dense.w ? part.rows.size() : 1;
    const Runs runs = runs_of(work, part.columns, from.strides, dense.c);
    for (int64_t y = top; y < part.rows.end; y += joined) {
      sum_lines({from.base + from.offset(0, y, part.columns.begin), from.strides.d,
                 joined * runs.length, look_ahead(work, from, from.strides.d, slices)},
                slices, runs.repeats, slice_[work.slot] + slice.offset(0, y, part.columns.begin),
                scratch_[work.slot]);
    }
  }
  return slice;
}

void Pairwise::sum_height(const Work& work, const Tile& cells, int64_t slices) const {
  const Cells from = sum_depth(work, cells, slices);
  const int64_t pitch = problem_.spans.h.step() * from.strides.h;
  const bool is_new = overlap(sizes_.h) < sizes_.h.stride;
  const Runs runs =
      runs_of(work, cells.columns, from.strides, work.tile.rows.size() * work.line_floats());
  float* line = lines_[work.slot] + (cells.columns.begin - work.columns.begin) * work.pixel;
  const SlidingSpans spans{work.row_spans, work.tile.rows.size(), cells.rows,
                           problem_.spans.h.step()};
  if (slices > 0 && cells.rows.size() <= kMostSlidingCells && spans.repay_sharing()) {
    const int64_t most = std::max(kSlidingFloats / cells.rows.size() / kLanes, int64_t{1}) * kLanes;
    const float* const first = from.base + from.offset(0, cells.rows.begin, cells.columns.begin);
    for (int64_t i = 0; i < runs.repeats.count; ++i) {
      for (int64_t next = 0; next < runs.length; next += most) {
        // A short remainder overlaps the stretch before it.
        const int64_t done = std::min(next, std::max<int64_t>(runs.length - kLanes, 0));
        slide_sums(spans, std::min(most, runs.length - done),
                   first + i * runs.repeats.from_pitch + done, from.strides.h,
                   line + i * runs.repeats.to_pitch + done, work.line_floats(),
                   sliding_[work.slot]);
      }
    }
    return;
  }
  for (int64_t y = 0; y < work.tile.rows.size(); ++y, line += work.line_floats()) {
    const Span rows = slices > 0 ? work.row_spans[y] : Span{};
    const int64_t first = rows.count > 0 ? from.offset(0, rows.first, cells.columns.begin) : 0;
    sum_lines({from.base + first, pitch, runs.length,
               is_new ? look_ahead(work, from, pitch, rows.count) : 0},
              rows.count, runs.repeats, line, scratch_[work.slot]);
  }
}

// A vector of lines is transposed, so that results at the ends of a row take whole vectors too.
void Pairwise::slide_transposed(const Work& work, const SlidingSpans& spans, int64_t lines) const {
  const int64_t cells = work.columns.size(), width = spans.count;
  float* const terms = sliding_[work.slot];
  float* const sums = terms + cells * kLanes;
  for (int64_t next = 0; next < lines; next += kLanes) {
    const int64_t line = std::min(next, lines - kLanes);
    load_matrix(lines_[work.slot], {DType::kFloat32, line * cells, cells, kLanes, 1, cells}, terms,
                kLanes);
    slide_sums(spans, kLanes, terms, kLanes, sums, kLanes, terms);
    store_matrix(sums, kLanes, sums_[work.slot],
                 {DType::kFloat32, line * width, width, kLanes, 1, width});
  }
}

void Pairwise::sum_width(const Work& work) const {
  const int64_t pixel = work.pixel, pitch = problem_.spans.w.step() * pixel;
  const int64_t width = work.tile.columns.size();
  const Span* const spans = work.column_spans;
  const Repeats lines{work.planes * work.tile.rows.size(), work.line_floats(), width * pixel};
  const SlidingSpans sliding{spans, width, work.columns, problem_.spans.w.step()};
  if (sliding.repay_sharing()) {
    if (pixel == 1 && lines.count >= kLanes && work.columns.size() + width <= kMostSlidingCells)
      return slide_transposed(work, sliding, lines.count);
    for (int64_t i = 0; i < lines.count; ++i) {
      float* const line = lines_[work.slot] + i * lines.from_pitch;
      slide_sums(sliding, pixel, line, pixel, sums_[work.slot] + i * lines.to_pitch, pixel, line);
    }
    return;
  }
  // Results whose spans move by one cell are summed together.
  for (int64_t x = 0, count = 1; x < width; x += count) {
    const auto [first, terms] = spans[x];
    for (count = 1; x + count < width && spans[x + count] == Span{first + count, terms};) ++count;
    const float* const from =
        lines_[work.slot] + (terms > 0 ? (first - work.columns.begin) * pixel : 0);
    float* const sums = sums_[work.slot] + x * pixel;
    if (count == 1 && pitch == 1) {
      sum_runs(from, terms, lines, sums);
    } else {
      sum_lines({from, pitch, count * pixel}, terms, lines, sums, scratch_[work.slot]);
    }
  }
}

void Pairwise::store(const Work& work, void* tensor) const {
  const Tile& tile = work.tile;
  float* const sums = sums_[work.slot];
  const Strides dense = tile.dense_strides(lanes_);
  const Strides& to = problem_.to;
  if (problem_.is_gradient) {
    std::for_each_n(sums, tile.size(), [](float& sum) { sum = 0 + sum; });  // Never -0.
  } else if (problem_.dtype == DType::kFloat32 && is_contiguous(lanes_, to) && to.w == work.pixel) {
    return addends_.divisors().divide(work.slot, tile, lanes_, sums, dense,
                                      static_cast<float*>(tensor) + tile.offset_in(to), to);
  } else {
    addends_.divisors().divide(work.slot, tile, lanes_, sums, dense, sums, dense);
  }
  store_tile(sums, tile, {problem_.dtype, to, lanes_}, tensor);
}

}  // namespace poolkit::cpu::POOLKIT_TARGET
