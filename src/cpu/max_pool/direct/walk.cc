#include "cpu/max_pool/direct/walk.h"

#include <algorithm>
#include <numeric>

#include "core/arithmetic.h"
#include "cpu/window/tile_copy.h"

namespace poolkit::cpu::POOLKIT_TARGET {

PixelWalk::Axis::Axis(const WindowAxis& axis, Targets of, const Place& units, bool counts_cells)
    : WindowAxis(axis),
      has_window_targets(of == Targets::kWindows),
      targets(has_window_targets ? out : in),
      period(has_window_targets ? 1 : stride),
      interior(intersection(has_window_targets
                                ? Range{ceil_div(pad, stride), windows_before_end(axis)}
                                : Range{span() - stride - pad, out * stride - pad},
                            {0, targets})),
      per_cell{.cell = units.cell, .index = counts_cells ? units.index / dilation : 0},
      per_window(stride * per_cell + Place{0, units.window, units.choice}),
      per_tap{.cell = dilation * units.cell, .index = units.index},
      per_pair(per_tap) {
  interior.end = std::max(interior.begin, interior.end);
  kinds = targets - std::max<int64_t>(interior.size() - period, 0);
  if (has_window_targets) return;
  const int64_t common = std::gcd(stride, dilation);
  per_pair = dilation / common * per_window + -stride / common * per_tap;
}

int64_t PixelWalk::Axis::first_of(int64_t kind) const {
  return kind < interior.begin + period ? kind : targets - (kinds - kind);
}

PixelWalk::Axis::Pairs PixelWalk::Axis::pairs_of(int64_t kind) const {
  const int64_t target = first_of(kind);
  const auto place_of = [&](int64_t window, int64_t tap) {
    return -pad * per_cell + window * per_window + tap * per_tap;
  };
  if (has_window_targets) return {place_of(target, taps(target).begin), taps(target).size()};
  Pairs pairs{target * per_cell, 0};
  const Range windows = windows_over(target);
  for (int64_t window = windows.end - 1; window >= windows.begin; --window) {
    const int64_t distance = target - cell(window, 0);
    if (distance % dilation == 0) pairs = {place_of(window, distance / dilation), pairs.count + 1};
  }
  return pairs;
}

bool PixelWalk::accepts(const Windows& windows, Targets targets) {
  // Room for every pair of 5x5 and 3x3x3 windows, and little beside the work of a small call.
  constexpr int64_t kMostPairs = 4096;
  // Threads do not share a pixel.
  constexpr int64_t kMostWindowCells = 1 << 18;
  int64_t pairs = 1;
  for (const WindowAxis& axis : {windows.d, windows.h, windows.w}) {
    const bool has_empty_window =
        axis.dilation > axis.in || axis.taps(0).empty() || axis.taps(axis.out - 1).empty();
    if (has_empty_window) return false;
    pairs = saturating_mul(pairs, Axis(axis, targets).most_pairs());
  }
  return windows.taps() <= UINT8_MAX && pairs <= kMostPairs && has_narrow_indices(windows) &&
         saturating_mul(windows.taps(), windows.channels) <= kMostWindowCells;
}

PixelWalk::PixelWalk(const Windows& windows, Targets targets, const Tensors& tensors,
                     IndexKind kind, Arena& arena)
    : d_(windows.d, targets, tensors.along(&Strides::d, index_steps(windows, kind).d),
         kind == IndexKind::kPlane),
      h_(windows.h, targets, tensors.along(&Strides::h, index_steps(windows, kind).h),
         kind == IndexKind::kPlane),
      w_(windows.w, targets, tensors.along(&Strides::w, index_steps(windows, kind).w),
         kind == IndexKind::kPlane),
      per_image_(tensors.along(&Strides::n, 0)),
      joins_pixels_(w_.per_window == windows.channels * Place{1, 1, 1}),
      runs_(arena.take<PixelRun>(d_.kinds * h_.kinds * w_.kinds)) {
  Place* pair = arena.take<Place>(d_.most_pairs() * h_.most_pairs() * w_.most_pairs());
  if (arena.is_measuring()) return;
  for (int64_t x = 0; x < w_.kinds; ++x) {
    const Axis::Pairs columns = w_.pairs_of(x);
    const int64_t column = w_.first_of(x);
    const int64_t pixels =
        w_.interior.contains(column) ? ceil_div(w_.interior.end - column, w_.period) : 1;
    for (int64_t z = 0; z < d_.kinds; ++z) {
      const Axis::Pairs slices = d_.pairs_of(z);
      for (int64_t y = 0; y < h_.kinds; ++y) {
        const Axis::Pairs rows = h_.pairs_of(y);
        Place first = slices.first + rows.first + columns.first;
        // An index belongs to the pair, so that a kernel can compare it as it stands.
        const Place index{.index = std::exchange(first.index, 0)};
        const Place* const begin = pair;
        for (int64_t i = 0; i < slices.count; ++i) {
          for (int64_t j = 0; j < rows.count; ++j) {
            for (int64_t k = 0; k < columns.count; ++k) {
              *pair++ = index + i * d_.per_pair + j * h_.per_pair + k * w_.per_pair;
            }
          }
        }
        runs_[(z * h_.kinds + y) * w_.kinds + x] = {
            first, w_.per_window, pixels, windows.channels, {begin, pair}};
      }
    }
  }
}

PixelRun PixelWalk::clipped(PixelRun run, int64_t kind, Range columns) const {
  const auto pixels_before = [&](int64_t column) {
    return std::min(ceil_div(std::max<int64_t>(column - w_.first_of(kind), 0), w_.period),
                    run.pixels);
  };
  run.first = run.first + pixels_before(columns.begin) * run.step;
  run.pixels = pixels_before(columns.end) - pixels_before(columns.begin);
  return run;
}

}  // namespace poolkit::cpu::POOLKIT_TARGET
