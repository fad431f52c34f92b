#include "cpu/avg_pool/plane_sums.h"

#include <algorithm>
#include <array>
#include <bit>

#include "cpu/avg_pool/divisors.h"
#include "cpu/avg_pool/pairwise_sums.h"
#include "cpu/simd/hints.h"
#include "cpu/simd/storage.h"

POOLKIT_SIMD_BEGIN
namespace {

// Both powers of two, so that zeros after the last term leave the order of a sum as it is.
constexpr int64_t kLeafRows = 8;
constexpr int64_t kMostColumns = 2048;

// A slot's lines: zeros, the columns' sums, and a sum of 2^i leaves for each i.
enum Line { kZeros, kSums, kFirstLevel };

int64_t line_pitch(int64_t width) {
  return round_up(std::min(width, kMostColumns), kLanes) + 2 * kLanes;
}

template <class T>
class Plane {
 public:
  Plane(int64_t height, int64_t width, int64_t row_stride, float* scratch)
      : height_(height),
        width_(width),
        row_stride_(row_stride),
        pitch_(line_pitch(width)),
        lines_(scratch + kLanes) {
    std::fill_n(scratch, pitch_, 0.0F);
  }

  // Each lane gets the sum of `span` neighbouring columns, from `left` on.
  FloatVec lane_sums(const T* first, int64_t left, int64_t span) const {
    if (left >= width_) return hn::Zero(Floats());
    if (span * kLanes > kMostColumns) {
      const FloatVec lower = lane_sums(first, left, span / 2);
      return pair_up(lower, lane_sums(first, left + span / 2 * kLanes, span / 2));
    }
    const int64_t count = std::min(span * kLanes, width_ - left);
    height_ == 1 ? sum_columns<1>(first + left, count)
                 : sum_columns<kLeafRows>(first + left, count);
    return partial_sums(line(kSums), count, span);
  }

 private:
  HWY_INLINE float* line(int64_t i) const { return lines_ + i * pitch_; }

  // Leaves are summed as a binary counter carries. The last vector overlaps the one before it.
  template <int64_t kRows>
  HWY_INLINE void sum_columns(const T* first, int64_t count) const {
    const Floats d;
    // Empirical: the next leaf, or half a page on.
    const int64_t ahead = std::max<int64_t>(kRows > 1 ? kRows * row_stride_ * sizeof(T) : 0, 2048);
    for (uint64_t leaf = 0, last = (height_ - 1) / kRows; leaf <= last; ++leaf) {
      std::array<const T*, kRows> rows;
      for (int64_t i = 0, y = leaf * kRows; i < kRows; ++i, ++y) {
        rows[i] = y < height_ ? first + y * row_stride_ : reinterpret_cast<const T*>(line(kZeros));
      }
      const uint64_t earlier = leaf == last ? leaf : leaf & ~(leaf + 1);
      float* const to = line(leaf == last ? kSums : kFirstLevel + std::countr_one(leaf));
      for (int64_t next = 0; next < count; next += kLanes) {
        const int64_t x = std::min(next, count - kLanes);
        auto row = rows.begin();
        FloatVec sum = tree<kRows>([&]() POOLKIT_INLINE_LAMBDA {
          prefetch(*row + x, ahead);
          return load_wide(d, *row++ + x);
        });
        for (uint64_t levels = earlier; levels != 0; levels &= levels - 1) {
          sum = hn::Add(hn::LoadU(d, line(kFirstLevel + std::countr_zero(levels)) + x), sum);
        }
        hn::StoreU(sum, d, to + x);
      }
    }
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
      sums[i] = plane.lane_sums(from + problem.from.plane(image, channel), 0, span);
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
