#include "cpu/avg_pool/scan_order.h"

#include "core/element.h"

namespace poolkit::cpu::POOLKIT_TARGET {
namespace {

// Empirical: below this, channels leave so many lanes empty that even a short row does better.
constexpr int64_t kFewestChannels = kLanes / 2;

bool is_channels_last(const AvgPoolProblem& problem) {
  const Strides& whole = problem.is_gradient ? problem.to : problem.from;
  return lanes_for(sizes_of(problem.spans), whole) == Lanes::kChannels;
}

// Whether the channels of neighbouring pixels can go on along a row, as if they were columns.
bool joins_pixels(const AvgPoolProblem& problem) {
  return is_channels_last(problem) && problem.spans.w.windows().stride == 1;
}

int64_t usual_channels(const AvgPoolProblem& problem, bool along_rows) {
  const int64_t channels = problem.spans.channels;
  if (along_rows) return joins_pixels(problem) ? channels : 1;
  // Pixels are read in runs that the prefetcher can follow; planes are transposed into the cache.
  return even_channels(channels, is_channels_last(problem) ? 256 : kLanes);
}

}  // namespace

template <bool kAlongRows>
bool ScanOrder<kAlongRows>::accepts(const AvgPoolProblem& problem) {
  const Spans& spans = problem.spans;
  if (problem.is_pairwise()) return false;
  if (!kAlongRows) return true;
  const WindowAxis& w = spans.w.windows();
  const bool has_even_terms = !spans.w.has_bins() && w.stride <= 2 &&
                              (w.stride == 1 || w.dilation == 1) && w.span() <= w.in + 2 * kLanes;
  if (joins_pixels(problem)) return has_even_terms && spans.channels < 2 * kLanes;
  // A gradient of stride 2 has so little to do for each pixel that a few planes are quicker.
  if (is_channels_last(problem)) return has_even_terms && problem.is_gradient && spans.channels < 4;
  return has_even_terms && (spans.channels < kFewestChannels ||
                            2 * spans.w.results() > row_step(spans.w, problem.is_gradient));
}

template <bool kAlongRows>
ScanOrder<kAlongRows>::ScanOrder(const AvgPoolProblem& problem, int slots, Arena& arena)
    : problem_(problem),
      sizes_(sizes_of(problem.spans)),
      slots_(useful_slots(sizes_, slots)),
      lanes_(kAlongRows && !joins_pixels(problem) ? Lanes::kRow : Lanes::kChannels),
      readable_(readable_elements(sizes_, problem.from)),
      shape_(choose_span_tiles(problem.spans, usual_channels(problem, kAlongRows), slots_)),
      addends_(problem, lanes_, copied_cells(), problem.spans.d.longest(), shape_, slots_, arena),
      rows_(shape_.rows, slots_, arena),
      columns_(kAlongRows ? 0 : shape_.columns, slots_, arena),
      masks_(kAlongRows ? (lanes_ == Lanes::kRow ? 1 : shape_.channels) *
                                  problem.spans.w.reach(shape_.columns) +
                              2 * kLanes
                        : 0,
             slots_, arena),
      sums_(arena.take_per_slot<float>(slots_, shape_.size() + 2 * kLanes)) {}

template <bool kAlongRows>
TileShape ScanOrder<kAlongRows>::copied_cells() const {
  const auto& [batch, channels, d, h, w] = problem_.spans;
  const int64_t columns = w.reach(shape_.columns);
  return {shape_.channels, std::min(h.reach(shape_.rows), h.cells()),
          kAlongRows ? columns : std::min(columns, w.cells())};
}

// Whether vectors that pass the ends of these rows still lie in the tensor.
template <bool kAlongRows>
bool ScanOrder<kAlongRows>::can_mask(const Tile& cells, int64_t slices, Range columns) const {
  const Strides& strides = problem_.from;
  const int64_t taps = problem_.spans.w.longest();
  const int64_t first =
      cells.offset_in(strides) + (columns.begin - cells.columns.begin) * strides.w;
  const int64_t end =
      first + (cells.channels.size() - 1) * strides.c +
      strides.cell((slices - 1) * problem_.spans.d.step(), cells.rows.size() - 1, columns.size());
  return kAlongRows && taps >= 2 && taps <= kMostMaskedTaps && cells.size() > 0 && first >= 0 &&
         end + 2 * kLanes <= readable_;
}

template <bool kAlongRows>
void ScanOrder<kAlongRows>::run(const AvgPoolProblem::Data& data, const RunContext& context) const {
  const Lanes order = is_channels_last(problem_) ? Lanes::kChannels : Lanes::kRow;
  TileGrid(sizes_, order, shape_)
      .for_each(context.executor, slots_,
                [&](const Tile& tile, int slot) { sum_tile(data, tile, slot); });
}

template <bool kAlongRows>
void ScanOrder<kAlongRows>::sum_tile(const AvgPoolProblem::Data& data, const Tile& tile,
                                     int slot) const {
  const auto& [batch, channels, d, h, w] = problem_.spans;
  const bool is_gradient = problem_.is_gradient;
  const Span slices = d.span(tile.depth);
  const Tile cells{tile.image, tile.channels, slices.first, h.hull(tile.rows),
                   w.hull(tile.columns)};
  Range columns = cells.columns;
  const int64_t pixel = lanes_ == Lanes::kRow ? 1 : tile.channels.size();
  if (kAlongRows) {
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
  const bool reads_tensor =
      !is_gradient && suits(problem_.from) &&
      ((fills_vectors && !is_padded) || can_mask(cells, slices.count, columns));

  // Empirical: half a page, or the rows that come after those in hand.
  const auto look_ahead = [&](const Strides& strides) {
    return std::max<int64_t>(kAlongRows && h.cells() > 1 ? 4 * strides.h : 0, 512) *
           int64_t{sizeof(float)};
  };
  const Cells from = addends_.of(data.from, slot, cells, slices.count, columns, reads_tensor);
  const auto mask_at = [&](int64_t column) {
    return bits_as<float>(column >= 0 && column < problem_.spans.w.cells() ? -1 : 0);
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
                    .to_strides = writes_tensor ? problem_.to : tile.dense_strides(lanes_),
                    .look_ahead = reads_tensor ? look_ahead(problem_.from) : 0,
                    .write_ahead = writes_tensor ? look_ahead(problem_.to) : 0,
                    .is_real = reads_tensor && is_padded
                                   ? masks_.of(slot, columns, pixel, mask_at, {0, w.cells()})
                                   : nullptr};
  kAlongRows ? sum_row_lanes(job, w, is_gradient, pixel) : sum_channel_lanes(job);
  if (!writes_tensor) store_tile(sums_[slot], tile, {problem_.dtype, problem_.to, lanes_}, data.to);
}

template class ScanOrder<true>;
template class ScanOrder<false>;

}  // namespace poolkit::cpu::POOLKIT_TARGET
