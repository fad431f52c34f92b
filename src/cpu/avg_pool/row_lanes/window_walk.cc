// Walks that sum the whole of a small window. A row has so few additions that these keep no more
// state than fits the registers: Zen 5 stalls when a scalar load comes between 512-bit ones.
#include "cpu/avg_pool/row_lanes/strip.h"

POOLKIT_SIMD_BEGIN
namespace {

constexpr int64_t kSize = sizeof(float);

// The rows of padding that the windows of a tile reach.
struct Ends {
  int64_t above, below;

  Ends(const Patch& patch, const Pass& pass)
      : above(pass.job.real_rows.begin - pass.top),
        below(pass.top + (pass.job.tile.rows.size() - 1) * patch.step() + patch.rows -
              pass.job.real_rows.end) {}
};

template <Patch kPatch, int kSlices, bool kDivides, int kVectors>
void walk_strips(const Pass& pass) {
  using Sums = Strip<kPatch, kVectors>;
  using Vectors = typename Sums::Vectors;
  constexpr int kStep = kPatch.step();
  const RowJob& job = pass.job;
  typename Sums::TapMasks is_real;
  Sums strip(pass, is_real);
  const auto [above, below] = Ends(kPatch, pass);
  const int64_t height = job.tile.rows.size();
  const auto divisors_of = [&](int64_t y) POOLKIT_INLINE_LAMBDA {
    return kDivides ? strip.divisors(job.divisors, job.divisors.rows[y]) : Vectors{};
  };
  const Vectors first = divisors_of(0), inner = divisors_of(std::min<int64_t>(1, height - 1)),
                last = divisors_of(height - 1);
  const int64_t pitch = job.from.strides.h * kSize, slice = job.from.strides.d * kSize;
  const int64_t to_pitch = job.to_strides.h * kSize;
  const int64_t from_gap = pass.from_step * kSize - job.real_rows.size() * pitch;
  const int64_t to_gap = pass.to_step * kSize - height * to_pitch;
  const int64_t look_ahead = job.look_ahead, write_ahead = job.write_ahead;
  const int64_t whole_windows = height - (below > 0 ? 1 : 0);
  const float* row = job.from.base + strip.terms_in(pass, job.real_rows.begin);
  float* to = strip.results(pass);

  const auto add_rows = [&](int count) POOLKIT_INLINE_LAMBDA {
    strip.open_window();
    for (int i = 0; i < kSlices; ++i) {
      for (int j = 0; j < count; ++j)
        strip.add_row(bytes_after(row, i * slice + j * pitch), look_ahead, kStep - 1 - j);
    }
    row = bytes_after(row, count * pitch);
  };
  const auto store = [&](const Vectors& divisors) POOLKIT_INLINE_LAMBDA {
    strip.store(to, write_ahead, [&](int v, FloatVec sums) POOLKIT_INLINE_LAMBDA {
      return kDivides ? hn::Div(sums, divisors[v]) : sums;
    });
    to = bytes_after(to, to_pitch);
  };
  for (int64_t strips = pass.strips; strips > 0; --strips) {
    strip.clear();
    if (kPatch.rows > kStep && above == 0) {
      strip.open_window();
      strip.add_row(row, look_ahead);
      row = bytes_after(row, pitch);
    }
    if (kPatch.rows > kStep + 1) add_rows(1);
    Vectors divisors = first;
    int64_t left = whole_windows;
    do {
      add_rows(kStep);
      store(divisors);
      divisors = inner;
    } while (--left > 0);
    if (below > 0) {
      below < kStep ? add_rows(1) : add_rows(0);
      store(last);
    }
    row = bytes_after(row, from_gap);
    to = bytes_after(to, to_gap);
  }
}

template <Patch kPatch, int kSlices = 1, bool kDivides = true>
Walk walk_of(int64_t vectors) {
  return with_vectors<most_vectors(kPatch.open())>(vectors, []<int kVectors>() -> Walk {
    return walk_strips<kPatch, kSlices, kDivides, kVectors>;
  });
}

// Windows within one row, which is all that a tile has.
template <Patch kPatch, int kVectors>
void walk_along(const Pass& pass) {
  using Sums = Strip<kPatch, kVectors>;
  const RowJob& job = pass.job;
  typename Sums::TapMasks is_real;
  Sums strip(pass, is_real);
  const bool divides = job.divisors.rows != nullptr;
  const auto divisors =
      divides ? strip.divisors(job.divisors, job.divisors.rows[0]) : typename Sums::Vectors{};
  const int64_t from_step = pass.from_step * kSize, to_step = pass.to_step * kSize;
  const int64_t look_ahead = job.look_ahead, write_ahead = job.write_ahead;
  const float* row = job.from.base + strip.terms_in(pass, job.rows[0].first);
  float* to = strip.results(pass);
  for (int64_t strips = pass.strips; strips > 0; --strips) {
    strip.open_window();
    strip.add_row(row, look_ahead);
    strip.store(to, write_ahead, [&](int v, FloatVec sums) POOLKIT_INLINE_LAMBDA {
      return divides ? hn::Div(sums, divisors[v]) : sums;
    });
    row = bytes_after(row, from_step);
    to = bytes_after(to, to_step);
  }
}

template <int kTaps, int kStride, Masks kMasks = Masks::kNone>
Walk along(int64_t vectors) {
  return with_vectors<most_vectors(1)>(vectors, []<int kVectors>() -> Walk {
    return walk_along<Patch{1, 1, kTaps, kStride, kMasks}, kVectors>;
  });
}

}  // namespace

Walk window_walk(const Patch& patch, const Pass& pass, int64_t vectors) {
  const RowJob& job = pass.job;
  if (job.tile.rows.size() == 1 && job.slices * job.rows[0].count == 1) {
    if (patch.masks != Masks::kNone)
      return patch.stride == 1 ? along<kAnyTaps, 1, Masks::kAll>(vectors) : nullptr;
    return patch.stride == 1 ? along<kAnyTaps, 1>(vectors)
           : patch.taps == 2 ? along<2, 2>(vectors)
                             : along<kAnyTaps, 2>(vectors);
  }
  const auto [above, below] = Ends(patch, pass);
  // Only the first and the last window may meet the padding, and a walk has a whole one.
  if (patch.rows != patch.taps || patch.masks == Masks::kAll || patch.row_stride != patch.stride ||
      job.real_rows.empty() || above > patch.rows - 2 || below > patch.stride ||
      (below > 0 && job.tile.rows.size() == 1)) {
    return nullptr;
  }
  const auto is = [&](int64_t slices, int side, int stride) {
    return job.slices == slices && patch.rows == side && patch.stride == stride;
  };
  if (job.divisors.rows == nullptr)
    return is(1, 3, 1) ? walk_of<Patch{3, 1, 3, 1}, 1, false>(vectors) : nullptr;
  if (is(1, 3, 1)) return walk_of<Patch{3, 1, 3, 1}>(vectors);
  if (is(1, 3, 2)) return walk_of<Patch{3, 2, 3, 2}>(vectors);
  if (is(1, 2, 2)) return walk_of<Patch{2, 2, 2, 2}>(vectors);
  if (is(2, 2, 2)) return walk_of<Patch{2, 2, 2, 2}, 2>(vectors);
  return nullptr;
}

POOLKIT_SIMD_END
