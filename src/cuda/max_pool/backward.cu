// The gradient of max pooling as a gather: a thread takes one cell of a pack of channels, and adds
// up the windows that chose it in scan order. So the sums have the CPU's bits.
#include <algorithm>

#include "cuda/device/index_view.h"
#include "cuda/device/variant.h"
#include "cuda/max_pool/passes.h"
#include "cuda/max_pool/windows.h"
#include "cuda/window/sweep.h"

namespace poolkit::cuda {
namespace {

template <class V>
class GatherWindows {
  using Offset = typename V::Offset;

 public:
  GatherWindows(const MaxPoolBackwardProblem& problem, const MaxPoolBackwardProblem::Data& data)
      : windows_(problem.windows),
        dilation_d_(windows_.d.dilation),
        dilation_h_(windows_.h.dilation),
        dilation_w_(windows_.w.dilation),
        rule_(windows_, problem.index_kind),
        threads_per_cell_(static_cast<Offset>(threads_per_cell(problem))),
        sweep_({windows_.batch, threads_per_cell_, windows_.d.in, windows_.h.in, windows_.w.in},
               problem.grad_input.c == 1),
        grad_output_(data.grad_output, Layout::of(out_extents(windows_), problem.grad_output)),
        indices_(data.indices, Layout::of(out_extents(windows_), problem.indices),
                 problem.index_dtype),
        grad_input_(data.grad_input, Layout::of(in_extents(windows_), problem.grad_input)) {}

  Grid grid() const { return sweep_.grid(); }

  POOLKIT_DEVICE void operator()(int64_t block) const {
    sweep_.run(block, [&](Axes<Offset> cell) {
      const Over d(windows_.d, cell.d), h(windows_.h, cell.h), w(windows_.w, cell.w);
      const auto packs = static_cast<Offset>(ceil_div(windows_.channels, V::kLanes));
      POOLKIT_NO_UNROLL
      for (Offset pack = cell.c; pack < packs; pack += threads_per_cell_) {
        cell.c = pack * V::kLanes;
        grad_input_.store(cell, to_elements<typename V::Element>(gather(cell, d, h, w)));
      }
    });
  }

 private:
  /// The windows [begin, end) whose span holds a cell, on one axis.
  struct Over {
    POOLKIT_DEVICE Over(const WindowAxis& axis, Offset cell) {
      const Range windows = axis.windows_over(cell);
      begin = static_cast<Offset>(windows.begin);
      end = static_cast<Offset>(windows.end);
    }
    Offset begin, end;
  };

  static int64_t threads_per_cell(const MaxPoolBackwardProblem& problem) {
    const int64_t packs = ceil_div(problem.windows.channels, V::kLanes);
    const int64_t full_grids =
        count_of(in_extents(problem.windows)) / (V::kLanes * tuning::kThreads * tuning::kFullGrid);
    const int64_t packs_per_thread =
        std::clamp<int64_t>(full_grids, 1, tuning::kMostPacksPerThread);
    const int64_t coalescing = problem.grad_input.c == 1 ? tuning::kLeastTilePacks : 1;
    return std::max(ceil_div(packs, packs_per_thread), std::min(packs, coalescing));
  }

  /// The tap of a window that lands on a cell in its span, or -1 if the cell is between taps.
  POOLKIT_DEVICE static Offset tap_on(const WindowAxis& axis, const Divisor<Offset>& dilation,
                                      Offset window, Offset cell) {
    Offset tap = cell - static_cast<Offset>(axis.cell(window, 0));
    return dilation.peel(tap) == 0 ? tap : -1;
  }

  POOLKIT_DEVICE typename V::Reals gather(const Axes<Offset>& cell, Over d, Over h, Over w) const {
    auto sums = V::Reals::all(0);
    Axes<Offset> window = cell;
    POOLKIT_NO_UNROLL
    for (window.d = d.begin; window.d < d.end; ++window.d) {
      const Offset i = tap_on(windows_.d, dilation_d_, window.d, cell.d);
      POOLKIT_NO_UNROLL
      for (window.h = h.begin; window.h < h.end && i >= 0; ++window.h) {
        const Offset j = tap_on(windows_.h, dilation_h_, window.h, cell.h);
        POOLKIT_NO_UNROLL
        for (window.w = w.begin; window.w < w.end && j >= 0; ++window.w) {
          const Offset k = tap_on(windows_.w, dilation_w_, window.w, cell.w);
          if (k < 0) continue;
          add_chosen<V>(indices_.load(window), rule_.base(window) + rule_.mark(i, j, k),
                        grad_output_.load(window), sums);
        }
      }
    }
    return sums;
  }

  Windows windows_;
  Divisor<Offset> dilation_d_, dilation_h_, dilation_w_;
  IndexRule<Offset> rule_;
  Offset threads_per_cell_;
  Sweep<Offset> sweep_;
  View<V> grad_output_;
  IndexView<V> indices_;
  View<V> grad_input_;
};

template <class Visit>
auto with_variant_for(const MaxPoolBackwardProblem& problem, const Visit& visit) {
  const Windows& windows = problem.windows;
  const bool fits = Layout::of(out_extents(windows), problem.grad_output).fits_32_bits() &&
                    Layout::of(out_extents(windows), problem.indices).fits_32_bits() &&
                    Layout::of(in_extents(windows), problem.grad_input).fits_32_bits() &&
                    fits_32_bits(windows, problem.index_kind);
  return with_variant(problem.dtype, windows.channels, fits, visit);
}

}  // namespace

const char* pass_name(const MaxPoolBackwardProblem& problem) {
  return with_variant_for(problem, []<class V>(V) { return V::kName; });
}

void launch_pass(const MaxPoolBackwardProblem& problem, const MaxPoolBackwardProblem::Data& data,
                 void* stream) {
  with_variant_for(problem, [&]<class V>(V) { launch(GatherWindows<V>(problem, data), stream); });
}

}  // namespace poolkit::cuda
