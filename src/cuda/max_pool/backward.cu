// The gradient of max pooling with the usual square windows, of any depth. A thread owns a few
// cells of two rows, and loads each window over them once. Which of its taps land on which of those
// cells is known at compile time. Windows are added in scan order, so the sums have the CPU's bits.
#include <algorithm>

#include "cuda/device/index_view.h"
#include "cuda/device/variant.h"
#include "cuda/max_pool/axis_shape.h"
#include "cuda/max_pool/passes.h"
#include "cuda/max_pool/windows.h"
#include "cuda/window/chosen_sums.h"
#include "cuda/window/sweep.h"

namespace poolkit::cuda {
namespace {

constexpr int kChannels = 4;

/// With kPlanar, the cells are 16 bytes of each row of one channel; otherwise 2 x 2 of kChannels.
template <class T, class Shape, bool kPlanar>
class GatherSquares {
  using Cell = Variant<T, kPlanar ? 1 : kChannels, int32_t>;
  using Stored = std::conditional_t<kPlanar, Tuned<T>, Cell>;
  static constexpr int kRows = 2, kColumns = kPlanar ? Stored::kLanes : 2;
  using Sums = typename Cell::Reals[kRows][kColumns];

  // Windows are counted from the one that is numbered cell / stride for a thread's first cell.
  static constexpr int kFirst = -((Shape::kKernel - 1 - Shape::kPad) / Shape::kStride);
  static constexpr int kDown = (kRows - 1 + Shape::kPad) / Shape::kStride + 1 - kFirst;
  static constexpr int kAcross = (kColumns - 1 + Shape::kPad) / Shape::kStride + 1 - kFirst;

 public:
  GatherSquares(const MaxPoolBackwardProblem& problem, const MaxPoolBackwardProblem::Data& data)
      : in_(in_extents(problem.windows).as<int32_t>()),
        out_(out_extents(problem.windows).as<int32_t>()),
        depth_(static_cast<int32_t>(problem.windows.d.kernel)),
        depth_pad_(static_cast<int32_t>(problem.windows.d.pad)),
        depth_stride_(problem.windows.d.stride),
        rule_(problem.windows, problem.index_kind),
        sweep_(in_extents(problem.windows), !kPlanar),
        grad_output_(data.grad_output,
                     Layout::of(out_extents(problem.windows), problem.grad_output)),
        indices_(data.indices, Layout::of(out_extents(problem.windows), problem.indices),
                 problem.index_dtype),
        grad_input_(data.grad_input, Layout::of(in_extents(problem.windows), problem.grad_input)) {}

  bool can_run() const {
    return grad_output_.has_only_whole_packs() && indices_.has_only_whole_packs();
  }
  Grid grid() const { return sweep_.grid(); }

  POOLKIT_DEVICE void operator()(int64_t block) const {
    sweep_.run(block, [&](const Axes<int32_t>& cell) {
      Sums sums{};
      const int32_t stride = depth_stride_.value(), padded = cell.d + depth_pad_;
      int32_t slice = std::max(padded - depth_ + stride, 0);
      depth_stride_.peel(slice);
      POOLKIT_NO_UNROLL
      for (int32_t tap = padded - slice * stride; tap >= 0 && slice < out_.d;
           tap -= stride, ++slice) {
        POOLKIT_UNROLL
        for (int i = kFirst; i < kFirst + kDown; ++i) {
          const int32_t row = cell.h / Shape::kStride + i;
          if (row < 0 || row >= out_.h) continue;
          add_row({cell.n, cell.c, slice, row, 0}, cell.w / Shape::kStride + kFirst, tap, i, sums);
        }
      }
      store(cell, sums);
    });
  }

 private:
  /// Adds the windows of row `i` from `column` on. All are loaded first, so that the loads overlap.
  POOLKIT_DEVICE void add_row(const Axes<int32_t>& row, int32_t column, int32_t depth_tap, int i,
                              Sums& sums) const {
    const auto load_row = [&](const auto& load, int32_t stride, auto& packs) {
      POOLKIT_UNROLL
      for (int j = 0; j < kAcross; ++j) {
        packs[j] = load(std::clamp(column + j, 0, out_.w - 1) * stride);
      }
    };
    typename Cell::Elements gradients[kAcross];
    typename Cell::Offsets saved[kAcross];
    grad_output_.at(row).template with_loader</*kKnownPacked=*/true>(
        [&](const auto& load) { load_row(load, grad_output_.strides().w, gradients); });
    indices_.template with_loader</*kKnownPacked=*/true>(
        row, [&](const auto& load) { load_row(load, indices_.strides().w, saved); });

    const int32_t base = rule_.base(row) + rule_.mark(depth_tap, 0, 0);
    POOLKIT_UNROLL
    for (int j = 0; j < kAcross; ++j) {
      // A window past either end of the row has loaded its neighbour's gradient.
      if (column + j < 0 || column + j >= out_.w) gradients[j] = {};
      const int32_t first = base + (column + j) * rule_.per_window.w;
      POOLKIT_UNROLL
      for (int tap = 0; tap < Shape::kKernel * Shape::kKernel; ++tap) {
        const int down = tap / Shape::kKernel, across = tap % Shape::kKernel;
        const int y = i * Shape::kStride - Shape::kPad + down;
        const int x = (kFirst + j) * Shape::kStride - Shape::kPad + across;
        if (y < 0 || y >= kRows || x < 0 || x >= kColumns) continue;
        // In both kinds of index, the taps of a row are consecutive.
        add_chosen<Cell>(saved[j], first + rule_.mark(0, down, 0) + across, gradients[j],
                         sums[y][x]);
      }
    }
  }

  POOLKIT_DEVICE void store(const Axes<int32_t>& cell, const Sums& sums) const {
    POOLKIT_UNROLL
    for (int y = 0; y < kRows; ++y) {
      if (cell.h + y >= in_.h) return;
      if constexpr (kPlanar) {
        typename Stored::Elements row;
        for (int x = 0; x < kColumns; ++x) row[x] = to_element<T>(sums[y][x][0]);
        grad_input_.store({cell.n, cell.c, cell.d, cell.h + y, cell.w}, row);
      } else {
        for (int x = 0; x < kColumns; ++x) {
          if (cell.w + x >= in_.w) break;
          grad_input_.store({cell.n, cell.c, cell.d, cell.h + y, cell.w + x},
                            to_elements<T>(sums[y][x]));
        }
      }
    }
  }

  Axes<int32_t> in_, out_;
  int32_t depth_, depth_pad_;
  Divisor<int32_t> depth_stride_;
  IndexRule<int32_t> rule_;
  Sweep<int32_t, Cell::kLanes, kRows, kColumns> sweep_;
  View<Cell> grad_output_;
  IndexView<Cell> indices_;
  View<Stored, /*kAlongRows=*/kPlanar> grad_input_;
};

class Squares {
 public:
  static bool suits(const MaxPoolBackwardProblem& problem) {
    const Windows& windows = problem.windows;
    bool is_square = false;
    with_axis_shape(windows.w, [&]<class Shape>(Shape) { is_square = Shape::matches(windows.h); });
    const Layout grad_output = Layout::of(out_extents(windows), problem.grad_output);
    const Layout indices = Layout::of(out_extents(windows), problem.indices);
    const bool has_packs = grad_output.has_packs(kChannels) && indices.has_packs(kChannels) &&
                           windows.channels % kChannels == 0;
    return is_square && windows.d.dilation == 1 && widens_to_float32(problem.dtype) &&
           (has_packs || !is_channels_last(problem)) && grad_output.fits_32_bits() &&
           indices.fits_32_bits() &&
           Layout::of(in_extents(windows), problem.grad_input).fits_32_bits() &&
           fits_32_bits(windows, problem.index_kind);
  }

  Squares(const MaxPoolBackwardProblem& problem, int /*slots*/, Arena& /*arena*/)
      : problem_(problem) {}

  void run(const MaxPoolBackwardProblem::Data& data, const RunContext& context) const {
    with_axis_shape(problem_.windows.w, [&]<class Shape>(Shape) {
      with_float32_storage(problem_.dtype, [&]<class T>(T) {
        // The planar form serves any strides, and so the addresses that turn out to be misaligned.
        const GatherSquares<T, Shape, /*kPlanar=*/false> across_channels(problem_, data);
        if (is_channels_last(problem_) && across_channels.can_run()) {
          return launch(across_channels, context.stream);
        }
        launch(GatherSquares<T, Shape, /*kPlanar=*/true>(problem_, data), context.stream);
      });
    });
  }

 private:
  static bool is_channels_last(const MaxPoolBackwardProblem& problem) {
    return Layout::of(in_extents(problem.windows), problem.grad_input).is_channels_last();
  }

  const MaxPoolBackwardProblem& problem_;
};

}  // namespace

template <>
KernelChoice<MaxPoolBackwardProblem> choose(const MaxPoolBackwardProblem& problem) {
  if (!Squares::suits(problem)) return chosen_sums(problem);
  return kernel_of<Squares, MaxPoolBackwardProblem>("cuda/squares");
}

}  // namespace poolkit::cuda
