#include "cpu/avg_pool/row_lanes/pool.h"

#include <algorithm>
#include <utility>

#include "core/element.h"

namespace poolkit::cpu::POOLKIT_TARGET {
namespace {

// Empirical: below this, channels leave so many lanes empty that even a short row does better.
constexpr int64_t kFewestChannels = kLanes / 2;

// Empirical: the bytes to a later row of a narrow plane, and to the next strips of a wide one.
constexpr int64_t kRowsAhead = 3072, kStripsAhead = 384;

bool is_spread(const AvgPoolProblem& problem) {
  const SpanAxis& w = problem.spans.w;
  const bool is_sparse = w.has_bins() ? 2 * w.cells() < w.results() : w.windows().stride > 2;
  return problem.is_gradient && is_sparse && w.windows().dilation == 1;
}

// Whether the channels of neighbouring pixels can go on along a row, as if they were columns.
bool joins_pixels(const AvgPoolProblem& problem) {
  return is_channels_last(problem) && problem.spans.w.windows().stride == 1 &&
         !problem.spans.w.has_bins();
}

// The results that one step along a row makes.
int64_t row_step(const AvgPoolProblem& problem) {
  return problem.is_gradient && problem.spans.w.windows().stride == 2 ? 2 * kLanes : kLanes;
}

// Where windows cut the depth into slabs, tiles of those follow each other in memory.
AvgPoolProblem with_slabs_as_planes(AvgPoolProblem problem) {
  auto& [batch, channels, d, h, w] = problem.spans;
  const WindowAxis& depth = d.windows();
  const int64_t slabs = depth.out, thickness = depth.kernel;
  if (problem.is_gradient || slabs == 1 || d.has_bins() || depth.stride != thickness ||
      depth.span() != thickness || depth.pad != 0 || depth.in != slabs * thickness ||
      problem.from.c != depth.in * problem.from.d || problem.to.c != slabs * problem.to.d) {
    return problem;
  }
  channels *= slabs;
  problem.from.c = thickness * problem.from.d;
  problem.to.c = problem.to.d;
  d = SpanAxis::adaptive(thickness, 1);
  return problem;
}

// Empirical: a strip has a fixed cost, and reads again the rows that it shares with the tile above.
int64_t least_rows(const WindowAxis& h) {
  return overlap(h) == 0 || h.stride > 2 ? 1 : h.kernel > 3 ? 64 : 32;
}

}  // namespace

bool RowLanes::accepts(const AvgPoolProblem& problem) {
  const Spans& spans = problem.spans;
  if (problem.is_pairwise() || spans_whole_frames(problem)) return false;
  const WindowAxis& w = spans.w.windows();
  const bool has_even_terms = !spans.w.has_bins() && w.stride <= std::min<int64_t>(w.kernel, 2) &&
                              (w.stride == 1 || w.dilation == 1) && w.span() <= w.in + 2 * kLanes;
  // A gradient has no more terms than windows, however many taps those have.
  if (has_even_terms && w.kernel > 2 * kLanes * spans.w.longest()) return false;
  if (joins_pixels(problem)) return has_even_terms && spans.channels < 2 * kLanes;
  // A gradient of stride 2 has so little to do for each pixel that a few planes are quicker.
  if (is_channels_last(problem))
    return has_even_terms && problem.is_gradient && spans.channels < 4 && w.kernel > 2;
  // Small windows on rows that are read in place are worth it even for a quarter of a step.
  const bool is_cheap = !problem.is_gradient && problem.dtype == DType::kFloat32 && w.kernel <= 3;
  return (has_even_terms || is_spread(problem)) &&
         (spans.channels < kFewestChannels ||
          (is_cheap ? 4 : 2) * spans.w.results() > row_step(problem));
}

RowLanes::RowLanes(const AvgPoolProblem& problem, int slots, Arena& arena)
    : problem_(with_slabs_as_planes(problem)),
      sizes_(sizes_of(problem_.spans)),
      lanes_(joins_pixels(problem_) ? Lanes::kChannels : Lanes::kRow),
      readable_(readable_elements(sizes_, problem_.from)),
      is_spread_(is_spread(problem_)),
      shape_(choose_span_tiles(problem_.spans, pixel_of(problem_.spans.channels),
                               useful_slots(sizes_, slots), least_rows(sizes_.h))),
      slots_(TileGrid(sizes_, lanes_, shape_).busy_slots(useful_slots(sizes_, slots))),
      addends_(problem_, lanes_,
               {shape_.channels, real_reach(problem_.spans.h, shape_.rows),
                problem_.spans.w.reach(shape_.columns)},
               problem_.spans.d.longest(), shape_, slots_, arena),
      rows_(shape_.rows, slots_, arena),
      firsts_(is_spread_ ? shape_.columns : 0, slots_, arena),
      counts_(is_spread_ ? shape_.columns : 0, slots_, arena),
      sums_(arena.take_per_slot<float>(slots_, shape_.size() + row_step(problem_))),
      partial_sums_(arena.take_per_slot<float>(
          slots_, shape_.size() + shape_.channels * shape_.rows * kLanes + kSpareSums)) {}

void RowLanes::run(const AvgPoolProblem::Data& data, const RunContext& context) const {
  const Lanes order = is_channels_last(problem_) ? Lanes::kChannels : Lanes::kRow;
  const auto [depth, height, width] = problem_.spans.results();
  const Strides& to = problem_.to;
  const bool spills = width < row_step(problem_) && shape_.rows == height && depth == 1 &&
                      to.is_one_run(1, height, width) && to.c == height * width;
  // Vectors pass the ends of planes, so these may need scratch: the tensor's first and last, and
  // the last of a tile whose short rows run on into each other. They go apart from the others.
  const int64_t ends = ceil_div(3 * kLanes, std::min(sizes_.in_plane(), sizes_.out_plane()));
  TileGrid(sizes_, order, shape_).for_each(context.executor, slots_, [&](Tile tile, int slot) {
    const auto [begin, end] = tile.channels;
    if (order == Lanes::kChannels || end - begin <= 3 * ends)
      return sum_tile(data, tile, false, slot);
    const Range inner{std::max(begin, ends), spills || end == sizes_.channels ? end - ends : end};
    for (const Range part : {Range{begin, inner.begin}, inner, Range{inner.end, end}}) {
      tile.channels = part;
      if (!part.empty()) sum_tile(data, tile, spills && part.end < end, slot);
    }
  });
}

bool RowLanes::has_float_rows(const Strides& strides, int64_t pixel) const {
  return problem_.dtype == DType::kFloat32 && is_contiguous(lanes_, strides) && strides.w == pixel;
}

// Whether vectors that pass the ends of these rows still lie in the tensor.
bool RowLanes::may_overhang(const Tile& cells, int64_t slices, Range columns) const {
  const Strides& strides = problem_.from;
  const int64_t first =
      cells.offset_in(strides) + (columns.begin - cells.columns.begin) * strides.w;
  const int64_t end =
      first + (cells.channels.size() - 1) * strides.c +
      strides.cell((slices - 1) * problem_.spans.d.step(), cells.rows.size() - 1, columns.size());
  return readable_ > 0 && cells.size() > 0 && first >= 0 && end + 2 * kLanes <= readable_;
}

// Padding included.
Range RowLanes::columns_read(const Tile& tile) const {
  const SpanAxis& w = problem_.spans.w;
  if (is_spread_) return w.hull(tile.columns);
  const Span last = padded_span(w, problem_.is_gradient, tile.columns.end - 1);
  return {padded_span(w, problem_.is_gradient, tile.columns.begin).first,
          last.first + (last.count - 1) * w.step() + 1};
}

void RowLanes::sum_job(const RowJob& job, Range columns, int slot) const {
  const SpanAxis& w = problem_.spans.w;
  if (!is_spread_) {
    return row_step(problem_) > kLanes ? sum_interleaved(job, w)
                                       : sum_strips(job, problem_.spans, problem_.is_gradient);
  }
  // A cell between two windows points at the next, so that the firsts never fall.
  const auto first = [&](int64_t x) {
    const int64_t window = w.has_bins() ? w.span(x).first : w.windows().windows_over(x).begin;
    return static_cast<int32_t>(std::min(window - columns.begin, columns.size()));
  };
  const auto count = [&](int64_t x) { return static_cast<int32_t>(w.span(x).count); };
  sum_spread(job, firsts_.of(slot, job.tile.columns, 1, first),
             counts_.of(slot, job.tile.columns, 1, count), columns.begin);
}

void RowLanes::sum_tile(const AvgPoolProblem::Data& data, const Tile& tile, bool may_spill,
                        int slot) const {
  const SpanAxis &d = problem_.spans.d, &h = problem_.spans.h, &w = problem_.spans.w;
  const Span slices = d.span(tile.depth);
  const Tile cells{tile.image, tile.channels, slices.first, h.hull(tile.rows),
                   w.hull(tile.columns)};
  const Range columns = columns_read(tile);
  const int64_t pixel = pixel_of(tile.channels.size()), length = tile.columns.size() * pixel;
  // A caller's tensor serves as it is only where every vector lies within it.
  const bool fills_steps = length >= row_step(problem_), is_padded = columns != cells.columns;
  const bool writes_tensor = (fills_steps || may_spill) && has_float_rows(problem_.to, pixel);
  const bool reads_tensor =
      !problem_.is_gradient && has_float_rows(problem_.from, pixel) &&
      ((fills_steps && !is_padded) ||
       (w.longest() <= kMostMaskedTaps && may_overhang(cells, slices.count, columns)));
  const Cells from = addends_.of(data.from, slot, cells, slices.count, columns, reads_tensor);
  const Range real = reads_tensor ? cells.columns : columns;
  const bool divides = !problem_.is_gradient, in_turn = problem_.divisor == Divisor::kEachAxis;
  const bool has_strips = divides || w.windows().stride == 1;
  const int64_t ahead =
      has_strips && length > 4 * kLanes && tile.rows.size() > 1 ? kStripsAhead : kRowsAhead;
  // Slices that are read side by side would prefetch each other.
  const int64_t plane = from.strides.c * int64_t{sizeof(float)};
  const int64_t look_ahead = std::max(ahead * std::min<int64_t>(w.windows().stride, 2),
                                      slices.count > 1 && plane <= 16 * kRowsAhead ? plane : 0);
  const TileLayout to{problem_.dtype, problem_.to, lanes_};
  const RowJob job{
      {.tile = tile,
       .from = from,
       .slices = slices.count,
       .rows = rows_.of(slot, h, tile.rows),
       .row_pitch = h.step() * from.strides.h,
       .column_pitch = w.step() * from.strides.w,
       .divisors = divides && !in_turn ? addends_.divisors().of(slot, tile, pixel) : Divisors{},
       .to =
           writes_tensor ? static_cast<float*>(data.to) + tile.offset_in(to.strides) : sums_[slot],
       .to_strides = writes_tensor ? to.strides : tile.dense_strides(lanes_),
       .look_ahead = reads_tensor ? look_ahead : 0,
       .write_ahead = writes_tensor ? ahead : 0},
      pixel,
      slices.count > 0 ? cells.rows : Range{},
      {(real.begin - columns.begin) * pixel, (real.end - columns.begin) * pixel},
      partial_sums_[slot]};
  sum_job(job, columns, slot);
  if (divides && in_turn)
    addends_.divisors().divide(slot, tile, lanes_, job.to, job.to_strides, job.to, job.to_strides);
  if (!writes_tensor) store_tile(job.to, tile, to, data.to);
}

}  // namespace poolkit::cpu::POOLKIT_TARGET
