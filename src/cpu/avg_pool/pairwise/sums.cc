#include "cpu/avg_pool/pairwise/sums.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "cpu/simd/hints.h"

POOLKIT_SIMD_BEGIN
namespace {

// Empirical: a sum of so few terms stays in registers, and runs so long suit the prefetcher.
constexpr int64_t kLeafTerms = 16;
constexpr int64_t kStretch = 4096;

// Floats in rows.
struct Sums {
  float* first;
  int64_t pitch;
};

struct Lines : Summands {
  int64_t count, repeat_pitch;
  Sums sums;
  /// Unless null, these are added to the sums.
  Sums earlier;
};

// The last vector overlaps the one before it, so it is summed before that is written.
template <class D, int64_t kTerms>
void sum_leaf(const Lines& lines) {
  const D d;
  const int64_t last = lines.length - hn::MaxLanes(d), look_ahead = lines.look_ahead;
  const int64_t pitch = lines.pitch * int64_t{sizeof(float)};
  for (int64_t repeat = 0; repeat < lines.count; ++repeat) {
    const float* const first = lines.first + repeat * lines.repeat_pitch;
    const float* const earlier = lines.earlier.first + repeat * lines.earlier.pitch;
    const auto sum_at = [&](int64_t i) POOLKIT_INLINE_LAMBDA {
      const float* next = first + i;
      const auto sum = tree<kTerms>([&]() POOLKIT_INLINE_LAMBDA {
        prefetch(next, look_ahead);
        return hn::LoadU(d, std::exchange(next, bytes_after(next, pitch)));
      });
      return earlier == nullptr ? sum : hn::Add(hn::LoadU(d, earlier + i), sum);
    };
    float* const sums = lines.sums.first + repeat * lines.sums.pitch;
    const auto tail = sum_at(last);
    for (int64_t i = 0; i < last; i += hn::MaxLanes(d)) hn::StoreU(sum_at(i), d, sums + i);
    hn::StoreU(tail, d, sums + last);
  }
}

template <class D>
void sum_tree(const Lines& lines, int64_t terms, float* scratch) {
  static constexpr auto kLeaves = []<size_t... I>(std::index_sequence<I...>) {
    return std::array{sum_leaf<D, I + 1>...};
  }
  (std::make_index_sequence<kLeafTerms>());
  if (terms <= kLeafTerms) return kLeaves[terms - 1](lines);
  const int64_t half = first_half(terms);
  const bool adds = lines.earlier.first != nullptr;
  Lines part = lines;
  if (adds) part.sums = {std::exchange(scratch, scratch + kStretch), lines.length};
  part.earlier = {};
  sum_tree<D>(part, half, scratch);
  part.first += half * lines.pitch;
  part.earlier = part.sums;
  sum_tree<D>(part, terms - half, scratch);
  if (adds)
    kLeaves[0](
        {{part.sums.first, 0, lines.length}, lines.count, lines.length, lines.sums, lines.earlier});
}

// partial_sums() for a width of up to 4.
HWY_INLINE FloatVec few_partial_sums(const float* first, int64_t terms, int64_t width) {
  const Floats d;
  const auto vector = [&](int64_t i) POOLKIT_INLINE_LAMBDA {
    const int64_t left = terms - i * kLanes;
    if (left >= kLanes) return hn::LoadU(d, first + i * kLanes);
    return left <= 0 ? hn::Zero(d)
                     : hn::IfThenElseZero(hn::FirstN(d, left), hn::LoadU(d, first + i * kLanes));
  };
  if (width == 1) return vector(0);
  if (width == 2) return pair_up(vector(0), vector(1));
  return pair_up(pair_up(vector(0), vector(1)), pair_up(vector(2), vector(3)));
}

}  // namespace

FloatVec partial_sums(const float* first, int64_t terms, int64_t width) {
  if (terms <= 0) return hn::Zero(Floats());
  if (width <= 4) return few_partial_sums(first, terms, width);
  const int64_t half = width / 2 * kLanes;
  return pair_up(partial_sums(first, terms, width / 2),
                 partial_sums(first + std::min(half, terms), terms - half, width / 2));
}

int64_t pairwise_scratch(int64_t terms) {
  return kStretch * static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(terms / kLeafTerms)));
}

void sum_lines(const Summands& whole, int64_t terms, Repeats repeats, float* sums, float* scratch) {
  const int64_t together = std::max<int64_t>(kStretch / whole.length, 1);
  for (int64_t repeat = 0; repeat < repeats.count; repeat += terms == 0 ? 1 : together) {
    float* const to = sums + repeat * repeats.to_pitch;
    if (terms == 0) std::fill_n(to, whole.length, 0.0F);
    for (int64_t done = 0; terms > 0 && done < whole.length; done += kStretch) {
      const Lines lines{{whole.first + repeat * repeats.from_pitch + done, whole.pitch,
                         std::min(kStretch, whole.length - done), whole.look_ahead},
                        std::min(together, repeats.count - repeat),
                        repeats.from_pitch,
                        {to + done, repeats.to_pitch}};
      const auto sum = lines.length >= kLanes ? sum_tree<Floats>
                       : lines.length >= 4    ? sum_tree<hn::FixedTag<float, 4>>
                                              : sum_tree<OneLane>;
      sum(lines, terms, scratch);
    }
  }
}

void sum_runs(const float* first, int64_t terms, Repeats repeats, float* sums) {
  const auto width =
      static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>((terms + kLanes - 1) / kLanes)));
  for (int64_t i = 0; i < repeats.count; ++i, first += repeats.from_pitch) {
    FloatVec sum =
        width <= 2 ? few_partial_sums(first, terms, width) : partial_sums(first, terms, width);
    for (int64_t lanes = kLanes; lanes > 1; lanes /= 2) sum = pair_up(sum, sum);
    sums[i * repeats.to_pitch] = hn::GetLane(sum);
  }
}

POOLKIT_SIMD_END
