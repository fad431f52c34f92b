#include "cpu/max_pool/global.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "cpu/simd/hints.h"
#include "cpu/simd/storage.h"
#include "cpu/window/tiling.h"
#include "geometry/maximum.h"

POOLKIT_SIMD_BEGIN
namespace {

// Empirical: the search for an index reads one block again.
constexpr int64_t kBlockCells = 512;
constexpr int64_t kLookAhead = 2048;

// Of a vector of cells or more. The last vector overlaps the one before it.
template <class T>
HWY_INLINE float maximum_of(const T* first, int64_t cells) {
  const Floats d;
  FloatVec best = load_wide(d, first + cells - kLanes);
  auto nans = hn::IsNaN(best);
  for (int64_t i = 0; i < cells - kLanes; i += kLanes) {
    prefetch(first + i, kLookAhead);
    const FloatVec value = in_register(load_wide(d, first + i));
    best = hn::Max(best, value);
    nans = hn::Or(nans, hn::IsNaN(value));
  }
  return hn::AllFalse(d, nans) ? hn::GetLane(hn::MaxOfLanes(d, best))
                               : std::numeric_limits<float>::quiet_NaN();
}

// The first of equal cells wins, but the last NaN.
template <class T>
HWY_INLINE int64_t place_of(float maximum, const T* first, int64_t cells) {
  const Floats d;
  if (std::isnan(maximum)) {
    while (!std::isnan(widen(first[--cells]))) continue;
    return cells;
  }
  for (int64_t next = 0;; next += kLanes) {
    const int64_t i = std::min(next, cells - kLanes);
    const auto lane = hn::FindFirstTrue(d, hn::Eq(load_wide(d, first + i), hn::Set(d, maximum)));
    if (lane >= 0) return i + lane;
  }
}

template <class T>
void pool_planes(const MaxPoolProblem problem, const MaxPoolProblem::Data data, Range planes) {
  const Windows& windows = problem.windows;
  const int64_t cells = windows.in_plane();
  const auto block_at = [&](int64_t begin) {
    return Range{std::min(begin, cells - kLanes), std::min(begin + kBlockCells, cells)};
  };
  int64_t image = planes.begin / windows.channels;
  int64_t channel = planes.begin % windows.channels;
  for (int64_t plane = planes.begin; plane < planes.end; ++plane) {
    const T* const x = static_cast<const T*>(data.x) + problem.x.plane(image, channel);
    Range winner = block_at(0);
    float best = maximum_of(x, winner.size());
    for (int64_t begin = kBlockCells; begin < cells; begin += kBlockCells) {
      const Range block = block_at(begin);
      const float maximum = maximum_of(x + block.begin, block.size());
      if (!poolkit::replaces(maximum, best)) continue;
      best = maximum;
      winner = block;
    }
    store_exactly(OneLane(), hn::Set(OneLane(), best),
                  static_cast<T*>(data.out) + problem.out.plane(image, channel));
    if (problem.index_kind != IndexKind::kNone) {
      store_index(problem.index_dtype, data.indices, problem.indices.plane(image, channel),
                  winner.begin + place_of(best, x + winner.begin, winner.size()));
    }
    if (++channel < windows.channels) continue;
    channel = 0;
    ++image;
  }
}

bool is_whole(const WindowAxis& axis) {
  return axis.out == 1 && axis.pad == 0 && axis.kernel == axis.in && axis.span() == axis.in;
}

}  // namespace

bool GlobalMaximum::accepts(const MaxPoolProblem& problem) {
  const auto& [batch, channels, d, h, w] = problem.windows;
  const IndexKind kind = problem.index_kind;
  // Empirical: smaller planes are quicker transposed, and the values of halves as keys.
  const bool gains = kind == IndexKind::kNone
                         ? problem.dtype == DType::kFloat32 && problem.windows.in_plane() >= 32
                         : widens_to_float32(problem.dtype) && problem.windows.in_plane() > 64;
  return gains && is_whole(d) && is_whole(h) && is_whole(w) && problem.x.w == 1 &&
         problem.x.is_one_run(d.in, h.in, w.in) && kind != IndexKind::kTensor &&
         kind != IndexKind::kTensorColumnMajor;
}

GlobalMaximum::GlobalMaximum(const MaxPoolProblem& problem, int slots, Arena& /*arena*/)
    : problem_(problem), slots_(useful_slots(problem.windows, slots)) {}

void GlobalMaximum::run(const MaxPoolProblem::Data& data, const RunContext& context) const {
  const int64_t planes = problem_.windows.batch * problem_.windows.channels;
  const int64_t parts = std::min<int64_t>(planes, 8 * slots_);
  parallel_for(context.executor, slots_, parts, [&](int64_t part, int /*slot*/) {
    with_float32_storage(problem_.dtype, [&]<class T>(T) {
      pool_planes<T>(problem_, data, nth_share(part, parts, planes));
    });
  });
}

POOLKIT_SIMD_END
