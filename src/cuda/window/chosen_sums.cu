#include "cuda/window/chosen_sums.h"

#include "cuda/device/index_view.h"
#include "cuda/device/variant.h"
#include "cuda/window/span_table.h"
#include "cuda/window/sweep.h"
#include "geometry/max_pool_problem.h"
#include "geometry/scatter_problem.h"

namespace poolkit::cuda {
namespace {

struct Choices {
  DType dtype, index_dtype;
  Spans spans;  ///< Transposed.
  bool names_taps;
  Layout grad_output, indices, grad_input;
};

Choices choices_of(const MaxPoolBackwardProblem& problem) {
  const auto& [batch, channels, d, h, w] = problem.windows;
  const Extents pooled = out_extents(problem.windows);
  return {problem.dtype,
          problem.index_dtype,
          {batch, channels, SpanAxis(d).transposed(), SpanAxis(h).transposed(),
           SpanAxis(w).transposed()},
          problem.index_kind == IndexKind::kWindow,
          Layout::of(pooled, problem.grad_output),
          Layout::of(pooled, problem.indices),
          Layout::of(in_extents(problem.windows), problem.grad_input)};
}

Choices choices_of(const ScatterProblem& problem) {
  const auto bins = [&](int64_t Point::*axis) {
    return SpanAxis::adaptive(problem.whole_extent.*axis, problem.pooled_extent.*axis).transposed();
  };
  const Spans spans{problem.batch, problem.channels, bins(&Point::d), bins(&Point::h),
                    bins(&Point::w)};
  return {problem.dtype,
          problem.index_dtype,
          spans,
          /*names_taps=*/false,
          Layout::of(in_extents(spans), problem.pooled),
          Layout::of(in_extents(spans), problem.indices),
          Layout::of(out_extents(spans), problem.whole)};
}

/// The windows over a cell on one axis, and that axis's part in the index by which each would name
/// the cell: `index` for the first, and `index_step` more for each next.
template <class Offset>
struct alignas(16) Over {
  Run<Offset> windows;
  Offset index, index_step;
};

template <class Offset>
struct OverOf {
  POOLKIT_DEVICE Over<Offset> operator()(SpanAxisOf along, int64_t cell) const {
    const SpanAxis& axis = spans.*along;
    const WindowAxis &own = axis.windows(), &h = spans.h.windows(), &w = spans.w.windows();
    const Point box = names_taps ? Point{1, h.kernel, w.kernel} : Point{1, h.in, w.in};
    const int64_t slope = along == &Spans::w ? 1 : along == &Spans::h ? box.w : box.count();
    const Span span = axis.span(cell);
    Over<Offset> over{Run<Offset>::of(span), 0, 0};
    if (span.count == 0) return over;
    const int64_t place = names_taps ? (cell - own.cell(span.first, 0)) / own.dilation : cell;
    over.index = static_cast<Offset>(place * slope);
    if (names_taps && span.count > 1) {
      over.index_step = static_cast<Offset>(-axis.step() * own.stride / own.dilation * slope);
    }
    return over;
  }

  Spans spans;
  bool names_taps;
};

template <class V>
class GatherChosen {
  using Offset = typename V::Offset;

 public:
  GatherChosen(const Choices& choices, const SpanTable<Over<Offset>>& table,
               const void* grad_output, const void* indices, void* grad_input)
      : table_(table),
        sweep_(choices.grad_input.extents, choices.grad_input.is_channels_last()),
        steps_(steps_of<Offset>(choices.spans, choices.grad_output.as_strides())),
        index_steps_(steps_of<Offset>(choices.spans, choices.indices.as_strides())),
        grad_output_(grad_output, choices.grad_output),
        indices_(indices, choices.indices, choices.index_dtype),
        grad_input_(grad_input, choices.grad_input) {}

  Grid grid() const { return sweep_.grid(); }

  POOLKIT_DEVICE void operator()(int64_t block) const {
    sweep_.run(block, [&](const Axes<Offset>& cell) {
      const auto d = read_global(table_.d() + cell.d), h = read_global(table_.h() + cell.h),
                 w = read_global(table_.w() + cell.w);
      const Axes<Offset> first{cell.n, cell.c, d.windows.first, h.windows.first, w.windows.first};
      auto sums = V::Reals::all(0);
      grad_output_.at(first).with_loader([&](const auto& gradient) {
        indices_.with_loader(first, [&](const auto& saved) {
          POOLKIT_NO_UNROLL
          for (Offset i = 0; i < d.windows.count; ++i) {
            POOLKIT_NO_UNROLL
            for (Offset j = 0; j < h.windows.count; ++j) {
              const Offset row = (d.index + i * d.index_step) + (h.index + j * h.index_step);
              POOLKIT_NO_UNROLL
              for (Offset k = 0; k < w.windows.count; ++k) {
                const Axes<Offset> window{0, 0, i, j, k};
                add_chosen<V>(saved(index_steps_.dot(window)), row + (w.index + k * w.index_step),
                              gradient(steps_.dot(window)), sums);
              }
            }
          }
        });
      });
      grad_input_.store(cell, to_elements<typename V::Element>(sums));
    });
  }

 private:
  SpanTable<Over<Offset>> table_;
  Sweep<Offset, V::kLanes> sweep_;
  Axes<Offset> steps_, index_steps_;
  View<V> grad_output_;
  IndexView<V> indices_;
  View<V> grad_input_;
};

template <class V, class Problem>
class ChosenSums {
  using Offset = typename V::Offset;

 public:
  ChosenSums(const Problem& problem, int /*slots*/, Arena& arena)
      : choices_(choices_of(problem)), table_(choices_.spans.results(), arena) {}

  void run(const typename Problem::Data& data, const RunContext& context) const {
    const auto& [grad_output, indices, grad_input] = data;
    table_.fill(OverOf<Offset>{choices_.spans, choices_.names_taps}, context.stream);
    launch(GatherChosen<V>(choices_, table_, grad_output, indices, grad_input), context.stream);
  }

 private:
  Choices choices_;
  SpanTable<Over<Offset>> table_;
};

}  // namespace

template <class Problem>
Kernel<Problem> chosen_sums(const Problem& problem) {
  // Indices fit as well: a window has at most kMaxWindowCells taps.
  const Choices choices = choices_of(problem);
  const bool fits = choices.grad_output.fits_32_bits() && choices.indices.fits_32_bits() &&
                    choices.grad_input.fits_32_bits();
  return with_variant(choices.dtype, choices.spans.channels, fits, []<class V>(V) {
    return kernel_of<ChosenSums<V, Problem>, Problem>(V::kName);
  });
}

template Kernel<MaxPoolBackwardProblem> chosen_sums(const MaxPoolBackwardProblem&);
template Kernel<ScatterProblem> chosen_sums(const ScatterProblem&);

}  // namespace poolkit::cuda
