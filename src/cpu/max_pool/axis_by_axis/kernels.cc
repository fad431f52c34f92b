#include "cpu/max_pool/axis_by_axis/kernels.h"

#include <algorithm>

#include "core/element.h"
#include "core/parallel.h"
#include "cpu/window/tiling.h"

namespace poolkit::cpu::POOLKIT_TARGET {
namespace {

using Group = AxisByAxisPool::Group;

// The index of a kind for the cell that a window chose.
int64_t index_of(const Windows& windows, IndexKind kind, int64_t plane, Point window,
                 int64_t cell) {
  if (cell < 0 || kind == IndexKind::kPlane) return cell;
  const auto tap = [](const WindowAxis& axis, int64_t of_window, int64_t at) {
    const int64_t distance = at - axis.cell(of_window, 0);
    return axis.dilation == 1 ? distance : distance / axis.dilation;
  };
  const auto& [batch, channels, d, h, w] = windows;
  const int64_t row = cell / w.in;
  const int64_t slice = d.in == 1 ? 0 : row / h.in;
  return windows.index_of(kind, plane, window,
                          {tap(d, window.d, slice), tap(h, window.h, row - slice * h.in),
                           tap(w, window.w, cell - row * w.in)});
}

// Calls visit(offset of the element, its plane index) for a plane of a tensor, in scan order.
template <class Visit>
void for_each_cell(Point extent, const Strides& strides, int64_t plane, const Visit& visit) {
  int64_t cell = 0;
  for (int64_t d = 0; d < extent.d; ++d) {
    for (int64_t h = 0; h < extent.h; ++h) {
      for (int64_t w = 0; w < extent.w; ++w) visit(plane + strides.cell(d, h, w), cell++);
    }
  }
}

}  // namespace

void AxisByAxis::run(const MaxPoolProblem::Data& data, const RunContext& context) const {
  pool_.run(data.x, data.out, problem_.out, context.executor, [&](const Group& group) {
    const int slots = useful_slots(problem_.windows, group.executor.slots);
    const int64_t rows = problem_.windows.d.out * problem_.windows.h.out;
    parallel_for(group.executor, slots, rows, [&](int64_t row, int /*slot*/) {
      const MaxPoolProblem problem = problem_;  // Otherwise any store might have changed it.
      const Windows& windows = problem.windows;
      for (int64_t c = group.channels.begin; c < group.channels.end; ++c) {
        const int64_t first = group.cell_strides.plane(0, c - group.channels.begin);
        for (Point at{row / windows.h.out, row % windows.h.out}; at.w < windows.w.out; ++at.w) {
          const int64_t cell = load_index(pool_.cell_type(), group.cells,
                                          first + group.cell_strides.cell(at.d, at.h, at.w));
          store_index(
              problem.index_dtype, data.indices,
              problem.indices.plane(group.image, c) + problem.indices.cell(at.d, at.h, at.w),
              index_of(windows, problem.index_kind, group.image * windows.channels + c, at, cell));
        }
      }
    });
  });
}

AxisByAxisScatter::AxisByAxisScatter(const MaxPoolGradProblem& problem, int slots, Arena& arena)
    : problem_(problem),
      pool_(input_of(problem), /*indexed=*/true, slots, arena),
      sums_(arena.take_per_slot<double>(pool_.teams(),
                                        pool_.group_size() * problem.windows.in_plane())) {}

void AxisByAxisScatter::run(const MaxPoolGradProblem::Data& data, const RunContext& context) const {
  const Windows& windows = problem_.windows;
  const auto scatter = [&]<class T>(T, const Group& group, int64_t c) {
    auto* const sums = reinterpret_cast<Wide<T>*>(sums_[group.team] + c * windows.in_plane());
    const int64_t channel = group.channels.begin + c;
    std::fill_n(sums, windows.in_plane(), 0);
    for_each_cell(
        {windows.d.out, windows.h.out, windows.w.out}, problem_.grad_output,
        problem_.grad_output.plane(group.image, channel), [&](int64_t at, int64_t window) {
          const int64_t cell = load_index(pool_.cell_type(), group.cells,
                                          c * group.cell_strides.c + window * group.cell_strides.w);
          if (cell >= 0) sums[cell] += load<T>(data.grad_output, at);
        });
    for_each_cell({windows.d.in, windows.h.in, windows.w.in}, problem_.grad_input,
                  problem_.grad_input.plane(group.image, channel),
                  [&](int64_t at, int64_t cell) { store<T>(data.grad_input, at, sums[cell]); });
  };
  pool_.run(data.x, nullptr, {}, context.executor, [&](const Group& group) {
    parallel_for(group.executor, useful_slots(windows, group.executor.slots), group.channels.size(),
                 [&](int64_t c, int /*slot*/) {
                   with_floating_type(problem_.dtype, [&](auto type) { scatter(type, group, c); });
                 });
  });
}

}  // namespace poolkit::cpu::POOLKIT_TARGET
