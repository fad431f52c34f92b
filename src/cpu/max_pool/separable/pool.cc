#include "cpu/max_pool/separable/pool.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/element.h"

namespace poolkit::cpu::POOLKIT_TARGET {
namespace {

// A page, at whose end the hardware's own prefetcher stops.
constexpr int64_t kLookAhead = 4096;

const Reduction& reduction_for(DType dtype, Purpose purpose) {
  return purpose == Purpose::kValues ? quick_value_reduction(dtype) : indexed_reduction(dtype);
}

// Otherwise each window lies in one real slice, which is read where it is.
bool has_depth(const WindowAxis& d) {
  return d.kernel > 1 || d.pad > 0 || d.cell(d.out - 1, 0) >= d.in;
}

bool is_long(const WindowAxis& axis) {
  return is_worth_splitting(axis.kernel, effective_stride(axis));
}

bool fit_one_sweep(const WindowAxis& outer, const WindowAxis& inner, const Reduction& reduction) {
  return !is_long(inner) && (std::min(outer.kernel, inner.kernel) == 1 ||
                             std::max(outer.kernel, inner.kernel) <= reduction.grid_side);
}

// Two axes at once save a trip through scratch.
FirstPass first_pass_of(const Windows& windows, Lanes lanes, const Reduction& reduction) {
  const auto& [batch, channels, d, h, w] = windows;
  if (!has_depth(d)) return FirstPass::kRows;
  // Empirical: a planar slice is one long run, which beats short rows that are read several times.
  const bool prefers_slices = lanes == Lanes::kRow && h.stride == 1 && h.kernel > 1;
  return fit_one_sweep(d, h, reduction) && !prefers_slices ? FirstPass::kDepthAndRows
                                                           : FirstPass::kDepth;
}

// All but the size of the buffers, which follows from the tiles.
PassPlan plan_passes(const PoolInput& input, Purpose purpose, Point index_steps) {
  const auto& [windows, dtype, strides] = input;
  const Lanes lanes = lanes_for(windows, strides);
  return {.windows = windows,
          .dtype = dtype,
          .strides = strides,
          .lanes = lanes,
          .first_pass = first_pass_of(windows, lanes, reduction_for(dtype, purpose)),
          .index_steps = index_steps,
          .readable_bytes = input.readable() * size_of(dtype),
          .look_ahead = exceeds_cache(windows, dtype) ? kLookAhead : 0};
}

TileNeeds needs_of(const PassPlan& plan, Purpose purpose) {
  const Reduction& reduction = reduction_for(plan.dtype, purpose);
  return {.lanes = plan.lanes,
          .vector = reduction.vector,
          .cell_size = reduction.cell_size,
          .keeps_input_rows = plan.first_pass == FirstPass::kDepth || is_long(plan.windows.h),
          .row_block = purpose == Purpose::kValues && is_for_running(plan.windows.h)
                           ? plan.windows.h.kernel
                           : 1,
          .in_scan_order = purpose == Purpose::kIndicesInScanOrder};
}

}  // namespace

bool SeparablePool::accepts(const PoolInput& input, Purpose purpose) {
  // Empirical. The depth is pooled tap by tap.
  constexpr int64_t kMostSlicesPerStride = 32;
  const WindowAxis& d = input.windows.d;
  if (!is_served(input.dtype, purpose) ||
      std::min(d.kernel, d.in) > kMostSlicesPerStride * effective_stride(d))
    return false;
  const TileNeeds needs = needs_of(plan_passes(input, purpose, {}), purpose);
  return is_contiguous(needs.lanes, input.strides) && !is_too_large_to_tile(input.windows, needs);
}

SeparablePool::SeparablePool(const PoolInput& input, Purpose purpose, Point index_steps, int slots,
                             Arena& arena)
    : plan_(plan_passes(input, purpose, index_steps)) {
  const TileNeeds needs = needs_of(plan_, purpose);
  shape_ = choose_tile_shape(input.windows, needs, slots);
  // Room for the padding before the first row, and for vectors that pass the end of the last.
  const int64_t padding = needs.lanes == Lanes::kRow ? reach(input.windows.w, shape_.columns) : 0;
  const int64_t cells = scratch_size(input.windows, needs, shape_) + padding + 4 * needs.vector;
  plan_.buffer_bytes = round_up(cells * needs.cell_size, Arena::kAlignment);
  const int64_t buffers = purpose == Purpose::kValues ? 2 : 4;
  scratch_ = arena.take_per_slot<std::byte>(slots, buffers * plan_.buffer_bytes);
}

void SeparablePool::write_maxima(const void* x, const Tile& tile, int slot, void* out,
                                 const Strides& out_strides) const {
  const Block to = block_of(tile, plan_.lanes, out, plan_.dtype, out_strides);
  const auto attempt = [&](const Reduction& reduction) {
    return run_passes(plan_, reduction, x, tile, scratch_[slot], &to) != nullptr;
  };
  if (!attempt(quick_value_reduction(plan_.dtype))) attempt(exact_value_reduction(plan_.dtype));
}

Maxima SeparablePool::find_maxima(const void* x, const Tile& tile, int slot) const {
  const std::byte* const values =
      run_passes(plan_, indexed_reduction(plan_.dtype), x, tile, scratch_[slot], nullptr);
  return {reinterpret_cast<const float*>(values),
          reinterpret_cast<const int32_t*>(values + plan_.index_offset())};
}

}  // namespace poolkit::cpu::POOLKIT_TARGET
