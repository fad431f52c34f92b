#include "cpu/max_pool/transposed.h"

#include <algorithm>
#include <bit>

#include "core/parallel.h"
#include "cpu/choose.h"
#include "cpu/simd/hints.h"
#include "cpu/simd/transposed_copy.h"
#include "cpu/window/tiling.h"
#include "geometry/max_pool_problem.h"

namespace poolkit::cpu::POOLKIT_TARGET {
namespace {

template <class Problem>
struct Operand {
  Strides Problem::*strides;
  int64_t size;  // Of an element; 0 if the operand is absent.
  Point plane;
  bool is_result;
};

template <class Problem>
using Operands = std::array<Operand<Problem>, 3>;

Point cells_of(const Windows& windows) { return {windows.d.in, windows.h.in, windows.w.in}; }
Point windows_of(const Windows& windows) { return {windows.d.out, windows.h.out, windows.w.out}; }

// In the order of their Data.
Operands<MaxPoolProblem> operands_of(const MaxPoolProblem& problem) {
  const int64_t size = size_of(problem.dtype);
  const int64_t index_size =
      problem.index_kind == IndexKind::kNone ? 0 : size_of(problem.index_dtype);
  return {{{&MaxPoolProblem::x, size, cells_of(problem.windows)},
           {&MaxPoolProblem::out, size, windows_of(problem.windows), true},
           {&MaxPoolProblem::indices, index_size, windows_of(problem.windows), true}}};
}

Operands<MaxPoolBackwardProblem> operands_of(const MaxPoolBackwardProblem& problem) {
  const int64_t size = size_of(problem.dtype);
  return {{{&MaxPoolBackwardProblem::grad_output, size, windows_of(problem.windows)},
           {&MaxPoolBackwardProblem::indices, size_of(problem.index_dtype),
            windows_of(problem.windows)},
           {&MaxPoolBackwardProblem::grad_input, size, cells_of(problem.windows), true}}};
}

Operands<MaxPoolGradProblem> operands_of(const MaxPoolGradProblem& problem) {
  const int64_t size = size_of(problem.dtype);
  return {{{&MaxPoolGradProblem::x, size, cells_of(problem.windows)},
           {&MaxPoolGradProblem::grad_output, size, windows_of(problem.windows)},
           {&MaxPoolGradProblem::grad_input, size, cells_of(problem.windows), true}}};
}

// One plane of each operand.
template <class Problem>
int64_t plane_bytes(const Problem& problem) {
  int64_t bytes = 0;
  for (const auto& operand : operands_of(problem)) {
    bytes = saturating_add(bytes, saturating_mul(operand.size, operand.plane.count()));
  }
  return bytes;
}

// The problem of one group. Planes too small to transpose go several to a channel, as its images.
template <class Problem>
Problem group_of(const Problem& problem) {
  // Empirical: channels repay the setting up of each pixel, but a group should stay in the cache,
  // and threads need groups to share.
  constexpr int64_t kGroupBytes = 128 << 10;
  constexpr int64_t kMostVectors = 15;
  constexpr int64_t kFewestGroups = 8;
  Problem group = problem;
  int64_t& images = group.windows.batch = 1;
  const int64_t vector = std::max(kLeastTransposedBytes, kVectorBytes / size_of(problem.dtype));
  for (const auto& [strides, size, plane, is_result] : operands_of(problem)) {
    if (size == 0) continue;
    images = std::max(images, ceil_div(kLeastTransposedBytes, size * plane.count()));
  }
  const int64_t most_channels = problem.windows.batch * problem.windows.channels / images;
  const int64_t wanted =
      std::min(kGroupBytes / images / plane_bytes(problem), most_channels / kFewestGroups);
  // An odd number of vectors spreads the cells of a channel over the sets of the cache.
  const int64_t channels = group.windows.channels =
      ((std::clamp<int64_t>(wanted / vector, 1, kMostVectors) - 1) | 1) * vector;
  for (const auto& [strides, size, plane, is_result] : operands_of(problem)) {
    group.*strides = {plane.count() * channels, 1, plane.h * plane.w * channels, plane.w * channels,
                      channels};
  }
  return group;
}

}  // namespace

template <class Problem>
bool Transposed<Problem>::accepts(const Problem& problem) {
  constexpr int64_t kMostGroupBytes = 1024 << 10;
  const Windows& windows = problem.windows;
  const auto is_dense_and_planar = [&](const Operand<Problem>& operand) {
    const Strides& strides = problem.*operand.strides;
    const Point plane = operand.plane;
    return operand.size == 0 ||
           (strides.w == 1 && strides.is_one_run(plane.d, plane.h, plane.w) &&
            (windows.channels == 1 || strides.c == plane.count()) &&
            (windows.batch == 1 || strides.n == windows.channels * plane.count()));
  };
  if (windows.in_plane() == 1 || !std::ranges::all_of(operands_of(problem), is_dense_and_planar))
    return false;
  const Problem group = group_of(problem);
  const int64_t planes = group.windows.batch * group.windows.channels;
  return planes <= windows.batch * windows.channels &&
         saturating_mul(planes, plane_bytes(problem)) <= kMostGroupBytes && choose(group);
}

template <class Problem>
Transposed<Problem>::Transposed(const Problem& problem, int slots, Arena& arena)
    : planes_(problem.windows.batch * problem.windows.channels),
      slots_(useful_slots(problem.windows, slots)),
      group_(group_of(problem)),
      kernel_(*choose(group_)),
      workspace_size_(kernel_.workspace_size(group_, 1)),
      workspaces_(arena.take_per_slot<std::byte>(slots_, static_cast<int64_t>(workspace_size_))) {
  const int64_t planes = group_.windows.batch * group_.windows.channels;
  std::ranges::transform(operands_of(group_), copies_.begin(), [&](const auto& operand) {
    return arena.take_per_slot<std::byte>(slots_, planes * operand.plane.count() * operand.size);
  });
}

// The last group overlaps the one before it, so one task takes both.
template <class Problem>
void Transposed<Problem>::run(const typename Problem::Data& data, const RunContext& context) const {
  const int64_t size = group_.windows.batch * group_.windows.channels;
  parallel_for(context.executor, slots_, planes_ / size, [&](int64_t task, int slot) {
    run_group(data, task * size, slot);
    if (task + 1 == planes_ / size && planes_ % size != 0) run_group(data, planes_ - size, slot);
  });
}

template <class Problem>
void Transposed<Problem>::run_group(const typename Problem::Data& data, int64_t first_plane,
                                    int slot) const {
  using Addresses = std::array<std::byte*, 3>;
  const Addresses copies{copies_[0][slot], copies_[1][slot], copies_[2][slot]};
  const Operands<Problem> operands = operands_of(group_);
  const auto transpose_all = [&](bool results) {
    for (size_t i = 0; i < operands.size(); ++i) {
      const auto& [strides, size, plane, is_result] = operands[i];
      if (size == 0 || is_result != results) continue;
      std::byte* const planes =
          std::bit_cast<Addresses>(data)[i] + first_plane * plane.count() * size;
      const int64_t pixels = group_.windows.batch * plane.count();
      if (is_result) {
        copy_transposed(copies[i], pixels, group_.windows.channels, size, planes);
      } else {
        copy_transposed(planes, group_.windows.channels, pixels, size, copies[i]);
      }
    }
  };
  transpose_all(/*results=*/false);
  kernel_.run(group_, std::bit_cast<typename Problem::Data>(copies),
              {.workspace = {workspaces_[slot], workspace_size_}});
  transpose_all(/*results=*/true);
}

template class Transposed<MaxPoolProblem>;
template class Transposed<MaxPoolBackwardProblem>;
template class Transposed<MaxPoolGradProblem>;

}  // namespace poolkit::cpu::POOLKIT_TARGET
