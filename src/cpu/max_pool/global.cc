#include "cpu/max_pool/global.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "cpu/simd/hints.h"
#include "cpu/simd/maximum_rule.h"
#include "cpu/simd/storage.h"
#include "cpu/window/tiling.h"
#include "geometry/maximum.h"

POOLKIT_SIMD_BEGIN
namespace {

// Empirical: the search for an index reads one block again.
constexpr int64_t kBlockCells = 512;
constexpr int64_t kLookAhead = 2048;
// The maxima of so many channels stay in the level-1 cache, and meet so many pixels in a visit.
constexpr int64_t kMostChannels = 1024;
constexpr int32_t kPixelsTogether = 4;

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
HWY_INLINE void store_result(const MaxPoolProblem& problem, const MaxPoolProblem::Data& data,
                             int64_t image, int64_t channel, float maximum, int64_t place) {
  store_exactly(OneLane(), hn::Set(OneLane(), maximum),
                static_cast<T*>(data.out) + problem.out.plane(image, channel));
  if (problem.index_kind == IndexKind::kNone) return;
  store_index(problem.index_dtype, data.indices, problem.indices.plane(image, channel), place);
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
    const int64_t place = problem.index_kind == IndexKind::kNone
                              ? 0
                              : place_of(best, x + winner.begin, winner.size());
    store_result<T>(problem, data, image, channel, best, winner.begin + place);
    if (++channel < windows.channels) continue;
    channel = 0;
    ++image;
  }
}

// A channel to a lane. The last vector of channels overlaps the one before it, and so do the last
// pixels: meeting a cell again changes nothing.
template <class T>
void pool_pixels(const MaxPoolProblem problem, const MaxPoolProblem::Data data, int64_t image,
                 Range channels) {
  const Floats d;
  const Ints di;
  const int64_t cells = problem.windows.in_plane();
  const int64_t pitch = problem.x.w;
  const int64_t ahead = std::max<int64_t>(2 * kPixelsTogether * pitch * sizeof(T), kLookAhead);
  const int64_t last = channels.size() - kLanes;
  const T* const x = static_cast<const T*>(data.x) + problem.x.plane(image, channels.begin);
  alignas(kVectorBytes) std::array<float, kMostChannels> maxima;
  alignas(kVectorBytes) std::array<int32_t, kMostChannels> places{};
  maxima.fill(-std::numeric_limits<float>::infinity());
  for (int64_t next = 0; next < cells; next += kPixelsTogether) {
    const auto first = static_cast<int32_t>(std::min(next, cells - kPixelsTogether));
    for (int64_t c = 0; c < channels.size(); c += kLanes) {
      FloatVec best = hn::Load(d, &maxima[c]);
      IntVec place = hn::Load(di, &places[c]);
      for (int32_t i = 0; i < kPixelsTogether; ++i) {
        const T* const cell = x + (first + i) * pitch + std::min(c, last);
        prefetch(cell, ahead);
        const FloatVec value = in_register(load_wide(d, cell));
        const auto wins = replaces(value, best);
        best = hn::IfThenElse(wins, value, best);
        place = hn::IfThenElse(hn::RebindMask(di, wins), hn::Set(di, first + i), place);
      }
      hn::Store(best, d, &maxima[c]);
      hn::Store(place, di, &places[c]);
    }
  }
  const int64_t overlap = round_up(channels.size(), kLanes) - channels.size();
  for (int64_t c = 0; c < channels.size(); ++c) {
    const int64_t lane = c < last ? c : c + overlap;
    store_result<T>(problem, data, image, channels.begin + c, maxima[lane], places[lane]);
  }
}

bool is_whole(const WindowAxis& axis) {
  return axis.out == 1 && axis.pad == 0 && axis.kernel == axis.in && axis.span() == axis.in;
}

}  // namespace

bool GlobalMaximum::accepts(const MaxPoolProblem& problem) {
  const auto& [batch, channels, d, h, w] = problem.windows;
  const IndexKind kind = problem.index_kind;
  const int64_t cells = problem.windows.in_plane();
  // Empirical: smaller planes are quicker transposed, and the values of halves as keys.
  const bool gains = kind == IndexKind::kNone ? problem.dtype == DType::kFloat32 && cells >= 32
                                              : widens_to_float32(problem.dtype) && cells > 64;
  // Fewer pixels go to `direct`. Empirical: the values of narrow ones are quicker in `separable`.
  const int64_t fewest_channels = kind == IndexKind::kNone ? 4 * kLanes : kLanes;
  const bool has_many_pixels =
      problem.x.c == 1 && channels >= fewest_channels && cells > UINT8_MAX && cells <= INT32_MAX;
  return gains && is_whole(d) && is_whole(h) && is_whole(w) &&
         (problem.x.w == 1 || has_many_pixels) && problem.x.is_one_run(d.in, h.in, w.in) &&
         kind != IndexKind::kTensor && kind != IndexKind::kTensorColumnMajor;
}

GlobalMaximum::GlobalMaximum(const MaxPoolProblem& problem, int slots, Arena& /*arena*/)
    : problem_(problem), slots_(useful_slots(problem.windows, slots)) {}

void GlobalMaximum::run(const MaxPoolProblem::Data& data, const RunContext& context) const {
  problem_.x.w == 1 ? run_planes(data, context) : run_pixels(data, context);
}

// Channels are cut no finer than the threads need, since short runs waste the memory's time.
void GlobalMaximum::run_pixels(const MaxPoolProblem::Data& data, const RunContext& context) const {
  const int64_t batch = problem_.windows.batch, channels = problem_.windows.channels;
  const int64_t parts = std::max(std::min(ceil_div(slots_, batch), channels / kLanes),
                                 ceil_div(channels, kMostChannels));
  parallel_for(context.executor, slots_, batch * parts, [&](int64_t task, int /*slot*/) {
    with_float32_storage(problem_.dtype, [&]<class T>(T) {
      pool_pixels<T>(problem_, data, task / parts, nth_share(task % parts, parts, channels));
    });
  });
}

void GlobalMaximum::run_planes(const MaxPoolProblem::Data& data, const RunContext& context) const {
  const int64_t planes = problem_.windows.batch * problem_.windows.channels;
  const int64_t parts = std::min<int64_t>(planes, 8 * slots_);
  parallel_for(context.executor, slots_, parts, [&](int64_t part, int /*slot*/) {
    with_float32_storage(problem_.dtype, [&]<class T>(T) {
      pool_planes<T>(problem_, data, nth_share(part, parts, planes));
    });
  });
}

POOLKIT_SIMD_END
