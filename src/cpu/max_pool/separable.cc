#include "cpu/max_pool/separable.h"

#include <algorithm>
#include <utility>

#include "core/arithmetic.h"
#include "core/element.h"

namespace poolkit::cpu::POOLKIT_TARGET {
namespace {

// Empirical: with fewer taps for each cell of the input, one pass is quicker than two.
bool is_worth_splitting(int64_t kernel, int64_t stride) { return kernel >= 8 * stride; }

const Reduction& reduction_for(DType dtype, SeparablePool::Purpose purpose) {
  return purpose == SeparablePool::Purpose::kValues ? quick_value_reduction(dtype)
                                                    : indexed_reduction(dtype);
}

// Otherwise each window lies in one real slice, which is read where it is.
bool needs_depth_pass(const WindowAxis& d) {
  return d.kernel > 1 || d.pad > 0 || d.cell(d.out - 1, 0) >= d.in;
}

TileNeeds needs_of(const SeparablePool::Input& input, SeparablePool::Purpose purpose) {
  const Windows& windows = input.windows;
  return {.lanes = lanes_for(windows, input.strides),
          .vector = reduction_for(input.dtype, purpose).vector,
          .keeps_input_rows =
              needs_depth_pass(windows.d) || is_worth_splitting(windows.h.kernel, windows.h.stride),
          .in_scan_order = purpose == SeparablePool::Purpose::kIndicesInScanOrder};
}

int64_t readable_bytes_of(const SeparablePool::Input& input) {
  const Windows& windows = input.windows;
  const Strides& strides = input.strides;
  if (std::min({strides.n, strides.c, strides.d, strides.h, strides.w}) < 0) return 0;
  const int64_t end = strides.plane(windows.batch - 1, windows.channels - 1) +
                      strides.cell(windows.d.in - 1, windows.h.in - 1, windows.w.in - 1) + 1;
  return end <= windows.batch * windows.channels * windows.in_plane() ? end * size_of(input.dtype)
                                                                      : 0;
}

// The axis as seen from a block that holds just `cells`, and gives just `windows`.
WindowAxis cropped(WindowAxis axis, Range windows, Range cells) {
  axis.pad = cells.empty() ? 0 : cells.begin - axis.cell(windows.begin, 0);
  axis.in = cells.size();
  axis.out = windows.size();
  return axis;
}

}  // namespace

// The passes over one tile. Each reads `current_` and leaves its result there.
class SeparablePool::Passes {
 public:
  Passes(const SeparablePool& pool, const Reduction& reduction, const void* x, int slot)
      : pool_(pool),
        reduction_(reduction),
        x_(static_cast<const std::byte*>(x)),
        spare_(pool.scratch_[slot]),
        in_use_(spare_ + pool.buffer_bytes_) {}

  // Leaves the maxima in `out`, or else in scratch. Returns false if a NaN made them wrong.
  bool run(const Tile& tile, const Block* out) {
    const auto& [windows, dtype, strides] = pool_.input_;
    const Range rows = cells_under(windows.h, tile.rows);
    const Range columns = cells_under(windows.w, tile.columns);
    const Range slices = windows.d.taps(tile.depth);
    const Tile cells{tile.image, tile.channels, windows.d.cell(tile.depth, slices.begin), rows,
                     columns};
    const bool has_cells = !slices.empty() && !rows.empty() && !columns.empty();
    const int64_t size = size_of(dtype);
    current_ = {
        const_cast<std::byte*>(x_) + (has_cells ? cells.offset_in(strides) * size : 0),
        cells.extent(pool_.lanes()),
        in_memory_order(pool_.lanes(), strides.c * size, strides.h * size, strides.w * size)};

    if (needs_depth_pass(windows.d)) pool_depth(slices);
    const WindowAxis h = cropped(windows.h, tile.rows, rows);
    const WindowAxis w = cropped(windows.w, tile.columns, columns);
    if (pool_.lanes() == Lanes::kRow) {
      pool_planes(h, w, out);
    } else {
      pool_pixels(h, w, out);
    }
    return exact_;
  }

  const std::byte* result() const { return current_.first; }

 private:
  void pool_depth(Range taps) {
    const auto& [windows, dtype, strides] = pool_.input_;
    const Block to = scratch(current_.extent);
    Sweep sweep = sweep_into(to);
    set_taps(sweep, taps, windows.d.dilation * strides.d * size_of(dtype), pool_.index_steps_.d);
    do_sweep(sweep, to, /*is_last=*/false);
    advance(to);
  }

  void pool_pixels(WindowAxis h, WindowAxis w, const Block* out) {
    shorten(0, h, pool_.index_steps_.h);
    pool_across_runs(0, h, pool_.index_steps_.h, scratch(extent_after(0, h)), /*is_last=*/false);
    shorten(1, w, pool_.index_steps_.w);
    pool_across_runs(1, w, pool_.index_steps_.w,
                     out != nullptr ? *out : scratch(extent_after(1, w)), /*is_last=*/true);
  }

  void pool_planes(WindowAxis h, WindowAxis w, const Block* out) {
    shorten(1, h, pool_.index_steps_.h);
    const int64_t padding = std::max(w.pad, reach(w, w.out) - w.pad - w.in);
    const int64_t gap = round_up(padding, reduction_.vector);
    Block rows = scratch_rows(extent_after(1, h), gap);
    rows.first += gap * reduction_.cell_size;
    pool_across_runs(1, h, pool_.index_steps_.h, rows, /*is_last=*/false);
    if (gap > 0) pad_rows(gap);

    current_.first -= w.pad * reduction_.cell_size;
    shorten(2, w, pool_.index_steps_.w);
    if (w.stride > 2 && w.kernel > 1) {  // No shuffle takes such lanes: pool them all, then pick.
      const WindowAxis dense = every_start(w, w.kernel, 1, 1);
      pool_along_runs(dense, pool_.index_steps_.w, scratch_rows(extent_after(2, dense), 0), false);
      w.kernel = 1;
    }
    pool_along_runs(w, pool_.index_steps_.w, out != nullptr ? *out : scratch(extent_after(2, w)),
                    /*is_last=*/true);
  }

  // A pass of `taps` taps, `spacing` of the axis's own apart, from every cell that windows of
  // `rest` taps will then need.
  static WindowAxis every_start(const WindowAxis& axis, int64_t taps, int64_t spacing,
                                int64_t rest) {
    return {.in = axis.in,
            .out = (axis.out - 1) * axis.stride + (rest - 1) * axis.dilation + 1,
            .kernel = taps,
            .dilation = spacing * axis.dilation,
            .pad = axis.pad};
  }

  // Makes coarse passes until what remains of the window is short. Coarse taps go first because
  // that leaves the narrowest margin to carry through the later passes.
  void shorten(int side, WindowAxis& axis, int64_t index_step) {
    while (is_worth_splitting(axis.kernel, side == 2 ? 1 : axis.stride)) {
      const int64_t taps = axis.kernel < 12 ? 3 : 4;
      const int64_t spacing = axis.kernel / taps;
      const int64_t rest = axis.kernel - (taps - 1) * spacing;
      const WindowAxis coarse = every_start(axis, taps, spacing, rest);
      const Block to = scratch_rows(extent_after(side, coarse), 0);
      if (side == 2) {
        pool_along_runs(coarse, spacing * index_step, to, /*is_last=*/false);
      } else {
        pool_across_runs(side, coarse, spacing * index_step, to, /*is_last=*/false);
      }
      axis.in = coarse.out;
      axis.kernel = rest;
      axis.pad = 0;
    }
  }

  // Padding is left out by giving each stretch of windows with the same real taps its own sweep.
  void pool_across_runs(int side, const WindowAxis& axis, int64_t index_step, const Block& to,
                        bool is_last) {
    const int64_t pitch = current_.pitch[side];
    for (int64_t begin = 0, end = 0; begin < axis.out; begin = end) {
      const Range taps = axis.taps(begin);
      end = stretch_end(axis, begin, taps);
      Sweep sweep = sweep_into(to);
      (side == 0 ? sweep.outer : sweep.inner) = {end - begin, axis.stride * pitch, to.pitch[side]};
      sweep.to += begin * to.pitch[side];
      if (!taps.empty()) sweep.from += axis.cell(begin, taps.begin) * pitch;
      set_taps(sweep, taps, axis.dilation * pitch, index_step);
      do_sweep(sweep, to, is_last);
    }
    advance(to);
  }

  // The first later window in which a tap has left the padding or has entered it.
  static int64_t stretch_end(const WindowAxis& axis, int64_t window, Range taps) {
    if (taps.empty()) return window + 1;
    int64_t travel = axis.in - axis.cell(window, taps.end - 1);
    if (taps.begin > 0) travel = std::min(travel, -axis.cell(window, taps.begin - 1));
    return std::min(window + ceil_div(travel, axis.stride), axis.out);
  }

  // Lanes cannot leave out padding one by one, so here the runs must hold it.
  void pool_along_runs(const WindowAxis& axis, int64_t index_step, const Block& to, bool is_last) {
    Sweep sweep = sweep_into(to);
    sweep.lane_step = axis.stride;
    set_taps(sweep, {0, axis.kernel}, axis.dilation * reduction_.cell_size, index_step);
    do_sweep(sweep, to, is_last);
    advance(to);
  }

  // Each gap serves the end of one row and the start of the next.
  void pad_rows(int64_t gap) {
    const Block gaps{current_.first - gap * reduction_.cell_size,
                     {1, current_.extent[0] * current_.extent[1] + 1, gap},
                     current_.pitch};
    Sweep sweep = sweep_into(gaps);
    reduction_.middle.by_vector(sweep);
  }

  Triple extent_after(int side, const WindowAxis& axis) const {
    Triple extent = current_.extent;
    extent[side] = axis.out;
    return extent;
  }

  Block scratch(const Triple& extent, int64_t slack = 0) const {
    const int64_t run = (extent[2] + slack) * reduction_.cell_size;
    return {spare_, extent, {extent[1] * run, run, reduction_.cell_size}, slack};
  }

  // Gives planar rows at least `gap` elements of slack, and room for a vector.
  Block scratch_rows(const Triple& extent, int64_t gap) const {
    const bool planar = pool_.lanes() == Lanes::kRow;
    return scratch(extent, planar ? std::max(gap, reduction_.vector - extent[2]) : 0);
  }

  // With no taps, as yet.
  Sweep sweep_into(const Block& to) const {
    return {.from = current_.first,
            .to = to.first,
            .outer = {to.extent[0], current_.pitch[0], to.pitch[0]},
            .inner = {to.extent[1], current_.pitch[1], to.pitch[1]},
            .length = to.extent[2],
            .lane_step = 1,
            .dtype = pool_.input_.dtype,
            .index_offset = 2 * pool_.buffer_bytes_};
  }

  static void set_taps(Sweep& sweep, Range taps, int64_t pitch, int64_t index_step) {
    sweep.taps = taps.size();
    sweep.tap_pitch = pitch;
    sweep.first_index = static_cast<uint32_t>(taps.begin * index_step);
    sweep.index_step = static_cast<uint32_t>(index_step);
  }

  void do_sweep(Sweep& sweep, const Block& to, bool is_last) {
    SweepBounds bounds{reduction_.vector, reduction_.cell_size, reduction_.cell_size, kTooLarge,
                       to.slack};
    if (reads_input_) {
      bounds.from_size = size_of(sweep.dtype);
      bounds.readable_bytes =
          pool_.readable_bytes_ > 0 ? pool_.readable_bytes_ - (sweep.from - x_) : 0;
    }
    const SweepFunctions& functions = reads_input_ ? reduction_.first
                                      : is_last    ? reduction_.last
                                                   : reduction_.middle;
    exact_ &= run_sweep(functions, sweep, bounds);
  }

  void advance(const Block& result) {
    current_ = result;
    reads_input_ = false;
    std::swap(spare_, in_use_);
  }

  const SeparablePool& pool_;
  const Reduction& reduction_;
  const std::byte* x_;
  std::byte* spare_;
  std::byte* in_use_;
  Block current_{};
  bool reads_input_ = true;
  bool exact_ = true;
};

bool SeparablePool::accepts(const Input& input, Purpose purpose) {
  if (!widens_to_float32(input.dtype)) return false;
  const TileNeeds needs = needs_of(input, purpose);
  return is_contiguous(needs.lanes, input.strides) && !is_too_large_to_tile(input.windows, needs);
}

SeparablePool::SeparablePool(const Input& input, Purpose purpose, Point index_steps, int slots,
                             Arena& arena)
    : input_(input),
      needs_(needs_of(input, purpose)),
      shape_(choose_tile_shape(input.windows, needs_, slots)),
      index_steps_(index_steps),
      readable_bytes_(readable_bytes_of(input)) {
  // Room for the padding before the first row, and for vectors that pass the end of the last.
  const int64_t padding = needs_.lanes == Lanes::kRow ? reach(input.windows.w, shape_.columns) : 0;
  const int64_t cells = scratch_size(input.windows, needs_, shape_) + padding + 4 * needs_.vector;
  buffer_bytes_ =
      round_up(cells * reduction_for(input.dtype, purpose).cell_size, Arena::kAlignment);
  scratch_ =
      arena.take_per_slot<std::byte>(slots, (purpose == Purpose::kValues ? 2 : 4) * buffer_bytes_);
}

void SeparablePool::write_maxima(const void* x, const Tile& tile, int slot, void* out,
                                 const Strides& out_strides) const {
  const int64_t size = size_of(input_.dtype);
  const Block to{
      static_cast<std::byte*>(out) + tile.offset_in(out_strides) * size, tile.extent(lanes()),
      in_memory_order(lanes(), out_strides.c * size, out_strides.h * size, out_strides.w * size)};
  if (Passes(*this, quick_value_reduction(input_.dtype), x, slot).run(tile, &to)) return;
  Passes(*this, exact_value_reduction(input_.dtype), x, slot).run(tile, &to);
}

SeparablePool::Maxima SeparablePool::find_maxima(const void* x, const Tile& tile, int slot) const {
  Passes passes(*this, indexed_reduction(input_.dtype), x, slot);
  passes.run(tile, nullptr);
  return {reinterpret_cast<const float*>(passes.result()),
          reinterpret_cast<const uint32_t*>(passes.result() + 2 * buffer_bytes_)};
}

}  // namespace poolkit::cpu::POOLKIT_TARGET
