// Unpooling, its transpose, and the gradient of adaptive maxima. An index may name any cell of its
// plane, so a task owns whole planes: enough to fill the level-1 cache, or those that share its
// lines.
#include <algorithm>
#include <utility>

#include "core/element.h"
#include "core/parallel.h"
#include "cpu/choose.h"
#include "cpu/simd/matrix.h"
#include "geometry/scatter_problem.h"

namespace poolkit::cpu::POOLKIT_TARGET {
namespace {

// Some planes of one image.
struct Block {
  int64_t image;
  Range channels;

  int64_t offset_in(const Strides& strides) const { return strides.plane(image, channels.begin); }
};

class Blocks {
 public:
  // A block has at most `most_cells` whole cells, unless it is one plane.
  Blocks(const IndexedPlanes& planes, int slots, int64_t most_cells)
      : planes_(planes),
        slots_(
            useful_slots(slots, 4 * planes.batch * planes.channels * planes.whole_extent.count())) {
    const int64_t share =
        planes.whole.c == 1
            ? round_up(ceil_div(planes.channels, ceil_div(slots_, planes.batch)), 16)
            : 4096 / planes.whole_extent.count();
    width_ = std::clamp<int64_t>(std::min(share, most_cells / planes.whole_extent.count()), 1,
                                 planes.channels);
    slots_ = static_cast<int>(
        std::min<int64_t>(slots_, planes.batch * ceil_div(planes.channels, width_)));
  }

  static bool accepts(const IndexedPlanes& planes) {
    const auto [d, h, w] = planes.whole_extent;
    return planes.whole.is_one_run(d, h, w);
  }

  int slots() const { return slots_; }
  int64_t width() const { return width_; }

  template <class Body>
  void for_each(const Executor& executor, const Body& body) const {
    const int64_t count = ceil_div(planes_.channels, width_);
    parallel_for(executor, slots_, planes_.batch * count, [&](int64_t task, int slot) {
      body(Block{task / count, piece(task % count, width_, planes_.channels)}, slot);
    });
  }

  // Cells by channels.
  StridedMatrix whole(Block block) const {
    return {planes_.dtype,
            block.offset_in(planes_.whole),
            planes_.whole_extent.count(),
            block.channels.size(),
            planes_.whole.w,
            planes_.whole.c};
  }

  // Calls visit(offset of the pooled element, its channel in the block, the cell that it names).
  // Each channel's elements come in scan order, or with kBackwards in the opposite one.
  template <bool kBackwards = false, class Visit>
  void for_each_element(const void* indices, Block block, const Visit& visit) const {
    if (planes_.pooled_extent.count() == 0) return;  // The indices may then be null.
    if (planes_.index_dtype == DType::kInt32)
      return walk<kBackwards>(static_cast<const int32_t*>(indices), block, visit);
    walk<kBackwards>(static_cast<const int64_t*>(indices), block, visit);
  }

 private:
  template <bool kBackwards, class Index, class Visit>
  void walk(const Index* indices, Block block, const Visit visit) const {
    const Strides pooled = planes_.pooled, named = planes_.indices;
    auto [depth, height, width] = planes_.pooled_extent;
    if (pooled.is_one_run(depth, height, width) && named.is_one_run(depth, height, width)) {
      width *= std::exchange(depth, 1) * std::exchange(height, 1);
    }
    const auto nth = [](int64_t i, int64_t count) { return kBackwards ? count - 1 - i : i; };
    const int64_t channels = block.channels.size();
    const bool has_long_rows = channels == 1 || (pooled.c != 1 && width >= 8);
    for (int64_t i = 0; i < depth * height; ++i) {
      const int64_t row = nth(i, depth * height);
      const int64_t first = block.offset_in(pooled) + pooled.cell(row / height, row % height, 0);
      const Index* const cells =
          indices + block.offset_in(named) + named.cell(row / height, row % height, 0);
      const auto element = [=](int64_t c, int64_t x) {
        visit(first + x * pooled.w + c * pooled.c, c, cells[x * named.w + c * named.c]);
      };
      for (int64_t c = 0; has_long_rows && c < channels; ++c) {
#pragma GCC unroll 4
        for (int64_t j = 0; j < width; ++j) element(c, nth(j, width));
      }
      for (int64_t j = 0; !has_long_rows && j < width; ++j) {
#pragma GCC unroll 4
        for (int64_t c = 0; c < channels; ++c) element(c, nth(j, width));
      }
    }
  }

  const IndexedPlanes& planes_;
  int slots_;
  int64_t width_ = 1;
};

// Moving an element needs only its size.
template <class Visit>
void with_bits(DType dtype, const Visit& visit) {
  const int64_t size = size_of(dtype);
  with_index_type(size == 1   ? DType::kUInt8
                  : size == 2 ? DType::kUInt16
                  : size == 4 ? DType::kInt32
                              : DType::kInt64,
                  visit);
}

// A block is zeroed just before its elements arrive, so that it is still in the cache.
class ScatterInPlace {
 public:
  static bool accepts(const ScatterProblem& problem) {
    return Blocks::accepts(problem) && (!problem.adds || problem.dtype == DType::kFloat32);
  }

  ScatterInPlace(const ScatterProblem& problem, int slots, Arena& /*arena*/)
      : problem_(problem), blocks_(problem, slots, kTooLarge) {}

  void run(const ScatterProblem::Data& data, const RunContext& context) const {
    blocks_.for_each(context.executor, [&](Block block, int /*slot*/) {
      zero_matrix(data.whole, blocks_.whole(block));
      if (problem_.adds) return scatter<float, true>(data, block);
      with_bits(problem_.dtype, [&]<class T>(T) { scatter<T, false>(data, block); });
    });
  }

 private:
  template <class T, bool kAdds>
  void scatter(const ScatterProblem::Data data, Block block) const {
    const int64_t first = block.offset_in(problem_.whole);
    blocks_.for_each_element(
        data.indices, block, [=, whole = problem_.whole](int64_t element, int64_t c, int64_t cell) {
          const int64_t at = first + cell * whole.w + c * whole.c;
          const T value = load<T>(data.pooled, element);
          store<T>(data.whole, at, kAdds ? static_cast<T>(load<T>(data.whole, at) + value) : value);
        });
  }

  const ScatterProblem& problem_;
  Blocks blocks_;
};

// Halves are summed in float32, and rounded once. A large plane goes in bands, each of which looks
// at every element, and so has no fewer cells than there are elements.
class ScatterThroughSums {
 public:
  static bool accepts(const ScatterProblem& problem) {
    return Blocks::accepts(problem) && widens_to_float32(problem.dtype);
  }

  ScatterThroughSums(const ScatterProblem& problem, int slots, Arena& arena)
      : problem_(problem),
        blocks_(problem, slots, kUsualSums),
        band_(std::min(std::max(kUsualSums, problem.pooled_extent.count()),
                       problem.whole_extent.count())),
        sums_(arena.take_per_slot<float>(blocks_.slots(), blocks_.width() * band_)) {}

  void run(const ScatterProblem::Data& data, const RunContext& context) const {
    blocks_.for_each(context.executor, [&](Block block, int slot) {
      const int64_t cells = problem_.whole_extent.count();
      for (int64_t i = 0; i < ceil_div(cells, band_); ++i)
        sum_band(data, block, piece(i, band_, cells), sums_[slot]);
    });
  }

 private:
  static constexpr int64_t kUsualSums = 1 << 17;

  void sum_band(const ScatterProblem::Data data, Block block, Range cells, float* sums) const {
    StridedMatrix band = blocks_.whole(block);
    band.offset += cells.begin * band.row_stride;
    band.rows = cells.size();
    std::fill_n(sums, band.rows * band.columns, 0.0F);
    with_float32_storage(problem_.dtype, [&]<class T>(T) {
      blocks_.for_each_element(data.indices, block, [=](int64_t element, int64_t c, int64_t cell) {
        if (cells.contains(cell))
          sums[(cell - cells.begin) * band.columns + c] += load<T>(data.pooled, element);
      });
    });
    store_matrix(sums, band.columns, data.whole, band);
  }

  const ScatterProblem& problem_;
  Blocks blocks_;
  int64_t band_;
  PerSlot<float> sums_;
};

// Going backwards, the first element to name a cell is the one that won it.
class Gather {
 public:
  static bool accepts(const GatherProblem& problem) { return Blocks::accepts(problem); }

  Gather(const GatherProblem& problem, int slots, Arena& arena)
      : problem_(problem),
        blocks_(problem, slots, 1 << 22),
        is_taken_(arena.take_per_slot<uint32_t>(
            blocks_.slots(), blocks_.width() * ceil_div(problem.whole_extent.count(), 32))) {}

  void run(const GatherProblem::Data& data, const RunContext& context) const {
    blocks_.for_each(context.executor, [&](Block block, int slot) {
      with_bits(problem_.dtype, [&]<class T>(T) { gather<T>(data, block, is_taken_[slot]); });
    });
  }

 private:
  template <class T>
  void gather(const GatherProblem::Data data, Block block, uint32_t* is_taken) const {
    const StridedMatrix whole = blocks_.whole(block);
    std::fill_n(is_taken, ceil_div(whole.rows, 32) * whole.columns, 0);
    blocks_.for_each_element</*kBackwards=*/true>(
        data.indices, block, [=](int64_t element, int64_t c, int64_t cell) {
          uint32_t& word = is_taken[(cell >> 5) * whole.columns + c];
          const T value =
              load<T>(data.whole, whole.offset + cell * whole.row_stride + c * whole.column_stride);
          store<T>(data.pooled, element, (word >> (cell & 31) & 1) != 0 ? T{} : value);
          word |= 1U << (cell & 31);
        });
  }

  const GatherProblem& problem_;
  Blocks blocks_;
  PerSlot<uint32_t> is_taken_;
};

}  // namespace

template <>
KernelChoice<ScatterProblem> choose(const ScatterProblem& problem) {
  return first_to_accept(
      problem,
      {
          kernel_of<ScatterInPlace>(POOLKIT_KERNEL_NAME("scatter"), ScatterInPlace::accepts),
          kernel_of<ScatterThroughSums>(POOLKIT_KERNEL_NAME("widened_scatter"),
                                        ScatterThroughSums::accepts),
      });
}

template <>
KernelChoice<GatherProblem> choose(const GatherProblem& problem) {
  return first_to_accept(problem,
                         {kernel_of<Gather>(POOLKIT_KERNEL_NAME("gather"), Gather::accepts)});
}

}  // namespace poolkit::cpu::POOLKIT_TARGET
