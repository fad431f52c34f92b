#include "cpu/avg_pool/pairwise_sums.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "cpu/simd/hints.h"

POOLKIT_SIMD_BEGIN
namespace {

// A sum of so few terms stays in registers, and lines so long in the level-1 cache.
constexpr int64_t kLeafTerms = 16;
constexpr int64_t kStretch = 1024;

constexpr int64_t first_half(int64_t terms) {
  return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(terms - 1)));
}

// Sums the next kTerms that `next` gives.
template <int64_t kTerms, class Next>
HWY_INLINE auto tree(const Next& next) {
  if constexpr (kTerms == 1) {
    return next();
  } else {
    const auto left = tree<first_half(kTerms)>(next);
    return hn::Add(left, tree<kTerms - first_half(kTerms)>(next));
  }
}

struct Lines : Summands {
  float* sums;
  /// If set, its floats are added to the sums.
  const float* earlier;
};

// The last vector overlaps the one before it, so it is summed before that is written.
template <class D, int64_t kTerms>
void sum_leaf(const Lines lines) {
  const D d;
  const auto sum_at = [&](int64_t i) POOLKIT_INLINE_LAMBDA {
    const float* next = lines.first + i;
    for (int64_t k = 0; lines.look_ahead != 0 && k < kTerms; ++k)
      prefetch(next + k * lines.pitch, lines.look_ahead);
    const auto sum = tree<kTerms>([&]() POOLKIT_INLINE_LAMBDA {
      return hn::LoadU(d, std::exchange(next, in_register(next + lines.pitch)));
    });
    return lines.earlier != nullptr ? hn::Add(hn::LoadU(d, lines.earlier + i), sum) : sum;
  };
  const int64_t last = lines.length - hn::MaxLanes(d);
  const auto tail = sum_at(last);
  for (int64_t i = 0; i < last; i += hn::MaxLanes(d)) hn::StoreU(sum_at(i), d, lines.sums + i);
  hn::StoreU(tail, d, lines.sums + last);
}

template <class D>
void sum_tree(const Lines& lines, int64_t terms, float* scratch) {
  static constexpr auto kLeaves = []<size_t... I>(std::index_sequence<I...>) {
    return std::array{sum_leaf<D, I + 1>...};
  }
  (std::make_index_sequence<kLeafTerms>());
  if (terms <= kLeafTerms) return kLeaves[terms - 1](lines);
  const int64_t half = first_half(terms);
  float* const own =
      lines.earlier != nullptr ? std::exchange(scratch, scratch + kStretch) : lines.sums;
  Summands rest = lines;
  rest.first += half * lines.pitch;
  sum_tree<D>({Summands(lines), own, nullptr}, half, scratch);
  sum_tree<D>({rest, own, own}, terms - half, scratch);
  if (lines.earlier != nullptr) kLeaves[0]({{own, 0, lines.length}, lines.sums, lines.earlier});
}

// The sums of neighbouring pairs, out of two vectors.
HWY_INLINE FloatVec pair_up(FloatVec lower, FloatVec upper) {
  return hn::Add(hn::ConcatEven(Floats(), upper, lower), hn::ConcatOdd(Floats(), upper, lower));
}

// Each lane gets the sum of `width` neighbouring terms, where that is a power of two. Zeros after
// the last term leave the order as it is.
FloatVec partial_sums(const float* first, int64_t terms, int64_t width) {
  const Floats d;
  if (terms <= 0) return hn::Zero(d);
  const auto vector = [&](int64_t i) POOLKIT_INLINE_LAMBDA {
    const int64_t left = terms - i * kLanes;
    if (left >= kLanes) return hn::LoadU(d, first + i * kLanes);
    return left <= 0 ? hn::Zero(d)
                     : hn::IfThenElseZero(hn::FirstN(d, left), hn::LoadU(d, first + i * kLanes));
  };
  if (width == 1) return vector(0);
  if (width == 2) return pair_up(vector(0), vector(1));
  if (width == 4) return pair_up(pair_up(vector(0), vector(1)), pair_up(vector(2), vector(3)));
  const int64_t half = width / 2 * kLanes;
  return pair_up(partial_sums(first, terms, width / 2),
                 partial_sums(first + std::min(half, terms), terms - half, width / 2));
}

}  // namespace

int64_t pairwise_scratch(int64_t terms) {
  return kStretch * static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(terms / kLeafTerms)));
}

void sum_lines(const Summands& whole, int64_t terms, float* sums, float* scratch) {
  if (terms == 0) return void(std::fill_n(sums, whole.length, 0.0F));
  for (int64_t done = 0; done < whole.length; done += kStretch) {
    const Lines lines{{whole.first + done, whole.pitch, std::min(kStretch, whole.length - done),
                       whole.look_ahead},
                      sums + done,
                      nullptr};
    const auto sum = lines.length >= kLanes ? sum_tree<Floats>
                     : lines.length >= 4    ? sum_tree<hn::FixedTag<float, 4>>
                                            : sum_tree<OneLane>;
    sum(lines, terms, scratch);
  }
}

float sum_run(const float* first, int64_t terms) {
  const auto width =
      static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>((terms + kLanes - 1) / kLanes)));
  FloatVec sums = partial_sums(first, terms, width);
  for (int64_t lanes = kLanes; lanes > 1; lanes /= 2) sums = pair_up(sums, sums);
  return hn::GetLane(sums);
}

POOLKIT_SIMD_END
