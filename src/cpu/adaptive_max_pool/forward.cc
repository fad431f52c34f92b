// Adaptive max pooling with one channel to a lane. A row of bins meets its cells in scan order, a
// few rows or a part of one at a time, so a bin may be of any size.
#include <algorithm>
#include <span>

#include "core/element.h"
#include "cpu/choose.h"
#include "cpu/simd/hints.h"
#include "cpu/simd/maximum_rule.h"
#include "cpu/simd/transpose.h"
#include "cpu/window/span_tiles.h"
#include "geometry/adaptive_max_pool_problem.h"
#include "geometry/maximum.h"

POOLKIT_SIMD_BEGIN
namespace {

// Empirical: the floats that are copied at once, and the most that a longer row may have.
constexpr int64_t kCopyFloats = 16 << 10;
constexpr int64_t kMostRowFloats = 128 << 10;

// Some cells under a row of bins.
struct BinRow {
  Cells from;
  int64_t channels;
  Range rows, columns;
  std::span<const Span> bins;
  bool has_earlier_rows;
  int64_t slice_index, width;  // The plane index of the slice, and the cells in a row.
  // Dense, but each bin has whole vectors.
  float* values;
  int32_t* indices;
  int64_t pitch;
};

template <bool kIndexed, int kVectors, class D>
HWY_INLINE void scan_bin(D d, const BinRow& job, Span bin, int64_t channel, int64_t place) {
  constexpr int64_t kWidth = hn::MaxLanes(D());
  const Range columns = intersection({bin.first, bin.first + bin.count}, job.columns);
  if (columns.empty()) return;
  const bool resumes = job.has_earlier_rows || bin.first < columns.begin;
  const hn::RebindToSigned<D> di;
  const auto index_of = [&](int64_t row, int64_t column) HWY_ATTR {
    return hn::Set(di, static_cast<int32_t>(job.slice_index + row * job.width + column));
  };
  hn::Vec<D> best[kVectors];
  hn::Vec<decltype(di)> index[kVectors];
  // Without indices the hardware's maximum serves, beside a record of the NaN that it loses.
  hn::Vec<D> nans[kVectors];
  for (int v = 0; v < kVectors; ++v) {
    best[v] = resumes ? hn::LoadU(d, job.values + place + v * kWidth) : hn::Set(d, kLowest<float>);
    index[v] = kIndexed && resumes ? hn::LoadU(di, job.indices + place + v * kWidth)
                                   : index_of(job.rows.begin, columns.begin);
    nans[v] = hn::VecFromMask(d, hn::IsNaN(best[v]));
  }
  for (int64_t row = job.rows.begin; row < job.rows.end; ++row) {
    int64_t at = job.from.offset(channel, row, columns.begin);
    for (int64_t i = 0; i < columns.size(); ++i, at += job.from.strides.w) {
      for (int v = 0; v < kVectors; ++v) {
        const auto value = in_register(hn::LoadU(d, job.from.base + at + v * kWidth));
        if constexpr (kIndexed) {
          const auto wins = replaces(value, best[v]);
          best[v] = hn::IfThenElse(wins, value, best[v]);
          index[v] =
              hn::IfThenElse(hn::RebindMask(di, wins), index_of(row, columns.begin + i), index[v]);
        } else {
          best[v] = hn::Max(best[v], value);
          nans[v] = hn::Or(nans[v], hn::VecFromMask(d, hn::IsNaN(value)));
        }
      }
    }
  }
  for (int v = 0; v < kVectors; ++v) {
    hn::StoreU(kIndexed ? best[v] : hn::Or(best[v], nans[v]), d, job.values + place + v * kWidth);
    if constexpr (kIndexed) hn::StoreU(index[v], di, job.indices + place + v * kWidth);
  }
}

template <bool kIndexed, class D>
HWY_NOINLINE void scan_bins(D d, const BinRow job) {
  constexpr int64_t kWidth = hn::MaxLanes(D());
  int64_t place = 0;
  for (const Span bin : job.bins) {
    int64_t c = 0;
    for (; kWidth == kLanes && c + 4 * kWidth <= job.channels; c += 4 * kWidth)
      scan_bin<kIndexed, 4>(d, job, bin, c, place + c);
    for (; c < job.channels; c += kWidth) scan_bin<kIndexed, 1>(d, job, bin, c, place + c);
    place += job.pitch;
  }
}

class AdaptiveMaxPool {
 public:
  AdaptiveMaxPool(const AdaptiveMaxPoolProblem& problem, int slots, Arena& arena)
      : problem_(problem),
        sizes_(sizes_of(problem.spans)),
        slots_(useful_slots(sizes_, slots)),
        order_(lanes_for(sizes_, problem.x)),
        shape_(choose_span_tiles(
            problem.spans, even_channels(sizes_.channels, order_ == Lanes::kRow ? kLanes : 128),
            slots_)),
        copy_floats_(std::max(
            std::min(cells_under(problem.spans, shape_), kCopyFloats),
            std::min(shape_.channels * problem.spans.w.reach(shape_.columns), kMostRowFloats))),
        columns_(shape_.columns, slots_, arena),
        copies_(arena.take_per_slot<float>(slots_, copy_floats_ + 4 * kLanes)),
        values_(arena.take_per_slot<float>(
            slots_, shape_.rows * shape_.columns * pitch_for(shape_.channels))),
        indices_(arena.take_per_slot<int32_t>(
            slots_, shape_.rows * shape_.columns * pitch_for(shape_.channels))) {}

  void run(const AdaptiveMaxPoolProblem::Data& data, const RunContext& context) const {
    TileGrid(sizes_, order_, shape_)
        .for_each(context.executor, slots_, [&](const Tile& tile, int slot) {
          find_maxima(data.x, tile, slot);
          store(data, tile, slot);
        });
  }

 private:
  static int64_t pitch_for(int64_t channels) {
    return round_up(channels, channels <= 4 ? 4 : kLanes);
  }

  void find_maxima(const void* x, const Tile& tile, int slot) const {
    const SpanAxis &d = problem_.spans.d, &h = problem_.spans.h, &w = problem_.spans.w;
    const CellSource source{x, {problem_.dtype, problem_.x, Lanes::kChannels}, 1};
    const int64_t count = tile.channels.size();
    const bool stays = source.is_usable_in_place() && count == pitch_for(count);
    const Range slices = d.hull({tile.depth, tile.depth + 1});
    const Range rows = h.hull(tile.rows);
    const Range columns = w.hull(tile.columns);
    const int64_t width = stays ? columns.size() : std::min(copy_floats_ / count, columns.size());
    const int64_t height = stays ? rows.size() : copy_floats_ / (count * width);
    BinRow job{
        .channels = count,
        .bins = {columns_.of(slot, w, tile.columns), static_cast<size_t>(tile.columns.size())},
        .width = w.cells(),
        .pitch = pitch_for(count)};
    const auto meet = [&](const Tile& cells) {
      job.from =
          stays ? source.in_place(cells) : source.copied(cells, 1, cells.columns, copies_[slot]);
      job.columns = cells.columns;
      job.slice_index = cells.depth * h.cells() * w.cells();
      for (int64_t y = tile.rows.begin; y < tile.rows.end; ++y) {
        const Range own = h.hull({y, y + 1});
        job.rows = intersection(own, cells.rows);
        if (job.rows.empty()) continue;
        job.has_earlier_rows = cells.depth > slices.begin || own.begin < cells.rows.begin;
        job.values = values_[slot] + (y - tile.rows.begin) * tile.columns.size() * job.pitch;
        job.indices = indices_[slot] + (job.values - values_[slot]);
        problem_.has_indices ? scan<true>(job) : scan<false>(job);
      }
    };
    for (int64_t depth = slices.begin; depth < slices.end; ++depth) {
      for (int64_t top = rows.begin; top < rows.end; top += height) {
        for (int64_t left = columns.begin; left < columns.end; left += width) {
          meet({tile.image, tile.channels, depth, intersection({top, top + height}, rows),
                intersection({left, left + width}, columns)});
        }
      }
    }
  }

  template <bool kIndexed>
  static void scan(const BinRow& job) {
    return job.channels <= 4 ? scan_bins<kIndexed>(Quad(), job)
                             : scan_bins<kIndexed>(Floats(), job);
  }

  void store(const AdaptiveMaxPoolProblem::Data& data, const Tile& tile, int slot) const {
    const int64_t pitch = pitch_for(tile.channels.size());
    const Strides scratch{.h = tile.columns.size() * pitch, .w = pitch};
    for_each_matrix(tile, {problem_.dtype, problem_.out, Lanes::kChannels}, scratch,
                    [&](const StridedMatrix& matrix, int64_t offset, int64_t row_pitch) {
                      store_matrix_exactly(values_[slot] + offset, row_pitch, data.out, matrix);
                    });
    if (!problem_.has_indices) return;
    for_each_matrix(tile, {problem_.index_dtype, problem_.indices, Lanes::kChannels}, scratch,
                    [&](const StridedMatrix& matrix, int64_t offset, int64_t row_pitch) {
                      store_index_matrix(indices_[slot] + offset, row_pitch, data.indices, matrix);
                    });
  }

  const AdaptiveMaxPoolProblem& problem_;
  Windows sizes_;
  int slots_;
  Lanes order_;
  TileShape shape_;
  int64_t copy_floats_;
  SpanTables columns_;
  PerSlot<float> copies_, values_;
  PerSlot<int32_t> indices_;
};

}  // namespace

template <>
KernelChoice<AdaptiveMaxPoolProblem> choose(const AdaptiveMaxPoolProblem& problem) {
  if (!widens_to_float32(problem.dtype) ||
      (problem.has_indices && problem.spans.cells().count() > INT32_MAX))
    return {};
  return kernel_of<AdaptiveMaxPool, AdaptiveMaxPoolProblem>(POOLKIT_KERNEL_NAME("channel_lanes"));
}

POOLKIT_SIMD_END
