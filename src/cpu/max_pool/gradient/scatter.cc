#include "cpu/max_pool/gradient/scatter.h"

#include <algorithm>
#include <bit>
#include <cstdint>

#include "core/arithmetic.h"
#include "cpu/simd/hints.h"

POOLKIT_SIMD_BEGIN
namespace {

// Sums wrap, so a term may be out of range as long as the result is not.
HWY_INLINE IntVec splat(int64_t value) { return hn::Set(Ints(), static_cast<int32_t>(value)); }

// Whether each lane is in [0, end).
HWY_INLINE auto is_below(IntVec value, IntVec end) {
  return hn::AndNot(hn::Lt(value, hn::Zero(Ints())), hn::Lt(value, end));
}

// Splits window indices into rows and columns, to tell real cells from padding.
class TapDecoder {
 public:
  explicit TapDecoder(const Windows& windows)
      : windows_(windows),
        per_row_(hn::Set(Floats(), 1.0F / static_cast<float>(windows.w.kernel))),
        per_slice_(
            hn::Set(Floats(), 1.0F / static_cast<float>(windows.h.kernel * windows.w.kernel))) {}

  // As Choice::kOffset, for windows whose first taps are in row `top` and columns `left`. A tap in
  // the padding of the depth axis needs no test, as it falls outside the plane.
  HWY_INLINE IntVec offset(IntVec tap, IntVec top, IntVec left) const {
    const auto& [batch, channels, d, h, w] = windows_;
    const auto middle = hn::Add(hn::ConvertTo(Floats(), tap), hn::Set(Floats(), 0.5F));
    const auto rows = hn::ConvertTo(Ints(), hn::Mul(middle, per_row_));
    const auto slice = hn::ConvertTo(Ints(), hn::Mul(middle, per_slice_));
    const auto down = hn::Mul(hn::Sub(rows, hn::Mul(slice, splat(h.kernel))), splat(h.dilation));
    const auto right = hn::Mul(hn::Sub(tap, hn::Mul(rows, splat(w.kernel))), splat(w.dilation));
    const auto is_real = hn::And(is_below(hn::Add(top, down), splat(h.in)),
                                 is_below(hn::Add(left, right), splat(w.in)));
    const auto offset = hn::Add(hn::Mul(slice, splat(d.dilation * h.in * w.in)),
                                hn::Add(hn::Mul(down, splat(w.in)), right));
    return hn::IfThenElse(is_real, hn::Or(offset, hn::BroadcastSignBit(tap)), splat(-1));
  }

 private:
  Windows windows_;
  FloatVec per_row_, per_slice_;
};

// Writes each window's place among the sums, or -1. What spills from a run is overwritten by the
// next.
template <Choice kChoice>
HWY_NOINLINE void find_places(const Scatter& job, const int32_t* choices) {
  const Ints di;
  const Windows windows = job.windows;
  const Tile tile = job.tile;
  const Sums sums = job.sums;
  const TapDecoder decoder(windows);
  const bool planar = job.lanes == Lanes::kRow;
  const auto [outer, inner, run] = tile.extent(job.lanes);
  const int64_t left_step = planar ? windows.w.stride : 0;
  const int64_t channel_step = planar ? 0 : 1;
  const auto lane_lefts = hn::Mul(hn::Iota(di, 0), splat(left_step));
  const auto lane_channels = hn::Mul(hn::Iota(di, 0), splat(channel_step));
  const int64_t front = windows.d.cell(tile.depth, 0);
  int32_t* places = job.scratch;

  for (int64_t i = 0; i < outer; ++i) {
    for (int64_t j = 0; j < inner; ++j, choices += run, places += run) {
      const int64_t top = windows.h.cell(tile.rows.begin + (planar ? j : i), 0);
      const int64_t row = kChoice == Choice::kCell ? 0 : windows.plane_index({front, top, 0});
      const auto row_cell = splat(row - sums.cells.begin);
      auto left =
          hn::Add(lane_lefts, splat(windows.w.cell(tile.columns.begin + (planar ? 0 : j), 0)));
      auto channel = hn::Add(lane_channels, splat(planar ? i * sums.channel_stride : 0));
      for (int64_t k = 0; k < run; k += kLanes) {
        auto choice = hn::LoadU(di, choices + k);
        if constexpr (kChoice == Choice::kTap) choice = decoder.offset(choice, splat(top), left);
        auto cell = hn::Add(row_cell, kChoice == Choice::kCell ? choice : hn::Add(left, choice));
        cell = hn::Or(cell, hn::BroadcastSignBit(choice));
        const auto place = hn::Add(hn::Mul(cell, splat(sums.cell_stride)), channel);
        hn::StoreU(hn::IfThenElse(is_below(cell, splat(sums.cells.size())), place, splat(-1)), di,
                   places + k);
        left = hn::Add(left, splat(kLanes * left_step));
        channel = hn::Add(channel, splat(kLanes * channel_step));
      }
    }
  }
}

bool add_at_places(const Scatter& job) {
  constexpr int64_t kSumsInLine = 16;
  const int32_t* const places = job.scratch;
  const float* const gradients = job.gradients;
  float* const sums = job.sums.first;
  const int64_t count = job.tile.size();
  const auto add = [&](int64_t i) { sums[places[i]] += gradients[i]; };

  const int64_t lines = ceil_div(kLanes * job.look_ahead, kSumsInLine);
  const int64_t end = job.sums.cells.size() * job.sums.cell_stride;
  bool all_placed = true;
  for (int64_t i = 0; i < count; i += kLanes) {
    for (int64_t line = 0; line < lines; ++line) {
      prefetch(sums, (end + i * job.look_ahead + line * kSumsInLine) * int64_t{sizeof(float)});
    }
    const auto is_placed = hn::Gt(hn::LoadU(Ints(), places + i), splat(-1));
    if (HWY_LIKELY(hn::AllTrue(Ints(), is_placed) && i + kLanes <= count)) {
      for (int64_t lane = 0; lane < kLanes; ++lane) add(i + lane);
      continue;
    }
    // Which lanes are placed cannot be predicted, so walk the set bits instead of testing each.
    const uint64_t present = (uint64_t{1} << std::min(kLanes, count - i)) - 1;
    uint64_t placed = 0;
    hn::StoreMaskBits(Ints(), is_placed, reinterpret_cast<uint8_t*>(&placed));
    placed &= present;
    all_placed &= placed == present;
    for (; placed != 0; placed &= placed - 1) add(i + std::countr_zero(placed));
  }
  return all_placed;
}

}  // namespace

bool Scatter::add(Choice choice, const int32_t* choices) const {
  switch (choice) {
    case Choice::kCell: find_places<Choice::kCell>(*this, choices); break;
    case Choice::kOffset: find_places<Choice::kOffset>(*this, choices); break;
    case Choice::kTap: find_places<Choice::kTap>(*this, choices); break;
  }
  return add_at_places(*this);
}

// A cell between its window's first and last real cells, in scan order, is near enough: a band is
// never cut along an axis inside one that the window spans.
bool Scatter::has_stray(const int32_t* cells) const {
  const Strides dense = tile.dense_strides(lanes);
  const auto under = [](const WindowAxis& axis, int64_t i) {
    return cells_under(axis, {i, i + 1});
  };
  const Range d = under(windows.d, tile.depth);
  int32_t stray = 0;
  for (int64_t i = 0; i < tile.rows.size(); ++i) {
    const Range h = under(windows.h, tile.rows.begin + i);
    for (int64_t j = 0; j < tile.columns.size(); ++j) {
      const Range w = under(windows.w, tile.columns.begin + j);
      const bool is_empty = d.empty() || h.empty() || w.empty();
      const auto first = static_cast<int32_t>(windows.plane_index({d.begin, h.begin, w.begin}));
      const auto end =
          static_cast<int32_t>(is_empty ? 0 : windows.plane_index({d.end - 1, h.end - 1, w.end}));
      for (int64_t c = 0; c < tile.channels.size(); ++c) {
        const int32_t cell = cells[dense.plane(0, c) + dense.cell(i, j)];
        stray |= (cell >= 0) & ((cell < first) | (cell >= end));
      }
    }
  }
  return stray != 0;
}

POOLKIT_SIMD_END
