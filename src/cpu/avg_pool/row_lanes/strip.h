// A strip is a few vectors of neighbouring results, which walk down the rows of a tile. Each row of
// terms is read once for all the windows over it, whose sums stay in registers.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "cpu/avg_pool/row_lanes/job.h"
#include "cpu/simd/hints.h"
#include "cpu/simd/pairs.h"

POOLKIT_SIMD_BEGIN

inline constexpr int kAnyTaps = 0;
/// For a row stride: each result looks up its own rows of terms, and shares them with none.
inline constexpr int kOwnRows = 0;

/// Which terms may lie in the padding, where a tensor has other cells that must be cleared.
enum class Masks {
  kNone,
  kEnds,  ///< Only the early taps of the first vector, and the late ones of the last.
  kAll,
};

/// What a walk adds to each sum: so many rows of so many taps.
struct Patch {
  int rows, row_stride, taps, stride;
  Masks masks = Masks::kEnds;

  constexpr int step() const { return std::max(row_stride, 1); }
  /// The windows over a row.
  constexpr int open() const { return (rows + step() - 1) / step(); }
  constexpr int early_taps() const { return (taps - 1) / 2; }
  constexpr int first_late_tap() const { return stride == 1 ? early_taps() + 1 : 1; }
};

/// As many as leave a few registers free.
constexpr int most_vectors(int64_t open_windows) {
  return kRegisters > 16 ? 4 : open_windows < 5 ? 3 : 2;
}

/// One patch of the windows of some strips.
struct Pass {
  const RowJob& job;
  Span left;       ///< The terms in a row of the tile's first result, padding included.
  int64_t length;  ///< The floats in a row of results.
  /// Of the first strip. The others are alike: in the next planes, or further along the row.
  int64_t plane = 0, column = 0;
  int64_t strips = 0, from_step = 0, to_step = 0;
  int64_t slice = 0;
  /// The first row of the first result's patch.
  int64_t top = 0;
  /// Between passes, the sums are in the job's scratch.
  bool is_first = true, is_last = true;
};

using Walk = void (*)(const Pass&);

inline constexpr int kMostPatchRows = 5;

/// A walk that adds a patch to what earlier passes left. With stride 2, only square patches of two
/// or three share their rows.
Walk patch_walk(const Patch& patch, int64_t vectors);

/// A quicker one for the whole of a small window, if there is one.
Walk window_walk(const Patch& patch, const Pass& pass, int64_t vectors);

template <Patch kPatch, int kVectors>
class Strip {
 public:
  using Vectors = std::array<FloatVec, kVectors>;
  using TapMasks = FloatVec[kPatch.taps == kAnyTaps ? kMostMaskedTaps : kPatch.taps][kVectors];
  static constexpr int64_t kWidth = kVectors * kLanes;

  /// The masks are kept apart, since an array that a loop indexes would pin the sums to memory too.
  HWY_INLINE Strip(const Pass& pass, TapMasks& is_real)
      : column_(std::min(pass.column, std::max<int64_t>(pass.length - kLanes, 0))),
        last_(std::min(kWidth - kLanes, pass.length - kLanes - column_)),
        taps_(pass.left.count),
        tap_bytes_(pass.job.column_pitch * int64_t{sizeof(float)}),
        one_(in_register(hn::Set(Floats(), 1))),
        is_real_(is_real) {
    const auto [begin, end] = pass.job.real_floats;
    const FloatVec in_order = hn::Mul(hn::Iota(Floats(), 0), hn::Set(Floats(), kPatch.stride));
    const FloatVec lanes = kIsZipped ? zipped(in_order) : in_order;
    for (int64_t tap = 0; kPatch.masks != Masks::kNone && tap < taps(); ++tap) {
      for (int v = 0; v < kVectors; ++v) {
        const int64_t first = tap * pass.job.column_pitch + kPatch.stride * (column_ + place(v));
        const auto lies_before = [&](int64_t bound) POOLKIT_INLINE_LAMBDA {
          return hn::Lt(lanes, hn::Set(Floats(), static_cast<float>(bound - first)));
        };
        is_real[tap][v] =
            hn::VecFromMask(Floats(), hn::AndNot(lies_before(begin), lies_before(end)));
      }
    }
  }

  HWY_INLINE float* results(const Pass& pass) const {
    return pass.job.to + pass.plane * pass.job.to_strides.c + column_;
  }

  /// The offset of the strip's first term in a row.
  HWY_INLINE int64_t terms_in(const Pass& pass, int64_t row) const {
    return pass.job.from.offset(pass.plane, row, pass.left.first) +
           pass.slice * pass.job.from.strides.d + kPatch.stride * column_;
  }

  /// The divisors of a row of windows, whose own part in them is `factor`. Up to kMostInScanOrder,
  /// their products are exact in any order.
  HWY_INLINE Vectors divisors(const Divisors& all, float factor) const {
    Vectors products{};
    for (int v = 0; v < kVectors; ++v) {
      products[v] = hn::Mul(hn::Set(Floats(), all.depth * factor),
                            hn::LoadU(Floats(), all.columns + column_ + place(v)));
    }
    return products;
  }

  HWY_INLINE void clear() {
    for (Vectors& sums : sums_) {
      for (FloatVec& sum : sums) sum = hn::Zero(Floats());
    }
  }

  /// Drops the oldest sums, and starts new ones from zero or from `earlier`.
  HWY_INLINE void open_window() {
    for (int i = 1; i < kPatch.open(); ++i) {
      for (int v = 0; v < kVectors; ++v) sums_[i - 1][v] = sums_[i][v];
    }
    for (int v = 0; v < kVectors; ++v) sums_.back()[v] = hn::Zero(Floats());
  }
  HWY_INLINE void open_window(const float* earlier) {
    open_window();
    for (int v = 0; v < kVectors; ++v) sums_.back()[v] = hn::Load(Floats(), earlier + v * kLanes);
  }

  /// Adds a row to the windows over it. It lies `up` rows above the last of the oldest window.
  HWY_INLINE void add_row(const float* row, int64_t look_ahead, int up = 0) {
    fetch<kPatch.stride * kVectors>(row, look_ahead);
    for_each_term(row, [&](int64_t tap, int v, FloatVec term) POOLKIT_INLINE_LAMBDA {
      const bool is_end = (v == 0 && tap < kPatch.early_taps()) ||
                          (v == kVectors - 1 && tap >= kPatch.first_late_tap());
      if (kPatch.masks == Masks::kAll || (kPatch.masks == Masks::kEnds && is_end))
        term = hn::And(term, is_real_[tap][v]);
      if (kPatch.open() > 1) term = in_register(term);
      for (int i = 0; i <= (kPatch.rows - 1 - up) / kPatch.step(); ++i) {
        sums_[i][v] =
            i % 2 == 1 ? add_by_multiplier(sums_[i][v], term, one_) : hn::Add(sums_[i][v], term);
      }
    });
  }

  /// Sets the oldest sums aside for open_window().
  HWY_INLINE void save(float* partial) const {
    for (int v = 0; v < kVectors; ++v) hn::Store(sums_[0][v], Floats(), partial + v * kLanes);
  }

  /// Stores finish(vector, its oldest sums).
  template <class Finish>
  HWY_INLINE void store(float* to, int64_t write_ahead, const Finish& finish) const {
    fetch<kVectors>(to, write_ahead);
    for (int v = 0; v < kVectors; ++v) {
      const FloatVec sums = kIsZipped ? unzipped(Floats(), sums_[0][v]) : sums_[0][v];
      hn::StoreU(finish(v, sums), Floats(), to + place(v));
    }
  }

 private:
  // Without a quick way to part even cells from odd.
  static constexpr bool kIsZipped = kPatch.stride == 2 && !kHasDeinterleave;

  // The last vector of a row overlaps the one before it, unless it is the only one.
  HWY_INLINE int64_t place(int v) const {
    return v < std::max(kVectors - 1, 1) ? v * kLanes : last_;
  }
  HWY_INLINE int64_t taps() const { return kPatch.taps == kAnyTaps ? taps_ : kPatch.taps; }

  template <int kCount>
  static HWY_INLINE void fetch(const float* vectors, int64_t ahead) {
    const float* const first = bytes_after(vectors, ahead);
    for (int64_t byte = 0; byte < kCount * kVectorBytes; byte += kLineBytes) prefetch(first, byte);
  }

  // Pairs of taps share their loads. None goes beyond the last cell of its last lane.
  static HWY_INLINE FloatVec every_other(const float* row, int64_t tap) {
    const Floats d;
    if constexpr (kIsZipped)
      return hn::OddEven(hn::LoadU(d, row + tap + kLanes - 1), hn::LoadU(d, row + tap));
    const float* const pair = row + std::max<int64_t>(tap - 1, 0);
    const FloatVec lower = in_register(hn::LoadU(d, pair));
    const FloatVec upper = in_register(hn::LoadU(d, pair + kLanes));
    return tap > 0 ? hn::ConcatOdd(d, upper, lower) : hn::ConcatEven(d, upper, lower);
  }

  // Calls visit(tap, vector, terms).
  template <class Visit>
  HWY_INLINE void for_each_term(const float* row, const Visit& visit) const {
    for (int64_t tap = 0; tap < taps(); ++tap) {
      if (kPatch.stride == 1 && tap > 0) row = bytes_after(row, tap_bytes_);
      for (int v = 0; v < kVectors; ++v) {
        const float* const first = row + kPatch.stride * place(v);
        visit(tap, v, kPatch.stride == 1 ? hn::LoadU(Floats(), first) : every_other(first, tap));
      }
    }
  }

  int64_t column_, last_, taps_, tap_bytes_;
  FloatVec one_;
  const TapMasks& is_real_;
  std::array<Vectors, kPatch.open()> sums_{};  // The oldest first.
};

/// make<vectors>(), for up to kMost of them.
template <int kMost, class Make>
Walk with_vectors(int64_t vectors, const Make& make) {
  if constexpr (kMost > 1) {
    if (vectors < kMost) return with_vectors<kMost - 1>(vectors, make);
  }
  return make.template operator()<kMost>();
}

POOLKIT_SIMD_END
