// Walks that add one patch of any window to the sums that earlier passes left.
#include "cpu/avg_pool/row_lanes/strip.h"

POOLKIT_SIMD_BEGIN
namespace {

constexpr int64_t kSize = sizeof(float);
// Empirical. These loops have no register left for the job's own.
constexpr int64_t kLookAhead = 768;

template <Patch kPatch, int kVectors>
void walk_strips(const Pass& pass) {
  using Sums = Strip<kPatch, kVectors>;
  constexpr int64_t kWidth = Sums::kWidth, kStep = kPatch.step();
  constexpr bool kShares = kPatch.row_stride != kOwnRows;
  alignas(FloatVec) static constexpr std::array<float, kWidth> kZeros{};
  const RowJob& job = pass.job;
  typename Sums::TapMasks is_real;
  Sums strip(pass, is_real);
  const bool is_last = pass.is_last;
  const int64_t height = job.tile.rows.size(), pitch = job.from.strides.h * kSize;
  const int64_t to_pitch = (is_last ? job.to_strides.h : kWidth) * kSize;
  const int64_t earlier_pitch = pass.is_first ? 0 : kWidth * kSize;
  const float* const factors = is_last ? job.divisors.rows : nullptr;
  const auto divisors =
      factors != nullptr ? strip.divisors(job.divisors, 1) : typename Sums::Vectors{};
  // A walk starts above the tile, to open the windows over its first rows. Step y adds the rows
  // that complete window y, and the first `inner` of those need no check for padding.
  constexpr int64_t kFirstStep = 1 - kPatch.open();
  const Range real = job.real_rows;
  const int64_t bottom = pass.top + kPatch.rows - 1;
  const int64_t inner =
      kShares && bottom - kStep + 1 >= real.begin
          ? std::clamp<int64_t>((real.end - bottom + kStep - 1) / kStep, 0, height)
          : 0;
  const int64_t first = strip.terms_in(pass, kShares ? bottom + kFirstStep * kStep : 0);

  for (int64_t i = 0; i < pass.strips; ++i) {
    const float* row = job.from.base + (first + i * pass.from_step);
    float* const partial = job.partial_sums + i * height * kWidth;
    const float* earlier = pass.is_first ? kZeros.data() : partial;
    const float* factor = factors;
    float* to = is_last ? strip.results(pass) + i * pass.to_step : partial;
    const auto add_rows = [&](int64_t y, bool is_inner) POOLKIT_INLINE_LAMBDA {
      strip.open_window(earlier);
      earlier = bytes_after(earlier, earlier_pitch);
      if constexpr (kShares) {
#pragma GCC unroll 2
        for (int up = kStep - 1; up >= 0; --up) {
          if (is_inner || real.contains(bottom + y * kStep - up))
            strip.add_row(bytes_after(row, -up * pitch), kLookAhead * kPatch.stride, up);
        }
        row = bytes_after(row, kStep * pitch);
      } else if (!real.empty()) {
        const float* own = bytes_after(row, job.rows[y].first * pitch);
        for (int64_t left = job.rows[y].count; left > 0; --left) {
          strip.add_row(own, kLookAhead * kPatch.stride);
          own = bytes_after(own, job.row_pitch * kSize);
        }
      }
    };
    const auto close_window = [&]() POOLKIT_INLINE_LAMBDA {
      if (factor != nullptr) {
        const FloatVec own = hn::Set(Floats(), *factor++);
        strip.store(to, kLookAhead, [&](int v, FloatVec sums) POOLKIT_INLINE_LAMBDA {
          return hn::Div(sums, hn::Mul(own, divisors[v]));
        });
      } else if (is_last) {
        strip.store(to, kLookAhead, [](int, FloatVec sums) POOLKIT_INLINE_LAMBDA { return sums; });
      } else {
        strip.save(to);
      }
      to = bytes_after(to, to_pitch);
    };
    strip.clear();
    for (int64_t y = kFirstStep; y < height; ++y) {
      if (y == 0) {
        for (; y < inner; ++y) {
          add_rows(y, /*is_inner=*/true);
          close_window();
        }
        if (y == height) break;
      }
      add_rows(y, /*is_inner=*/false);
      if (y >= 0) close_window();
    }
  }
}

template <Patch kPatch>
Walk walk_of(int64_t vectors) {
  return with_vectors<most_vectors(kPatch.open())>(
      vectors, []<int kVectors>() -> Walk { return walk_strips<kPatch, kVectors>; });
}

template <int kRows, int kRowStride, int kStride = 1>
Walk any_taps(Masks masks, int64_t vectors) {
  return masks == Masks::kNone
             ? walk_of<Patch{kRows, kRowStride, kAnyTaps, kStride, Masks::kNone}>(vectors)
             : walk_of<Patch{kRows, kRowStride, kAnyTaps, kStride, Masks::kAll}>(vectors);
}

}  // namespace

Walk patch_walk(const Patch& patch, int64_t vectors) {
  const int side = patch.rows == patch.taps && patch.masks != Masks::kAll ? patch.rows : 0;
  if (patch.stride == 2) {
    return side == 2   ? walk_of<Patch{2, 2, 2, 2}>(vectors)
           : side == 3 ? walk_of<Patch{3, 2, 3, 2}>(vectors)
                       : any_taps<1, kOwnRows, 2>(patch.masks, vectors);
  }
  if (side == 3) return walk_of<Patch{3, 1, 3, 1}>(vectors);
  if (side == 5) return walk_of<Patch{5, 1, 5, 1}>(vectors);
  constexpr std::array kWalks{any_taps<1, kOwnRows>, any_taps<2, 1>, any_taps<3, 1>, any_taps<4, 1>,
                              any_taps<kMostPatchRows, 1>};
  return kWalks[patch.rows - 1](patch.masks, vectors);
}

POOLKIT_SIMD_END
