#include "cpu/avg_pool/channel_lanes/pool.h"

#include <algorithm>
#include <utility>

namespace poolkit::cpu::POOLKIT_TARGET {
namespace {

// Without scratch to fit, a tile streams whole pixels, unless threads need a share of them.
TileShape whole_pixels(const Spans& spans, int slots) {
  constexpr int64_t kWidest = 4096;
  const Point results = spans.results();
  const int64_t rows = spans.batch * results.d * results.h * ceil_div(results.w, kWidest);
  int64_t channels =
      even_channels(spans.channels, std::max(spans.channels * rows / slots, 4 * kLanes));
  if (spans.channels % channels < kLanes && spans.channels % channels > 0)
    channels = spans.channels;
  // Rows go in pairs if their windows overlap.
  const int64_t together = overlap(sizes_of(spans).h) > 0 && rows >= 2 * slots ? 2 : 1;
  const int64_t height = round_up(std::clamp<int64_t>(rows / (8 * slots), 1, 16), together);
  return {channels, std::min(height, results.h), std::min(results.w, kWidest)};
}

// Pixels are read in runs that the prefetcher can follow; planes are transposed into the cache.
TileShape scratch_tiles(const AvgPoolProblem& problem, int slots) {
  const int64_t channels =
      even_channels(problem.spans.channels, is_channels_last(problem) ? 1024 : kLanes);
  return choose_span_tiles(problem.spans, channels, slots);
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

ChannelLanes::ChannelLanes(const AvgPoolProblem& problem, int slots, Arena& arena)
    : problem_(with_frames_as_rows(problem)),
      sizes_(sizes_of(problem_.spans)),
      is_in_place_(!problem.is_gradient && problem.from.c == 1 && problem.to.c == 1 &&
                   problem.spans.channels >= kLanes),
      shape_(is_in_place_ ? whole_pixels(problem_.spans, useful_slots(sizes_, slots))
                          : scratch_tiles(problem_, useful_slots(sizes_, slots))),
      slots_(TileGrid(sizes_, Lanes::kChannels, shape_).busy_slots(useful_slots(sizes_, slots))),
      addends_(problem_, Lanes::kChannels,
               {is_in_place_ ? 0 : shape_.channels, real_reach(problem_.spans.h, shape_.rows),
                real_reach(problem_.spans.w, shape_.columns)},
               problem_.spans.d.longest(), {1, shape_.rows, shape_.columns}, slots_, arena),
      rows_(shape_.rows, slots_, arena),
      columns_(shape_.columns, slots_, arena),
      sums_(arena.take_per_slot<float>(slots_, is_in_place_ ? 0 : shape_.size() + kLanes)) {}

void ChannelLanes::run(const AvgPoolProblem::Data& data, const RunContext& context) const {
  const Lanes order = is_channels_last(problem_) ? Lanes::kChannels : Lanes::kRow;
  TileGrid(sizes_, order, shape_)
      .for_each(context.executor, slots_, [&](const Tile& tile, int slot) {
        is_in_place_ ? sum_in_place(data, tile, slot) : sum_through_scratch(data, tile, slot);
      });
}

// Its results are for the tensor, whose address it lacks.
PixelJob ChannelLanes::job_for(const Tile& tile, const Cells& from, int64_t slices,
                               int slot) const {
  const SpanAxis &h = problem_.spans.h, &w = problem_.spans.w;
  return {{.tile = tile,
           .from = from,
           .slices = slices,
           .rows = rows_.of(slot, h, tile.rows),
           .row_pitch = h.step() * from.strides.h,
           .column_pitch = w.step() * from.strides.w,
           .divisors = problem_.is_gradient ? Divisors{} : addends_.divisors().of(slot, tile, 1),
           .to_strides = problem_.to,
           .look_ahead = kPixelsAhead,
           .write_ahead = kPixelsAhead},
          columns_.of(slot, w, tile.columns)};
}

// Whether a vector at any of these pixels still lies in the tensor.
bool ChannelLanes::may_overhang(const Tile& cells, int64_t slices) const {
  const Strides& strides = problem_.from;
  const int64_t last =
      cells.offset_in(strides) + strides.cell((slices - 1) * problem_.spans.d.step(),
                                              cells.rows.size() - 1, cells.columns.size() - 1);
  const int64_t readable = readable_elements(sizes_, strides);
  return readable > 0 && cells.size() > 0 && last + kLanes <= readable;
}

void ChannelLanes::sum_in_place(const AvgPoolProblem::Data& data, const Tile& tile,
                                int slot) const {
  const SpanAxis& d = problem_.spans.d;
  const Span slices = d.span(tile.depth);
  const CellSource source{nullptr, {problem_.dtype, problem_.from, Lanes::kChannels}, d.step()};
  const Cells from = source.in_place({tile.image, tile.channels, slices.first});
  sum_pixels(job_for(tile, from, slices.count, slot), problem_.dtype, data);
}

void ChannelLanes::sum_through_scratch(const AvgPoolProblem::Data& data, const Tile& tile,
                                       int slot) const {
  const SpanAxis &d = problem_.spans.d, &h = problem_.spans.h, &w = problem_.spans.w;
  const Span slices = d.span(tile.depth);
  const Tile cells{tile.image, tile.channels, slices.first, h.hull(tile.rows),
                   w.hull(tile.columns)};
  const bool fills_vectors = tile.channels.size() >= kLanes;
  const bool may_stay = fills_vectors || may_overhang(cells, slices.count);
  const Cells from = addends_.of(data.from, slot, cells, slices.count, cells.columns, may_stay);
  PixelJob job = job_for(tile, from, slices.count, slot);
  if (from.base != data.from) job.look_ahead = 0;
  if (fills_vectors && problem_.dtype == DType::kFloat32 && problem_.to.c == 1) {
    job.to = static_cast<float*>(data.to) + tile.offset_in(problem_.to);
    return sum_pixels(job);
  }
  job.to = sums_[slot];
  job.to_strides = tile.dense_strides(Lanes::kChannels);
  job.write_ahead = 0;
  sum_pixels(job);
  store_tile(job.to, tile, {problem_.dtype, problem_.to, Lanes::kChannels}, data.to);
}

}  // namespace poolkit::cpu::POOLKIT_TARGET
