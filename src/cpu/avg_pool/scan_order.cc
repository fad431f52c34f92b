#include "cpu/avg_pool/scan_order.h"

#include <utility>

#include "core/element.h"

namespace poolkit::cpu::POOLKIT_TARGET {
namespace {

// Empirical: below this, channels leave so many lanes empty that even a short row does better.
constexpr int64_t kFewestChannels = kLanes / 2;

// Empirical: half a page.
constexpr int64_t kLookAhead = 2048;

bool is_channels_last(const AvgPoolProblem& problem) {
  const Strides& whole = problem.is_gradient ? problem.to : problem.from;
  return lanes_for(sizes_of(problem.spans), whole) == Lanes::kChannels;
}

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

int64_t usual_channels(const AvgPoolProblem& problem, bool along_rows) {
  const int64_t channels = problem.spans.channels;
  if (along_rows) return joins_pixels(problem) ? channels : 1;
  // Pixels are read in runs that the prefetcher can follow; planes are transposed into the cache.
  return even_channels(channels, is_channels_last(problem) ? 1024 : kLanes);
}

bool stays_in_place(const AvgPoolProblem& problem) {
  return !problem.is_gradient && problem.from.c == 1 && problem.to.c == 1 &&
         problem.spans.channels >= kLanes;
}

// Without scratch to fit, a tile streams whole pixels, unless threads need a share of them.
TileShape whole_pixels(const Spans& spans, int slots) {
  constexpr int64_t kWidest = 1024;
  const Point results = spans.results();
  const int64_t rows = spans.batch * results.d * results.h * ceil_div(results.w, kWidest);
  int64_t channels =
      even_channels(spans.channels, std::max(spans.channels * rows / slots, 4 * kLanes));
  if (spans.channels % channels < kLanes && spans.channels % channels > 0)
    channels = spans.channels;
  return {channels, std::clamp<int64_t>(rows / (8 * slots), 1, std::min<int64_t>(results.h, 16)),
          std::min(results.w, kWidest)};
}

// As in the head of a video network.
bool spans_whole_frames(const AvgPoolProblem& problem) {
  const auto& [batch, channels, d, h, w] = problem.spans;
  const Strides& whole = problem.is_gradient ? problem.to : problem.from;
  const auto is_whole = [](const SpanAxis& axis) {
    const WindowAxis& windows = axis.windows();
    return !axis.has_bins() && windows.out == 1 && windows.kernel == windows.in &&
           windows.span() == windows.in && windows.pad == 0;
  };
  return d.windows().out > 1 && is_whole(h) && is_whole(w) &&
         whole.is_one_run(1, h.windows().in, w.windows().in) &&
         (problem.divisor == Divisor::kRealCells || problem.divisor == Divisor::kPaddedCells);
}

// The sums are the same with each frame as a row, and tiles then share the frames that overlap.
AvgPoolProblem with_frames_as_rows(AvgPoolProblem problem) {
  if (!spans_whole_frames(problem)) return problem;
  auto& [batch, channels, d, h, w] = problem.spans;
  const SpanAxis frame = SpanAxis::adaptive(h.windows().in * w.windows().in, 1);
  w = problem.is_gradient ? frame.transposed() : frame;
  h = std::exchange(d, {});
  for (Strides* strides : {&problem.from, &problem.to}) strides->h = strides->d;
  return problem;
}

}  // namespace

template <bool kAlongRows>
bool ScanOrder<kAlongRows>::accepts(const AvgPoolProblem& problem) {
  const Spans& spans = problem.spans;
  if (problem.is_pairwise()) return false;
  if (!kAlongRows) return true;
  if (spans_whole_frames(problem)) return false;
  const WindowAxis& w = spans.w.windows();
  const bool has_even_terms = !spans.w.has_bins() && w.stride <= std::min<int64_t>(w.kernel, 2) &&
                              (w.stride == 1 || w.dilation == 1) && w.span() <= w.in + 2 * kLanes;
  if (joins_pixels(problem)) return has_even_terms && spans.channels < 2 * kLanes;
  // A gradient of stride 2 has so little to do for each pixel that a few planes are quicker.
  if (is_channels_last(problem))
    return has_even_terms && problem.is_gradient && spans.channels < 4 && w.kernel > 2;
  return (has_even_terms || is_spread(problem)) &&
         (spans.channels < kFewestChannels ||
          2 * spans.w.results() > row_step(spans.w, problem.is_gradient));
}

template <bool kAlongRows>
ScanOrder<kAlongRows>::ScanOrder(const AvgPoolProblem& problem, int slots, Arena& arena)
    : problem_(with_frames_as_rows(problem)),
      sizes_(sizes_of(problem_.spans)),
      lanes_(kAlongRows && !joins_pixels(problem_) ? Lanes::kRow : Lanes::kChannels),
      readable_(readable_elements(sizes_, problem_.from)),
      is_spread_(kAlongRows && is_spread(problem_)),
      needs_scratch_(kAlongRows || !stays_in_place(problem_)),
      shape_(needs_scratch_
                 ? choose_span_tiles(problem_.spans, usual_channels(problem_, kAlongRows),
                                     useful_slots(sizes_, slots))
                 : whole_pixels(problem_.spans, useful_slots(sizes_, slots))),
      slots_(TileGrid(sizes_, lanes_, shape_).busy_slots(useful_slots(sizes_, slots))),
      addends_(problem_, lanes_, needs_scratch_ ? copied_cells() : TileShape{0},
               problem_.spans.d.longest(),
               {kAlongRows ? shape_.channels : 1, shape_.rows, shape_.columns}, slots_, arena),
      rows_(shape_.rows, slots_, arena),
      columns_(kAlongRows ? 0 : shape_.columns, slots_, arena),
      masks_(kAlongRows ? (lanes_ == Lanes::kRow ? 1 : shape_.channels) *
                                  problem_.spans.w.reach(shape_.columns) +
                              2 * kLanes
                        : 0,
             slots_, arena),
      firsts_(is_spread_ ? shape_.columns : 0, slots_, arena),
      counts_(is_spread_ ? shape_.columns : 0, slots_, arena),
      sums_(arena.take_per_slot<float>(slots_, needs_scratch_ ? scratch_sums() : 0)) {}

template <bool kAlongRows>
int64_t ScanOrder<kAlongRows>::scratch_sums() const {
  const int64_t short_rows =
      kAlongRows ? shape_.channels * shape_.rows * row_step(problem_.spans.w, problem_.is_gradient)
                 : 0;
  return std::max(shape_.size(), short_rows) + kLanes;
}

template <bool kAlongRows>
TileShape ScanOrder<kAlongRows>::copied_cells() const {
  const auto& [batch, channels, d, h, w] = problem_.spans;
  const int64_t columns = w.reach(shape_.columns);
  return {shape_.channels, std::min(h.reach(shape_.rows), h.cells()),
          kAlongRows ? columns : std::min(columns, w.cells())};
}

// Whether vectors that pass the ends of these rows still lie in the tensor.
template <bool kAlongRows>
bool ScanOrder<kAlongRows>::may_overhang(const Tile& cells, int64_t slices, Range columns) const {
  const Strides& strides = problem_.from;
  const int64_t first =
      cells.offset_in(strides) + (columns.begin - cells.columns.begin) * strides.w;
  const int64_t end =
      first + (cells.channels.size() - 1) * strides.c +
      strides.cell((slices - 1) * problem_.spans.d.step(), cells.rows.size() - 1, columns.size());
  return readable_ > 0 && cells.size() > 0 && first >= 0 && end + 2 * kLanes <= readable_;
}

template <bool kAlongRows>
void ScanOrder<kAlongRows>::run(const AvgPoolProblem::Data& data, const RunContext& context) const {
  const Lanes order = is_channels_last(problem_) ? Lanes::kChannels : Lanes::kRow;
  TileGrid(sizes_, order, shape_)
      .for_each(context.executor, slots_, [&](const Tile& tile, int slot) {
        needs_scratch_ ? sum_tile(data, tile, slot) : sum_in_place(data, tile, slot);
      });
}

template <bool kAlongRows>
void ScanOrder<kAlongRows>::sum_spread(const ScanJob& job, Range windows, int slot) const {
  const SpanAxis& w = problem_.spans.w;
  // A cell between two windows points at the next, so that the firsts never fall.
  const auto first = [&](int64_t x) {
    const int64_t window = w.has_bins() ? w.span(x).first : w.windows().windows_over(x).begin;
    return static_cast<int32_t>(std::min(window - windows.begin, windows.size()));
  };
  const auto count = [&](int64_t x) { return static_cast<int32_t>(w.span(x).count); };
  sum_spread_lanes(job, firsts_.of(slot, job.tile.columns, 1, first),
                   counts_.of(slot, job.tile.columns, 1, count), windows.begin);
}

template <bool kAlongRows>
void ScanOrder<kAlongRows>::sum_in_place(const AvgPoolProblem::Data& data, const Tile& tile,
                                         int slot) const {
  const SpanAxis &d = problem_.spans.d, &h = problem_.spans.h, &w = problem_.spans.w;
  const Span slices = d.span(tile.depth);
  const CellSource source{nullptr, {problem_.dtype, problem_.from, lanes_}, d.step()};
  const Cells from = source.in_place({tile.image, tile.channels, slices.first});
  sum_channel_lanes({.tile = tile,
                     .from = from,
                     .slices = slices.count,
                     .rows = rows_.of(slot, h, tile.rows),
                     .columns = columns_.of(slot, w, tile.columns),
                     .row_pitch = h.step() * from.strides.h,
                     .column_pitch = w.step() * from.strides.w,
                     .divisors = addends_.divisors().of(slot, tile, 1),
                     .to_strides = problem_.to,
                     .look_ahead = kLookAhead,
                     .write_ahead = kLookAhead,
                     .fetches_every_term = w.longest() <= std::min<int64_t>(sizes_.w.stride, 3)},
                    problem_.dtype, data);
}

template <bool kAlongRows>
void ScanOrder<kAlongRows>::sum_tile(const AvgPoolProblem::Data& data, const Tile& tile,
                                     int slot) const {
  const SpanAxis &d = problem_.spans.d, &h = problem_.spans.h, &w = problem_.spans.w;
  const bool is_gradient = problem_.is_gradient;
  const Span slices = d.span(tile.depth);
  const Tile cells{tile.image, tile.channels, slices.first, h.hull(tile.rows),
                   w.hull(tile.columns)};
  Range columns = cells.columns;
  const int64_t pixel = lanes_ == Lanes::kRow ? 1 : tile.channels.size();
  if (kAlongRows && !is_spread_) {
    const Span last = padded_span(w, is_gradient, tile.columns.end - 1);
    columns = {padded_span(w, is_gradient, tile.columns.begin).first,
               last.first + (last.count - 1) * w.step() + 1};
  }
  // A caller's tensor serves as it is only where every vector lies within the tile.
  const bool fills_vectors =
      kAlongRows ? tile.columns.size() * pixel >= row_step(w, is_gradient) : pixel >= kLanes;
  const auto suits = [&](const Strides& strides) {
    return problem_.dtype == DType::kFloat32 && is_contiguous(lanes_, strides) &&
           (!kAlongRows || strides.w == pixel);
  };
  const bool writes_tensor = fills_vectors && suits(problem_.to);
  const bool is_padded = columns != cells.columns;
  const bool can_mask = !kAlongRows || (w.longest() >= 2 && w.longest() <= kMostMaskedTaps);
  const bool reads_tensor =
      !is_gradient && suits(problem_.from) &&
      ((fills_vectors && !is_padded) || (can_mask && may_overhang(cells, slices.count, columns)));

  // Empirical: so many bytes on, or for a walk down the rows, the same place in the next tile.
  const auto look_ahead = [&](const Strides& strides, const Tile& box) {
    const int64_t next =
        box.channels.size() > pixel ? box.channels.size() * strides.c : box.rows.size() * strides.h;
    const bool walks_down =
        kAlongRows && w.windows().stride == 1 && d.cells() == 1 && h.cells() > 1;
    return walks_down ? std::max<int64_t>(next, 512) * int64_t{sizeof(float)} : kLookAhead;
  };
  Strides in_scratch = tile.dense_strides(lanes_);
  if (kAlongRows && !fills_vectors) {
    in_scratch.h = row_step(w, is_gradient);
    if (lanes_ == Lanes::kRow) in_scratch.c = tile.rows.size() * in_scratch.h;
  }
  const Cells from = addends_.of(data.from, slot, cells, slices.count, columns, reads_tensor);
  const auto mask_at = [&](int64_t column) {
    return bits_as<float>(column >= 0 && column < w.cells() ? -1 : 0);
  };
  const ScanJob job{.tile = tile,
                    .from = from,
                    .slices = slices.count,
                    .rows = rows_.of(slot, h, tile.rows),
                    .columns = kAlongRows ? nullptr : columns_.of(slot, w, tile.columns),
                    .row_pitch = h.step() * from.strides.h,
                    .column_pitch = w.step() * from.strides.w,
                    .divisors = is_gradient
                                    ? Divisors{}
                                    : addends_.divisors().of(slot, tile, kAlongRows ? pixel : 1),
                    .to = writes_tensor ? static_cast<float*>(data.to) + tile.offset_in(problem_.to)
                                        : sums_[slot],
                    .to_strides = writes_tensor ? problem_.to : in_scratch,
                    .look_ahead = reads_tensor ? look_ahead(problem_.from, cells) : 0,
                    .write_ahead = writes_tensor ? look_ahead(problem_.to, tile) : 0,
                    .is_real = reads_tensor && is_padded
                                   ? masks_.of(slot, columns, pixel, mask_at, {0, w.cells()})
                                   : nullptr};
  if (is_spread_) {
    sum_spread(job, columns, slot);
  } else {
    kAlongRows ? sum_row_lanes(job, w, is_gradient, pixel) : sum_channel_lanes(job);
  }
  if (writes_tensor) return;
  for_each_matrix(tile, {problem_.dtype, problem_.to, lanes_}, in_scratch,
                  [&](const StridedMatrix& matrix, int64_t offset, int64_t pitch) {
                    store_matrix(sums_[slot] + offset, pitch, data.to, matrix);
                  });
}

template class ScanOrder<true>;
template class ScanOrder<false>;

}  // namespace poolkit::cpu::POOLKIT_TARGET
