#include "cpu/max_pool/separable/passes.h"

#include <algorithm>
#include <utility>

#include "core/arithmetic.h"

namespace poolkit::cpu::POOLKIT_TARGET {
namespace {

// An axis of the windows, as a pass sees it.
struct Axis : WindowAxis {
  int side;  // Of the blocks.
  int64_t index_step;

  bool is_along_runs() const { return side == 2; }
};

Axis axis_of(WindowAxis axis, Range windows, Range cells, int side, int64_t index_step) {
  axis.stride = effective_stride(axis);
  return {cropped(axis, windows, cells), side, index_step};
}

// Moves part of the window into a pass of its own, which it returns: `taps` taps, `spacing` apart,
// from every cell that the rest of the window needs.
Axis split_off(Axis& axis, int64_t taps, int64_t spacing) {
  Axis part = axis;
  axis.kernel -= (taps - 1) * spacing;
  axis.pad = 0;
  axis.in = part.out = reach(axis, axis.out);
  part.kernel = taps;
  part.stride = 1;
  part.dilation *= spacing;
  part.index_step *= spacing;
  return part;
}

// The same for pairs of cells, which leave half the kernel and half the stride.
Axis split_off_pairs(Axis& axis) {
  Axis pairs = axis;
  axis.kernel /= 2;
  axis.stride /= 2;
  axis.index_step *= 2;
  axis.in = pairs.out = reach(axis, axis.out);
  pairs.kernel = pairs.stride = 2;
  return pairs;
}

// Some taps of an axis.
struct Line {
  Sweep::Taps taps = Sweep::kOneTap;
  int64_t first_index = 0;
};

Line line_of(const WindowAxis& axis, Range taps, int64_t pitch, int64_t index_step) {
  return {{taps.size(), axis.dilation * pitch, index_step}, taps.begin * index_step};
}

// Calls visit(windows, line, offset of its first tap) for each stretch of windows that have the
// same real taps. A stretch ends where a tap leaves the padding or enters it.
template <class Visit>
void for_each_stretch(const Axis& axis, int64_t pitch, const Visit& visit) {
  for (int64_t begin = 0, end = 0; begin < axis.out; begin = end) {
    const Range taps = axis.taps(begin);
    int64_t travel = taps.empty() ? 1 : axis.in - axis.cell(begin, taps.end - 1);
    if (taps.begin > 0) travel = std::min(travel, -axis.cell(begin, taps.begin - 1));
    end = std::min(begin + ceil_div(travel, axis.stride), axis.out);
    visit(Range{begin, end}, line_of(axis, taps, pitch, axis.index_step),
          taps.empty() ? 0 : axis.cell(begin, taps.begin) * pitch);
  }
}

// Each pass reads `current_`, and makes its result the next one's.
class Passes {
 public:
  Passes(const PassPlan& plan, const Reduction& reduction, const void* x, std::byte* scratch,
         const Block* out)
      : plan_(plan),
        reduction_(reduction),
        x_(static_cast<const std::byte*>(x)),
        out_(out),
        spare_(scratch),
        in_use_(scratch + plan.buffer_bytes) {}

  const std::byte* run(const Tile& tile) {
    const Windows& windows = plan_.windows;
    const Range slices = windows.d.taps(tile.depth);
    const Range rows = cells_under(windows.h, tile.rows);
    const Range columns = cells_under(windows.w, tile.columns);
    const Tile cells{tile.image, tile.channels,
                     slices.empty() ? 0 : windows.d.cell(tile.depth, slices.begin),
                     rows.empty() ? Range{} : rows, columns.empty() ? Range{} : columns};
    current_ = block_of(cells, plan_.lanes, const_cast<std::byte*>(x_), plan_.dtype, plan_.strides);
    across_ =
        line_of(windows.d, slices, plan_.strides.d * size_of(plan_.dtype), plan_.index_steps.d);
    if (plan_.first_pass == FirstPass::kDepth) pool_depth();

    const bool planar = plan_.lanes == Lanes::kRow;
    const int side = planar ? 1 : 0;
    const Axis h = axis_of(windows.h, tile.rows, rows, side, plan_.index_steps.h);
    const Axis w = axis_of(windows.w, tile.columns, columns, side + 1, plan_.index_steps.w);
    if (planar) {
      pool_planes(h, w);
    } else {
      pool_pixels(h, w);
    }
    return exact_ ? current_.first : nullptr;
  }

 private:
  void pool_depth() {
    const Block to = scratch(current_.extent);
    Sweep sweep = sweep_into(to, {});
    perform(sweep, to);
    advance(to);
  }

  void pool_pixels(Axis h, Axis w) {
    shorten(h);
    if (!only_copies(h)) pool(h);
    shorten(w);
    pool(w, result(extent_after(w)));
  }

  void pool_planes(Axis h, Axis w) {
    shorten(h);
    if (w.out == 1) w.stride = 1;
    const bool starts_coarsely = w.stride == 1 && is_worth_splitting(w.kernel, 1);
    const bool is_padded = w.pad > 0 || reach(w, w.out) > w.in;
    if (!only_copies(h) || !starts_coarsely || is_padded) pool_into_padded_rows(h, w);
    while (w.stride > 2 && w.stride % 2 == 0 && w.kernel % 2 == 0 && w.dilation == 1) {
      pool(split_off_pairs(w));
    }
    shorten(w);
    // No shuffle serves other strides: pool from every cell, and then pick.
    if (w.stride > 2 && w.kernel > 1) pool(split_off(w, w.kernel, 1));
    if (has_short_scattered_planes(w)) {
      pool(w, scratch(extent_after(w)));
      w.kernel = w.stride = 1;
    }
    pool(w, result(extent_after(w)));
  }

  // Whether a pass down the rows would only copy the input, which the next one could read as well.
  bool only_copies(const Axis& h) const {
    return reads_input_ && across_.taps.count == 1 && h.kernel == 1 && h.stride == 1 &&
           h.pad == 0 && h.in == h.out;
  }

  // A row shorter than a vector spills into the next, which the last of a plane can do only if the
  // next plane follows it. It is quicker to let them spill in scratch, and then copy whole planes.
  bool has_short_scattered_planes(const Axis& w) const {
    return out_ != nullptr && w.out < reduction_.vector && out_->extent[0] > 1 &&
           out_->pitch[0] != out_->extent[1] * out_->pitch[1];
  }

  // Lanes cannot leave out padding one by one, so planar rows must hold it. One gap serves the end
  // of a row and the start of the next.
  void pool_into_padded_rows(const Axis& h, const Axis& w) {
    const int64_t gap =
        round_up(std::max(w.pad, reach(w, w.out) - w.pad - w.in), reduction_.vector);
    const bool rows_can_join = gap == 0 && w.in == w.out * w.stride;
    Block rows = rows_can_join ? scratch(extent_after(h)) : scratch_rows(extent_after(h), gap);
    const Block gaps{rows.first, {1, rows.extent[0] * rows.extent[1] + 1, gap}, rows.pitch};
    rows.first += gap * reduction_.cell_size;
    pool(h, rows);
    if (gap > 0) reduction_.middle.by_vector(sweep_into(gaps, {.taps = {.count = 0}}));
    current_.first -= w.pad * reduction_.cell_size;
  }

  // Makes coarse passes until what remains of the window is short. Coarse taps go first because
  // that leaves the narrowest margin to carry through the later passes.
  void shorten(Axis& axis) {
    while (is_worth_splitting(axis.kernel, axis.is_along_runs() ? 1 : axis.stride) &&
           !can_run(axis)) {
      const int64_t taps = axis.kernel < 12 ? 3 : 4;
      pool(split_off(axis, taps, axis.kernel / taps));
    }
  }

  void pool(const Axis& axis) { pool(axis, scratch_rows(extent_after(axis), 0)); }

  void pool(const Axis& axis, const Block& to) {
    sweep_axis(axis, to);
    advance(to);
  }

  void sweep_axis(const Axis& axis, const Block& to) {
    if (can_run(axis) && functions().running != nullptr) return run_across_runs(axis, to);
    if (!axis.is_along_runs()) return sweep_across_runs(axis, to);
    Sweep sweep =
        sweep_into(to, line_of(axis, {0, axis.kernel}, current_.pitch[2], axis.index_step));
    sweep.lane_step = axis.stride;
    perform(sweep, to);
  }

  bool can_run(const Axis& axis) const {
    return reduction_.first.running != nullptr && !axis.is_along_runs() && is_for_running(axis) &&
           across_.taps.count == 1 && current_.extent[2] >= reduction_.vector;
  }

  void run_across_runs(const Axis& axis, const Block& to) {
    const int other = 1 - axis.side;
    RunningSweep sweep{current_.first,
                       to.first,
                       axis,
                       current_.pitch[axis.side],
                       to.pitch[axis.side],
                       {to.extent[other], current_.pitch[other], to.pitch[other]},
                       to.extent[2] * reduction_.cell_size,
                       plan_.dtype};
    if (sweep.runs.from_pitch == sweep.run_bytes && sweep.runs.to_pitch == sweep.run_bytes) {
      sweep.run_bytes *= std::exchange(sweep.runs.count, 1);
    }
    exact_ &= functions().running(sweep);
  }

  // Padding is left out by giving each stretch of windows a sweep of its own.
  void sweep_across_runs(const Axis& axis, const Block& to) {
    const int64_t from_pitch = current_.pitch[axis.side];
    const int64_t to_pitch = to.pitch[axis.side];
    for_each_stretch(axis, from_pitch, [&](Range windows, const Line& line, int64_t offset) {
      Sweep sweep = sweep_into(to, line);
      Sweep::Loop& loop = axis.side == 0 ? sweep.outer : sweep.inner;
      loop = {windows.size(), axis.stride * from_pitch, to_pitch};
      sweep.from += offset;
      sweep.to += windows.begin * to_pitch;
      perform(sweep, to);
    });
  }

  Triple extent_after(const Axis& axis) const {
    Triple extent = current_.extent;
    extent[axis.side] = axis.out;
    return extent;
  }

  Block scratch(const Triple& extent, int64_t slack = 0) const {
    const int64_t run = (extent[2] + slack) * reduction_.cell_size;
    return {spare_, extent, {extent[1] * run, run, reduction_.cell_size}, slack};
  }

  // Gives planar rows at least `gap` elements of slack, and room for a vector.
  Block scratch_rows(const Triple& extent, int64_t gap) const {
    const bool planar = plan_.lanes == Lanes::kRow;
    return scratch(extent, planar ? std::max(gap, reduction_.vector - extent[2]) : 0);
  }

  // Where the last pass writes.
  Block result(const Triple& extent) {
    writes_result_ = true;
    return out_ != nullptr ? *out_ : scratch(extent);
  }

  Sweep sweep_into(const Block& to, const Line& along) const {
    return {.from = current_.first,
            .to = to.first,
            .outer = {to.extent[0], current_.pitch[0], to.pitch[0]},
            .inner = {to.extent[1], current_.pitch[1], to.pitch[1]},
            .length = to.extent[2],
            .lane_step = 1,
            .along = along.taps,
            .across = across_.taps,
            .first_index = static_cast<uint32_t>(along.first_index + across_.first_index),
            .dtype = plan_.dtype,
            .index_offset = plan_.index_offset(),
            .look_ahead = reads_input_ ? plan_.look_ahead : 0};
  }

  void perform(Sweep& sweep, const Block& to) {
    SweepBounds bounds{reduction_.vector, reduction_.cell_size, reduction_.cell_size, kTooLarge,
                       to.slack};
    if (reads_input_) {
      bounds.from_size = size_of(plan_.dtype);
      bounds.readable_bytes = readable_after(sweep.from);
    }
    exact_ &= run_sweep(functions(), sweep, bounds);
  }

  const SweepFunctions& functions() const {
    if (reads_input_) return writes_result_ ? reduction_.only : reduction_.first;
    return writes_result_ ? reduction_.last : reduction_.middle;
  }

  int64_t readable_after(const std::byte* input) const {
    return plan_.readable_bytes > 0 ? plan_.readable_bytes - (input - x_) : 0;
  }

  void advance(const Block& result) {
    current_ = result;
    across_ = {};
    reads_input_ = false;
    std::swap(spare_, in_use_);
  }

  const PassPlan& plan_;
  const Reduction& reduction_;
  const std::byte* x_;
  const Block* out_;
  std::byte* spare_;
  std::byte* in_use_;
  Block current_{};
  // The taps of an outer axis, which the next pass combines along with its own.
  Line across_;
  bool reads_input_ = true;
  bool writes_result_ = false;
  bool exact_ = true;
};

}  // namespace

const std::byte* run_passes(const PassPlan& plan, const Reduction& reduction, const void* x,
                            const Tile& tile, std::byte* scratch, const Block* out) {
  return Passes(plan, reduction, x, scratch, out).run(tile);
}

}  // namespace poolkit::cpu::POOLKIT_TARGET
