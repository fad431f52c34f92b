// Max pooling of any type, strides and window, at a cost that follows the input and the output
// alone. Whole planes are pooled along their width, then their height, then their depth, so the
// first maximum in scan order is the one that no later tap replaces. What lies between two passes
// is as large as a plane, which is why the kernels that tile come first.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>

#include "core/arena.h"
#include "cpu/max_pool/axis_by_axis/strip.h"
#include "cpu/max_pool/pool_input.h"
#include "poolkit/executor.h"

namespace poolkit::cpu::POOLKIT_TARGET {

class AxisByAxisPool {
 public:
  /// Some channels of one image, and the threads that work on them.
  struct Group {
    int64_t image;
    Range channels;
    int team;
    const Executor& executor;
    /// The plane index of each maximum, or -1, as cell_type(). Channels count from the first.
    const void* cells;
    Strides cell_strides;
  };

  /// False where the reference, which reads each window's real cells, has less to do.
  static bool accepts(const PoolInput& input, bool indexed);

  AxisByAxisPool(const PoolInput& input, bool indexed, int slots, Arena& arena);

  DType cell_type() const { return types_.cell; }
  int64_t group_size() const { return group_size_; }
  /// How many groups are in hand at once.
  int teams() const { return teams_; }

  /// Writes the maxima to `out`, unless that is null, and passes each group's indices to `use`.
  void run(const void* x, void* out, const Strides& out_strides, const Executor& executor,
           const std::function<void(const Group&)>& use) const;

 private:
  /// A number for the channels, the depth, the height and the width.
  using Quartet = std::array<int64_t, 4>;
  struct Planes;
  struct Pass;

  int last_pass() const;
  bool fits_a_strip(const WindowAxis& axis) const;
  Pass plan_pass(const Quartet& extent, int along, const Quartet& strides) const;
  void run_pass(const Pass& pass, const Group& group, const std::array<Planes, 4>& planes) const;

  PoolInput input_;
  bool indexed_;
  LaneTypes types_;
  bool has_pixels_;
  int slots_, teams_;
  int64_t group_size_;
  /// Where the values and the indices of each pass lie in a team's buffer.
  std::array<int64_t, 4> values_at_{}, cells_at_{};
  PerSlot<std::byte> buffers_, strips_;
};

}  // namespace poolkit::cpu::POOLKIT_TARGET
