#include "cpu/max_pool/axis_by_axis/pool.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "core/parallel.h"
#include "cpu/window/tiling.h"

namespace poolkit::cpu::POOLKIT_TARGET {
namespace {

// All empirical. The cells of a group that stays in the cache, and of a strip.
constexpr int64_t kGroupCells = 1 << 17;
constexpr int64_t kStripCells = 1 << 18;
// Fewer channels than this do not move in vectors.
constexpr int64_t kFewestLanes = 4;
// A line is cut into pieces of at least this many cells, and of two windows' span.
constexpr int64_t kPieceCells = 1024;

const WindowAxis& axis_of(const Windows& windows, int along) {
  return along == 1 ? windows.d : along == 2 ? windows.h : windows.w;
}

bool changes_nothing(const WindowAxis& axis) {
  return axis.kernel == 1 && axis.pad == 0 && axis.out == axis.in && effective_stride(axis) == 1;
}

// The most cells that a pass makes of one plane.
int64_t largest_plane(const Windows& windows) {
  const auto& [batch, channels, d, h, w] = windows;
  const int64_t rows = std::max({saturating_mul(d.in, std::max(h.in, h.out)), d.out * h.out});
  return saturating_mul(rows, w.out);
}

int64_t windows_per_piece(const WindowAxis& axis) {
  return std::min(ceil_div(std::max(2 * axis.span(), kPieceCells), axis.stride), axis.out);
}

int64_t cells_per_piece(const WindowAxis& axis) {
  return std::min(reach(axis, windows_per_piece(axis)), axis.in);
}

}  // namespace

struct AxisByAxisPool::Planes {
  void* tensor;
  DType dtype;
  int64_t offset;
  Quartet strides;
};

struct AxisByAxisPool::Pass {
  Quartet extent;  // Of its input.
  int along, across;
  int64_t pitch;
};

bool AxisByAxisPool::accepts(const PoolInput& input, bool indexed) {
  const Windows& windows = input.windows;
  int64_t taps = 1;
  int64_t divisions = 0;  // In reads. They find the real taps of a window that always has padding.
  for (const WindowAxis& axis : {windows.d, windows.h, windows.w}) {
    taps *= std::min(axis.kernel, ceil_div(axis.in, axis.dilation));
    divisions += axis.span() > axis.in ? 4 : 0;
  }
  const int64_t reads = saturating_mul(windows.out_plane(), taps + divisions);
  constexpr int64_t kSetUp = 1024;
  const int64_t ends = windows.in_plane() + windows.out_plane();
  // Large windows also gain from vectors and threads when they share no cell.
  const bool pays = reads > (taps > kSetUp ? ends / 4 : ends + kSetUp);
  return pays && largest_plane(windows) / 8 <= ends &&
         (!indexed || windows.in_plane() <= INT32_MAX);
}

AxisByAxisPool::AxisByAxisPool(const PoolInput& input, bool indexed, int slots, Arena& arena)
    : input_(input),
      indexed_(indexed),
      types_(input.dtype),
      has_pixels_(input.strides.c == 1 && input.windows.channels >= kFewestLanes),
      slots_(useful_slots(input.windows, slots)) {
  const Windows& windows = input.windows;
  const int64_t plane = std::max(largest_plane(windows), windows.in_plane());
  // Neighbours in a cache line are worth the memory, up to half of the input.
  const int64_t neighbours =
      has_pixels_ ? std::clamp(windows.channels / 2, kFewestLanes, kStripLines) : 1;
  group_size_ = std::clamp<int64_t>(std::max(kGroupCells / plane, neighbours), 1, windows.channels);
  // Threads take a small group each, and share a large one.
  const int64_t groups = windows.batch * ceil_div(windows.channels, group_size_);
  teams_ = group_size_ * plane <= kGroupCells && groups >= slots_ ? slots_ : 1;

  const int64_t arrays = indexed ? 4 : 2;
  const int64_t lane_bytes = size_of(types_.value);
  int64_t bytes = 0;
  Quartet extent{group_size_, windows.d.in, windows.h.in, windows.w.in};
  for (int along = 3; along >= last_pass(); --along) {
    if (changes_nothing(axis_of(windows, along))) continue;
    extent[along] = axis_of(windows, along).out;
    const int64_t size =
        round_up(saturating_mul(extent[1] * extent[2] * extent[3], extent[0] * lane_bytes),
                 Arena::kAlignment);
    if (along != last_pass()) values_at_[along] = std::exchange(bytes, saturating_add(bytes, size));
    if (indexed) cells_at_[along] = std::exchange(bytes, saturating_add(bytes, size));
  }
  buffers_ = arena.take_per_slot<std::byte>(teams_, bytes);
  int64_t strip = 0;
  for (const WindowAxis& axis : {windows.d, windows.h, windows.w}) {
    const int64_t cells = cells_per_piece(axis);
    strip = std::max(strip, cells * (fits_a_strip(axis) ? kStripLines : 1));
  }
  strips_ = arena.take_per_slot<std::byte>(slots_, saturating_mul(arrays * lane_bytes, strip));
}

int AxisByAxisPool::last_pass() const {
  return !changes_nothing(input_.windows.d) ? 1 : !changes_nothing(input_.windows.h) ? 2 : 3;
}

bool AxisByAxisPool::fits_a_strip(const WindowAxis& axis) const {
  const int64_t most = std::max(kStripCells, group_size_ * input_.windows.in_plane() / 4);
  return cells_per_piece(axis) <= most / kStripLines;
}

// Lanes run across the channels of pixels. In planes they run across the axis that fills them best,
// and then across the closest in memory.
AxisByAxisPool::Pass AxisByAxisPool::plan_pass(const Quartet& extent, int along,
                                               const Quartet& strides) const {
  const auto merit = [&](int axis) {
    return std::pair(axis == along ? 0 : std::min(extent[axis], kStripLines),
                     -std::abs(strides[axis]));
  };
  const auto is_worse = [&](int a, int b) { return merit(a) < merit(b); };
  const int across = has_pixels_ ? 0 : std::max({0, 1, 2, 3}, is_worse);
  const bool has_lanes = extent[across] > 1 && fits_a_strip(axis_of(input_.windows, along));
  return {extent, along, across, has_lanes ? kStripLines : 1};
}

void AxisByAxisPool::run_pass(const Pass& pass, const Group& group,
                              const std::array<Planes, 4>& planes) const {
  const WindowAxis& axis = axis_of(input_.windows, pass.along);
  Quartet size{1, 1, 1, 1};
  size[pass.along] = windows_per_piece(axis);
  size[pass.across] = pass.pitch;
  Quartet total = pass.extent;
  total[pass.along] = axis.out;
  int64_t tasks = 1;
  for (int i = 0; i < 4; ++i) tasks *= ceil_div(total[i], size[i]);

  parallel_for(group.executor, slots_, tasks, [&](int64_t task, int slot) {
    std::array<Range, 4> part;
    for (int i = 3; i >= 0; task /= ceil_div(total[i], size[i]), --i) {
      part[i] = piece(task % ceil_div(total[i], size[i]), size[i], total[i]);
    }
    const Range windows = part[pass.along];
    const Range under = cells_under(axis, windows);
    const Range cells = under.empty() ? Range{} : under;
    const auto lines = [&](const Planes& of, Range rows) {
      part[pass.along] = rows;
      int64_t offset = of.offset;
      for (int i = 0; i < 4; ++i) offset += part[i].begin * of.strides[i];
      return Lines{of.tensor,
                   {of.dtype, offset, rows.size(), part[pass.across].size(), of.strides[pass.along],
                    of.strides[pass.across]}};
    };
    pool_strip({cropped(axis, windows, cells), input_.dtype, lines(planes[0], cells),
                lines(planes[1], windows), lines(planes[2], cells), lines(planes[3], windows),
                pass.pitch, strips_[group.team + slot]});
  });
}

void AxisByAxisPool::run(const void* x, void* out, const Strides& out_strides,
                         const Executor& executor,
                         const std::function<void(const Group&)>& use) const {
  const Windows& windows = input_.windows;
  const Executor alone;
  const int64_t blocks = ceil_div(windows.channels, group_size_);
  const int last = last_pass();
  parallel_for(executor, teams_, windows.batch * blocks, [&](int64_t task, int team) {
    Group group{task / blocks, piece(task % blocks, group_size_, windows.channels), team,
                teams_ > 1 ? alone : executor, nullptr};
    const auto in_tensor = [&](const void* tensor, const Strides& strides) {
      return Planes{const_cast<void*>(tensor),
                    input_.dtype,
                    strides.plane(group.image, group.channels.begin),
                    {strides.c, strides.d, strides.h, strides.w}};
    };
    Quartet extent{group.channels.size(), windows.d.in, windows.h.in, windows.w.in};
    const auto in_buffer = [&](int64_t at, DType dtype) {
      const int64_t w = has_pixels_ ? extent[0] : 1;
      const int64_t d = extent[2] * extent[3] * w;
      return Planes{
          buffers_[team] + at, dtype, 0, {has_pixels_ ? 1 : extent[1] * d, d, extent[3] * w, w}};
    };
    Planes values = in_tensor(x, input_.strides);
    Planes cells{nullptr, types_.cell, 0, {0, extent[2] * extent[3], extent[3], 1}};
    for (int along = 3; along >= last; --along) {
      if (changes_nothing(axis_of(windows, along))) continue;
      const Pass pass = plan_pass(extent, along, values.strides);
      extent[along] = axis_of(windows, along).out;
      const Planes to =
          along == last ? in_tensor(out, out_strides) : in_buffer(values_at_[along], types_.value);
      const Planes to_cells = indexed_ ? in_buffer(cells_at_[along], types_.cell) : cells;
      run_pass(pass, group, {values, to, cells, to_cells});
      values = to;
      cells = to_cells;
    }
    group.cells = cells.tensor;
    group.cell_strides = {0, cells.strides[0], cells.strides[1], cells.strides[2],
                          cells.strides[3]};
    if (indexed_) use(group);
  });
}

}  // namespace poolkit::cpu::POOLKIT_TARGET
