#include "cpu/max_pool/halving.h"

#include <algorithm>
#include <array>
#include <cstdint>

#include "core/element.h"
#include "cpu/max_pool/row_tiling.h"
#include "cpu/max_pool/slide_lanes.h"
#include "cpu/max_pool/tiling.h"

POOLKIT_SIMD_BEGIN
namespace {

constexpr int64_t kLookAhead = 1024;  // Empirical.

// Transposes each 2x2 block of lanes. That turns two vectors of a row into its left and its right
// taps, with the first half of the windows in the even lanes, and back again.
HWY_INLINE void exchange_lanes(FloatVec& a, FloatVec& b) {
  const FloatVec evens = hn::OddEven(hn::DupEven(b), a);
  b = hn::OddEven(b, hn::DupOdd(a));
  a = evens;
}

HWY_INLINE FloatVec halves_interleaved(FloatVec v) {
  const Ints di;
  const IntVec pairs = hn::ShiftRight<1>(hn::Iota(di, 0));
  const IntVec lanes = hn::OddEven(hn::Add(pairs, hn::Set(di, kLanes / 2)), pairs);
  return hn::TableLookupLanes(v, hn::IndicesFromVec(Floats(), lanes));
}

template <class T, Lanes kLanesAre, int kSlices>
bool halve(const MaxPoolGradProblem& problem, const MaxPoolGradProblem::Data& data,
           const Tile& tile) {
  constexpr bool kPlanar = kLanesAre == Lanes::kRow;
  constexpr int kTaps = 4 * kSlices;
  const Floats d;
  const Strides from = problem.x;
  const Strides to = problem.grad_input;
  const auto offset_of = [](const Strides& strides, int tap) {
    return strides.cell(tap / 4, tap / 2 % 2, 0) + tap % 2 * (kPlanar ? kLanes : strides.w);
  };
  AsFloats<T> cells(problem.dtype);
  const auto vector = [&](const T* x, const T* grad_output, T* grad_input) POOLKIT_INLINE_LAMBDA {
    std::array<FloatVec, kTaps> taps;
    for (int tap = 0; tap < kTaps; ++tap) {
      if (!kPlanar || tap % 2 == 0) prefetch(x + offset_of(from, tap), kLookAhead);
      taps[tap] = in_register(load_wide(d, x + offset_of(from, tap)));
    }
    for (int tap = 0; kPlanar && tap < kTaps; tap += 2) exchange_lanes(taps[tap], taps[tap + 1]);
    FloatVec best = taps[0];
    FloatVec sum = taps[0];
    for (int tap = 1; tap < kTaps; ++tap) {
      best = hn::Max(best, taps[tap]);
      sum = hn::Add(sum, taps[tap]);
    }
    cells.watch(sum);

    // A sum starts from zero, which turns -0 into 0.
    FloatVec unspent = hn::Add(hn::Zero(d), load_wide(d, grad_output));
    if constexpr (kPlanar) unspent = halves_interleaved(unspent);
    for (FloatVec& tap : taps) {
      tap = hn::IfThenElseZero(hn::Eq(tap, best), unspent);
      unspent = hn::Xor(unspent, tap);
    }
    for (int tap = 0; kPlanar && tap < kTaps; tap += 2) exchange_lanes(taps[tap], taps[tap + 1]);
    for (int tap = 0; tap < kTaps; ++tap) {
      if (!kPlanar || tap % 2 == 0) prefetch(grad_input + offset_of(to, tap), kLookAhead);
      store_exactly(d, taps[tap], grad_input + offset_of(to, tap));
    }
  };

  const auto [outer, inner, run] = tile.extent(kLanesAre);
  constexpr int64_t kCellsPerLane = kPlanar ? 2 : 1;
  for (int64_t i = 0; i < outer; ++i) {
    for (int64_t j = 0; j < inner; ++j) {
      const int64_t channel = tile.channels.begin + (kPlanar ? i : 0);
      const int64_t row = tile.rows.begin + (kPlanar ? j : i);
      const int64_t column = kPlanar ? 0 : j;
      const auto first_cell = [&](const Strides& strides) {
        return strides.plane(tile.image, channel) +
               strides.cell(kSlices * tile.depth, 2 * row, 2 * column);
      };
      const T* const x = static_cast<const T*>(data.x) + first_cell(from);
      T* const grad_input = static_cast<T*>(data.grad_input) + first_cell(to);
      const T* const grad_output = static_cast<const T*>(data.grad_output) +
                                   problem.grad_output.plane(tile.image, channel) +
                                   problem.grad_output.cell(tile.depth, row, column);
      for (int64_t k = 0; k < run; k += kLanes) {
        const int64_t at = std::min(k, run - kLanes);
        vector(x + at * kCellsPerLane, grad_output + at, grad_input + at * kCellsPerLane);
      }
    }
  }
  return cells.is_exact();
}

template <class T, Lanes kLanesAre>
auto halver_for(const Windows& windows) {
  return windows.d.kernel == 1 ? halve<T, kLanesAre, 1> : halve<T, kLanesAre, 2>;
}

bool is_cut_into(const WindowAxis& axis, int64_t cells) {
  return axis.kernel == cells && axis.stride == cells && axis.dilation == 1 && axis.pad == 0 &&
         axis.in == cells * axis.out;
}

}  // namespace

bool HalvingGradient::accepts(const MaxPoolGradProblem& problem) {
  const auto& [batch, channels, d, h, w] = problem.windows;
  const Lanes lanes = lanes_for(problem.windows, problem.x);
  return widens_to_float32(problem.dtype) && (is_cut_into(d, 1) || is_cut_into(d, 2)) &&
         is_cut_into(h, 2) && is_cut_into(w, 2) &&
         (lanes == Lanes::kRow ? w.out : channels) >= kLanes && is_contiguous(lanes, problem.x) &&
         is_contiguous(lanes, problem.grad_output) && is_contiguous(lanes, problem.grad_input);
}

HalvingGradient::HalvingGradient(const MaxPoolGradProblem& problem, int slots, Arena& /*arena*/)
    : problem_(problem),
      slots_(useful_slots(problem.windows, slots)),
      lanes_(lanes_for(problem.windows, problem.x)) {}

bool HalvingGradient::run(const MaxPoolGradProblem::Data& data, const RunContext& context) const {
  const Windows& windows = problem_.windows;
  const auto halve_tile = with_float32_storage(problem_.dtype, [&]<class T>(T) {
    return lanes_ == Lanes::kRow ? halver_for<T, Lanes::kRow>(windows)
                                 : halver_for<T, Lanes::kChannels>(windows);
  });
  const TileShape shape = choose_whole_rows(windows, {.lanes = lanes_, .vector = kLanes}, slots_);
  return TileGrid(windows, lanes_, shape)
      .for_each(context.executor, slots_,
                [&](const Tile& tile, int /*slot*/) { return halve_tile(problem_, data, tile); });
}

POOLKIT_SIMD_END
