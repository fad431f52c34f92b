#include "cpu/max_pool/halving.h"

#include <algorithm>
#include <cstdint>

#include "core/element.h"
#include "cpu/simd/hints.h"
#include "cpu/simd/nan_alarm.h"
#include "cpu/simd/pairs.h"
#include "cpu/simd/storage.h"
#include "cpu/window/row_tiling.h"
#include "cpu/window/tiling.h"

POOLKIT_SIMD_BEGIN
namespace {

// A vector of windows, zipped if they lie along a row.
template <class T, Lanes kAcross, int kSlices>
class Cubes {
 public:
  static constexpr bool kPlanar = kAcross == Lanes::kRow;

  HWY_INLINE Cubes(const T* x, const Strides& strides) {
    for (int tap = 0; tap < kTaps; ++tap) {
      if (starts_a_line(tap)) prefetch(x + offset_of(strides, tap), kLookAhead);
      taps_[tap] = load_wide(Floats(), x + offset_of(strides, tap));
    }
    exchange_all();
    best_ = taps_[0];
    for (int tap = 1; tap < kTaps; ++tap) best_ = watched_max(best_, taps_[tap]);
  }

  HWY_INLINE void write_maxima(T* out) const {
    prefetch_output(out);
    store_exactly(Floats(), kPlanar ? unzipped(Floats(), best_) : best_, out);
  }

  HWY_INLINE void write_gradients(const T* grad_output, T* grad_input, const Strides& strides) {
    // A sum starts from zero, which turns -0 into 0.
    FloatVec unspent = hn::Add(hn::Zero(Floats()), load_wide(Floats(), grad_output));
    if constexpr (kPlanar) unspent = zipped(unspent);
    for (FloatVec& tap : taps_) {
      tap = hn::IfThenElseZero(hn::Eq(tap, best_), unspent);
      unspent = hn::Xor(unspent, tap);
    }
    exchange_all();
    for (int tap = 0; tap < kTaps; ++tap) {
      if (starts_a_line(tap)) prefetch(grad_input + offset_of(strides, tap), kLookAhead);
      store_exactly(Floats(), taps_[tap], grad_input + offset_of(strides, tap));
    }
  }

 private:
  static constexpr int kTaps = 4 * kSlices;
  static constexpr int64_t kLookAhead = 2048;  // Empirical.

  static constexpr bool starts_a_line(int tap) {
    return !kPlanar || tap % 2 == 0 || kLanes * sizeof(T) >= kLineBytes;
  }

  static HWY_INLINE int64_t offset_of(const Strides& strides, int tap) {
    return strides.cell(tap / 4, tap / 2 % 2, 0) + tap % 2 * (kPlanar ? kLanes : strides.w);
  }

  HWY_INLINE void exchange_all() {
    for (int tap = 0; kPlanar && tap < kTaps; tap += 2) exchange_pairs(taps_[tap], taps_[tap + 1]);
  }

  FloatVec taps_[kTaps];
  FloatVec best_;
};

// The elements of a tensor that go with a tile's windows: one for each, or their first cells.
template <class T>
class Runs {
 public:
  Runs(T* tensor, const Strides& strides, const Tile& tile, Lanes lanes, Point cells = {1, 1, 1})
      : first_(tensor + strides.plane(tile.image, tile.channels.begin) +
               strides.cell(cells.d * tile.depth, cells.h * tile.rows.begin, 0)),
        pitch_(in_memory_order(lanes, strides.c, cells.h * strides.h, cells.w * strides.w)),
        step_(lanes == Lanes::kRow ? cells.w : 1) {}

  HWY_INLINE T* at(int64_t i, int64_t j, int64_t lane) const {
    return first_ + i * pitch_[0] + j * pitch_[1] + lane * step_;
  }

 private:
  T* first_;
  Triple pitch_;
  int64_t step_;
};

// Calls finish(cubes, i, j, lane) for each vector of a tile. The last of a run overlaps the one
// before it instead of passing the end.
template <class T, Lanes kAcross, int kSlices, class Finish>
HWY_INLINE void for_each_vector(const void* x, const Strides strides, const Tile& tile,
                                const Finish& finish) {
  const Runs cells(static_cast<const T*>(x), strides, tile, kAcross, {kSlices, 2, 2});
  const auto [outer, inner, run] = tile.extent(kAcross);
  for (int64_t i = 0; i < outer; ++i) {
    for (int64_t j = 0; j < inner; ++j) {
      for (int64_t next = 0; next < run; next += kLanes) {
        const int64_t lane = std::min(next, run - kLanes);
        finish(Cubes<T, kAcross, kSlices>(cells.at(i, j, lane), strides), i, j, lane);
      }
    }
  }
}

template <Lanes kAcross, int kSlices>
void halve(const MaxPoolProblem& problem, const MaxPoolProblem::Data& data, const Tile& tile) {
  const Runs out(static_cast<float*>(data.out), problem.out, tile, kAcross);
  for_each_vector<float, kAcross, kSlices>(data.x, problem.x, tile,
                                           [&](auto cubes, auto... place) POOLKIT_INLINE_LAMBDA {
                                             cubes.write_maxima(out.at(place...));
                                           });
}

template <Lanes kAcross, int kSlices>
void halve(const MaxPoolGradProblem& problem, const MaxPoolGradProblem::Data& data,
           const Tile& tile) {
  with_float32_storage(problem.dtype, [&]<class T>(T) HWY_ATTR {
    const Strides strides = problem.grad_input;
    const Runs from(static_cast<const T*>(data.grad_output), problem.grad_output, tile, kAcross);
    const Runs to(static_cast<T*>(data.grad_input), strides, tile, kAcross, {kSlices, 2, 2});
    for_each_vector<T, kAcross, kSlices>(
        data.x, problem.x, tile, [&](auto cubes, auto... place) POOLKIT_INLINE_LAMBDA {
          cubes.write_gradients(from.at(place...), to.at(place...), strides);
        });
  });
}

bool is_cut_into(const WindowAxis& axis, int64_t cells) {
  return axis.kernel == cells && axis.stride == cells && axis.dilation == 1 && axis.pad == 0 &&
         axis.in == cells * axis.out;
}

// The values of halves are quicker as the keys of sliding/.
bool has_fitting_tensors(const MaxPoolProblem& problem, Lanes lanes) {
  return problem.dtype == DType::kFloat32 && problem.index_kind == IndexKind::kNone &&
         is_contiguous(lanes, problem.out);
}

bool has_fitting_tensors(const MaxPoolGradProblem& problem, Lanes lanes) {
  return is_contiguous(lanes, problem.grad_output) && is_contiguous(lanes, problem.grad_input);
}

}  // namespace

template <class Problem>
bool Halving<Problem>::accepts(const Problem& problem) {
  const auto& [batch, channels, d, h, w] = problem.windows;
  const Lanes lanes = lanes_for(problem.windows, problem.x);
  return widens_to_float32(problem.dtype) && (is_cut_into(d, 1) || is_cut_into(d, 2)) &&
         is_cut_into(h, 2) && is_cut_into(w, 2) &&
         (lanes == Lanes::kRow ? w.out : channels) >= kLanes && is_contiguous(lanes, problem.x) &&
         has_fitting_tensors(problem, lanes) &&
         fits_whole_rows(problem.windows, {.lanes = lanes, .vector = kLanes});
}

template <class Problem>
Halving<Problem>::Halving(const Problem& problem, int slots, Arena& /*arena*/)
    : problem_(problem), slots_(useful_slots(problem.windows, slots)) {}

template <class Problem>
void Halving<Problem>::run(const typename Problem::Data& data, const RunContext& context) const {
  using enum Lanes;
  const Windows& windows = problem_.windows;
  const Lanes lanes = lanes_for(windows, problem_.x);
  const TileShape shape = choose_whole_rows(windows, {.lanes = lanes, .vector = kLanes}, slots_);
  const TileGrid tiles(windows, lanes, shape);
  tiles.for_each(context.executor, slots_, [&](const Tile& tile, int /*slot*/) {
    const bool is_flat = windows.d.kernel == 1;
    if (lanes == kRow) {
      return is_flat ? halve<kRow, 1>(problem_, data, tile) : halve<kRow, 2>(problem_, data, tile);
    }
    return is_flat ? halve<kChannels, 1>(problem_, data, tile)
                   : halve<kChannels, 2>(problem_, data, tile);
  });
}

template class Halving<MaxPoolProblem>;
template class Halving<MaxPoolGradProblem>;

POOLKIT_SIMD_END
