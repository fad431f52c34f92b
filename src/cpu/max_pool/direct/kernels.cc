#include "cpu/max_pool/direct/kernels.h"

#include <algorithm>
#include <cstddef>

#include "core/element.h"
#include "cpu/max_pool/direct/runs.h"
#include "cpu/max_pool/pool_input.h"
#include "cpu/window/tile_copy.h"
#include "cpu/window/tiling.h"

namespace poolkit::cpu::POOLKIT_TARGET {
namespace {

using enum PixelWalk::Targets;

// The same windows, for a TileGrid whose tiles hold cells.
Windows over_cells(Windows windows) {
  for (WindowAxis* axis : {&windows.d, &windows.h, &windows.w}) axis->out = axis->in;
  return windows;
}

// Whole pixels, and whole rows unless they are long. A target stands for `cells` of the input.
TileShape tile_shape(const Windows& targets, int64_t cells, DType dtype) {
  // Empirical: enough to repay setting a tile up.
  constexpr int64_t kTileBytes = 64 << 10;
  const int64_t pixels = kTileBytes / size_of(dtype) / targets.channels / cells;
  const int64_t columns = even_piece(targets.w.out, pixels);
  return {targets.channels, even_piece(targets.h.out, pixels / columns), columns};
}

bool fills_a_vector(const Windows& windows, DType dtype) {
  return windows.channels * size_of(dtype) >= kNarrowestVectorBytes;
}

constexpr int64_t kMostIndexBytes = 3 << 20;

Strides index_strides(const Windows& windows) {
  const int64_t row = windows.w.out * windows.channels;
  return {windows.out_plane() * windows.channels, 1, windows.h.out * row, row, windows.channels};
}

MaxPoolProblem search_of(const MaxPoolGradProblem& problem) {
  const Strides indices = index_strides(problem.windows);
  return {problem.dtype, problem.windows, IndexKind::kWindow, DType::kUInt8, problem.x,
          indices,       indices};
}

MaxPoolBackwardProblem gather_of(const MaxPoolGradProblem& problem) {
  return {problem.dtype,     problem.windows,     IndexKind::kWindow,
          DType::kUInt8,     problem.grad_output, index_strides(problem.windows),
          problem.grad_input};
}

}  // namespace

bool DirectForward::accepts(const MaxPoolProblem& problem) {
  const IndexKind kind = problem.index_kind;
  const bool has_indices = kind != IndexKind::kNone;
  const bool can_index = widens_to_float32(problem.dtype) && problem.indices.c == 1 &&
                         (kind == IndexKind::kWindow || kind == IndexKind::kPlane);
  return (has_indices ? can_index : has_vector_maxima(problem.dtype)) && problem.x.c == 1 &&
         problem.out.c == 1 &&
         fills_a_vector(problem.windows, has_indices ? DType::kFloat32 : problem.dtype) &&
         PixelWalk::accepts(problem.windows, kWindows);
}

DirectForward::DirectForward(const MaxPoolProblem& problem, int slots, Arena& arena)
    : problem_(problem),
      slots_(useful_slots(problem.windows, slots)),
      walk_(problem.windows, kWindows,
            {problem.x, problem.out,
             problem.index_kind == IndexKind::kNone ? problem.out : problem.indices},
            problem.index_kind, arena) {}

void DirectForward::run(const MaxPoolProblem::Data& data, const RunContext& context) const {
  const Windows& windows = problem_.windows;
  const RunMaxima maxima{problem_.dtype, problem_.index_dtype, data};
  const int64_t cells = ceil_div(windows.in_plane(), windows.out_plane());
  TileGrid(windows, Lanes::kChannels, tile_shape(windows, cells, problem_.dtype))
      .for_each(context.executor, slots_, [&](const Tile& tile, int /*slot*/) {
        walk_.for_each_run(tile, [&](const PixelRun& run) {
          problem_.index_kind == IndexKind::kNone ? maxima.find_values(run)
                                                  : maxima.find_indexed(run);
        });
      });
}

bool DirectBackward::accepts(const MaxPoolBackwardProblem& problem) {
  return problem.index_kind == IndexKind::kWindow && problem.indices.c == 1 &&
         problem.grad_output.c == 1 && problem.grad_input.c == 1 &&
         widens_to_float32(problem.dtype) && fills_a_vector(problem.windows, DType::kFloat32) &&
         PixelWalk::accepts(problem.windows, kCells);
}

DirectBackward::DirectBackward(const MaxPoolBackwardProblem& problem, int slots, Arena& arena)
    : problem_(problem),
      slots_(useful_slots(problem.windows, slots)),
      walk_(problem.windows, kCells, {problem.grad_input, problem.grad_output, problem.indices},
            IndexKind::kWindow, arena) {}

void DirectBackward::run(const MaxPoolBackwardProblem::Data& data,
                         const RunContext& context) const {
  const RunGradients gradients{problem_.dtype, data};
  // Each phase of a stride writes its own pixels. Clearing a tile first claims its lines in order,
  // and without reading them from memory.
  const bool clears = exceeds_cache(problem_.windows, problem_.dtype);
  const Windows cells = over_cells(problem_.windows);
  TileGrid(cells, Lanes::kChannels, tile_shape(cells, 1, problem_.dtype))
      .for_each(context.executor, slots_, [&](const Tile& tile, int /*slot*/) {
        if (clears) {
          for_each_matrix(tile, {problem_.dtype, problem_.grad_input, Lanes::kChannels},
                          tile.dense_strides(Lanes::kChannels),
                          [&](const StridedMatrix& matrix, int64_t /*offset*/, int64_t /*pitch*/) {
                            zero_matrix(data.grad_input, matrix);
                          });
        }
        walk_.for_each_run(tile, [&](const PixelRun& run) { gradients.gather(run); });
      });
}

bool DirectGrad::accepts(const MaxPoolGradProblem& problem) {
  return index_strides(problem.windows).n <= kMostIndexBytes &&
         DirectForward::accepts(search_of(problem)) && DirectBackward::accepts(gather_of(problem));
}

DirectGrad::DirectGrad(const MaxPoolGradProblem& problem, int slots, Arena& arena)
    : problem_(problem),
      images_(std::min(kMostIndexBytes / index_strides(problem.windows).n, problem.windows.batch)),
      search_problem_(search_of(problem)),
      gather_problem_(gather_of(problem)),
      search_(search_problem_, slots, arena),
      gather_(gather_problem_, slots, arena),
      indices_(arena.take<uint8_t>(images_ * search_problem_.indices.n)) {}

void DirectGrad::run(const MaxPoolGradProblem::Data& data, const RunContext& context) {
  const int64_t size = size_of(problem_.dtype);
  for (int64_t first = 0; first < problem_.windows.batch; first += images_) {
    search_problem_.windows.batch = std::min(images_, problem_.windows.batch - first);
    gather_problem_.windows.batch = search_problem_.windows.batch;
    search_.run(
        {static_cast<const std::byte*>(data.x) + first * problem_.x.n * size, nullptr, indices_},
        context);
    gather_.run(
        {static_cast<const std::byte*>(data.grad_output) + first * problem_.grad_output.n * size,
         indices_, static_cast<std::byte*>(data.grad_input) + first * problem_.grad_input.n * size},
        context);
  }
}

}  // namespace poolkit::cpu::POOLKIT_TARGET
