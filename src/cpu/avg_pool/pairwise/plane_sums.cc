#include "cpu/avg_pool/pairwise/plane_sums.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "cpu/avg_pool/divisors.h"
#include "cpu/avg_pool/pairwise/sums.h"
#include "cpu/simd/hints.h"
#include "cpu/simd/storage.h"

POOLKIT_SIMD_BEGIN
namespace {

// All powers of two, so that zeros after the last term leave the order of a sum as it is.
constexpr int64_t kLeafRows = 8;
constexpr int64_t kLeafVectors = 8;
constexpr int64_t kMostColumns = 2048;
// A plane with fewer rows, and no more vectors in each, is summed in registers.
constexpr int64_t kTallRows = 64;
constexpr int64_t kSmallVectors = 32 / kLanes;

// Empirical: half a page.
constexpr int64_t kLookAhead = 2048;

// A slot's lines: the columns' sums, and a sum of 2^i leaves for each i.
enum Line { kSums, kFirstLevel };

// With a vector's room at either end: the last part of a long row may be shorter than one.
int64_t line_pitch(int64_t width) {
  return round_up(std::min(width, kMostColumns), kLanes) + 2 * kLanes;
}

// A run of rows for each bit of the height, the shortest at the bottom.
template <class T>
HWY_NOINLINE FloatVec sum_short_columns(const T* first, int64_t height, int64_t pitch) {
  const Floats d;
  const T* end = bytes_after(first, height * pitch);
  FloatVec sum = hn::Zero(d);
  const auto add_run = [&]<int64_t kRows>() POOLKIT_INLINE_LAMBDA {
    if ((height & kRows) == 0) return;
    const T* row = end = bytes_after(end, -kRows * pitch);
    sum = hn::Add(tree<kRows>([&]() POOLKIT_INLINE_LAMBDA {
                    prefetch(row, 2 * kLookAhead);
                    return load_wide(d, std::exchange(row, bytes_after(row, pitch)));
                  }),
                  sum);
  };
  [&]<size_t... kBits>(std::index_sequence<kBits...>) POOLKIT_INLINE_LAMBDA {
    (add_run.template operator()<1 << kBits>(), ...);
  }
  (std::make_index_sequence<std::countr_zero(uint64_t{kTallRows})>());
  return sum;
}

template <class T>
class Plane {
 public:
  Plane(int64_t height, int64_t width, int64_t row_stride, float* scratch)
      : height_(height),
        width_(width),
        row_stride_(row_stride),
        pitch_(line_pitch(width)),
        lines_(scratch + kLanes) {}

  // Each lane gets the sum of `span` neighbouring columns, from `left` on.
  FloatVec lane_sums(const T* first, int64_t left, int64_t span) const {
    if (left >= width_) return hn::Zero(Floats());
    if (height_ == 1 && span == kLeafVectors) {
      return sum_vectors<kLeafVectors>(left, [&](int64_t x) POOLKIT_INLINE_LAMBDA {
        prefetch(first + x, kLookAhead);
        return load_wide(Floats(), first + x);
      });
    }
    if (span > (height_ == 1 ? kLeafVectors : kMostColumns / kLanes)) {
      const FloatVec lower = lane_sums(first, left, span / 2);
      return pair_up(lower, lane_sums(first, left + span / 2 * kLanes, span / 2));
    }
    const int64_t count = std::min(span * kLanes, width_ - left);
    sum_columns(first + left, count);
    return partial_sums(line(kSums), count, span);
  }

  // The same for all the columns of a plane that is_small().
  HWY_INLINE FloatVec small_sums(const T* first) const {
    return sum_vectors<kSmallVectors>(0, [&](int64_t x) POOLKIT_INLINE_LAMBDA {
      return sum_short_columns(first + x, height_, row_stride_ * int64_t{sizeof(T)});
    });
  }
  bool is_small() const { return height_ < kTallRows && width_ <= kSmallVectors * kLanes; }

 private:
  HWY_INLINE float* line(int64_t i) const { return lines_ + i * pitch_; }

  // lane_sums() without scratch, from columns(x): the sums of a vector of columns.
  template <int64_t kSpan, class Columns>
  HWY_INLINE FloatVec sum_vectors(int64_t left, const Columns& columns) const {
    const Floats d;
    if (left >= width_) return hn::Zero(d);
    if constexpr (kSpan > 1) {
      const FloatVec lower = sum_vectors<kSpan / 2>(left, columns);
      return pair_up(lower, sum_vectors<kSpan / 2>(left + kSpan / 2 * kLanes, columns));
    }
    const int64_t count = width_ - left;
    if (count >= kLanes) return columns(left);
    const IntVec lanes =
        hn::And(hn::Iota(Ints(), static_cast<int32_t>(-count)), hn::Set(Ints(), kLanes - 1));
    const FloatVec last = columns(width_ - kLanes);
    return hn::IfThenElseZero(hn::FirstN(d, count),
                              hn::TableLookupLanes(last, hn::IndicesFromVec(d, lanes)));
  }

  // The last vector overlaps the one before it, but only the columns' sums are stored so: a load
  // waits long for two stores that overlap.
  template <int64_t kRows, bool kIsLast>
  HWY_INLINE void add_leaf(const T* first, int64_t count, uint64_t earlier, float* to) const {
    const Floats d;
    const int64_t stride = row_stride_;
    const int64_t ahead = std::max<int64_t>(kLeafRows * stride * sizeof(T), kLookAhead);
    for (int64_t next = 0; next < count; next += kLanes) {
      const int64_t x = std::min(next, count - kLanes);
      const T* row = first + x;
      FloatVec sum = tree<kRows>([&]() POOLKIT_INLINE_LAMBDA {
        prefetch(row, ahead);
        return load_wide(d, std::exchange(row, in_register(row + stride)));
      });
      for (uint64_t levels = earlier; levels != 0; levels &= levels - 1) {
        sum = hn::Add(hn::Load(d, line(kFirstLevel + std::countr_zero(levels)) + next), sum);
      }
      hn::StoreU(sum, d, to + (kIsLast ? x : next));
    }
  }

  template <int64_t kRows = kLeafRows>
  HWY_INLINE void add_last_leaf(const T* first, int64_t count, uint64_t leaf) const {
    if (height_ % kLeafRows == kRows % kLeafRows)
      return add_leaf<kRows, true>(first, count, leaf, line(kSums));
    if constexpr (kRows > 1) add_last_leaf<kRows - 1>(first, count, leaf);
  }

  // Leaves are summed as a binary counter carries.
  HWY_INLINE void sum_columns(const T* first, int64_t count) const {
    const uint64_t last = (height_ - 1) / kLeafRows;
    for (uint64_t leaf = 0; leaf < last; ++leaf, first += kLeafRows * row_stride_) {
      add_leaf<kLeafRows, false>(first, count, leaf & ~(leaf + 1),
                                 line(kFirstLevel + std::countr_one(leaf)));
    }
    add_last_leaf(first, count, last);
  }

  int64_t height_, width_, row_stride_, pitch_;
  float* lines_;
};

// A vector of planes shares the last steps of their sums.
template <class T>
void pool_planes(const AvgPoolProblem& problem, const T* from, T* to, Range planes,
                 float* scratch) {
  const Floats d;
  const Point extent = problem.spans.cells();
  const Plane<T> plane(extent.h, extent.w, problem.from.h, scratch);
  const auto span =
      static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(ceil_div(extent.w, kLanes))));
  const bool is_small = plane.is_small();
  const RowDivisor divisor{problem.divisor == Divisor::kEachAxis,
                           problem.factor<float>(&Spans::d, 0),
                           problem.factor<float>(&Spans::h, 0)};
  const FloatVec width = hn::Set(d, problem.factor<float>(&Spans::w, 0));
  int64_t image = planes.begin / problem.spans.channels;
  int64_t channel = planes.begin % problem.spans.channels;
  for (int64_t left = planes.size(); left > 0; left -= kLanes) {
    std::array<FloatVec, kLanes> sums{};
    std::array<T*, kLanes> results;
    for (int64_t i = 0; i < std::min(left, kLanes); ++i) {
      const T* const first = from + problem.from.plane(image, channel);
      sums[i] = is_small ? plane.small_sums(first) : plane.lane_sums(first, 0, span);
      results[i] = to + problem.to.plane(image, channel);
      if (++channel < problem.spans.channels) continue;
      channel = 0;
      ++image;
    }
    for (int64_t count = kLanes / 2; count > 0; count /= 2) {
      for (int64_t i = 0; i < count; ++i) sums[i] = pair_up(sums[2 * i], sums[2 * i + 1]);
    }
    std::array<T, kLanes> means;
    store_narrow(d, divisor.divide(d, hn::Add(hn::Zero(d), sums[0]), width), means.data());
    for (int64_t i = 0; i < std::min(left, kLanes); ++i) *results[i] = means[i];
  }
}

}  // namespace

bool PlaneSums::accepts(const AvgPoolProblem& problem) {
  const auto& [batch, channels, d, h, w] = problem.spans;
  return !problem.is_gradient && problem.is_pairwise() && problem.is_global() && d.cells() == 1 &&
         problem.from.w == 1 && w.cells() >= kLanes;
}

PlaneSums::PlaneSums(const AvgPoolProblem& problem, int slots, Arena& arena)
    : problem_(problem),
      slots_(static_cast<int>(std::min<int64_t>(useful_slots(sizes_of(problem.spans), slots),
                                                problem.spans.batch * problem.spans.channels))) {
  const Point extent = problem.spans.cells();
  const auto levels =
      static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(extent.h / kLeafRows)));
  scratch_ = arena.take_per_slot<float>(slots_, (kFirstLevel + levels) * line_pitch(extent.w));
}

void PlaneSums::run(const AvgPoolProblem::Data& data, const RunContext& context) const {
  const int64_t planes = problem_.spans.batch * problem_.spans.channels;
  const int64_t parts = std::min<int64_t>(planes, 8 * slots_);
  parallel_for(context.executor, slots_, parts, [&](int64_t part, int slot) {
    with_float32_storage(problem_.dtype, [&]<class T>(T) {
      pool_planes(problem_, static_cast<const T*>(data.from), static_cast<T*>(data.to),
                  nth_share(part, parts, planes), scratch_[slot]);
    });
  });
}

POOLKIT_SIMD_END
