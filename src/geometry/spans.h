// Fixed windows, adaptive bins and the transposes of both, in one form: along each axis, a result
// draws on a span of equally spaced cells.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>

#include "geometry/window.h"

namespace poolkit {

/// Real cells only. They are SpanAxis::step() apart.
struct Span {
  int64_t first = 0;
  int64_t count = 0;

  bool operator==(const Span&) const = default;
};

class SpanAxis {
 public:
  SpanAxis() = default;
  explicit SpanAxis(const WindowAxis& windows) : windows_(windows), step_(windows.dilation) {}

  /// Bin i is [floor(i * in / out), ceil((i + 1) * in / out)). Sizes that divide give windows.
  static SpanAxis adaptive(int64_t in, int64_t out) {
    if (out > 0 && in % out == 0) return SpanAxis({in, out, in / out, in / out});
    SpanAxis axis({in, out});
    axis.has_bins_ = true;
    return axis;
  }

  /// The axis of the gradient, in which each cell draws on the windows over it.
  SpanAxis transposed() const {
    SpanAxis axis = *this;
    axis.is_transposed_ = true;
    axis.step_ = windows_.dilation / std::gcd(windows_.stride, windows_.dilation);
    const int64_t reduced_stride = windows_.stride * axis.step_ / windows_.dilation;
    axis.inverse_ = inverse_of(reduced_stride % axis.step_, axis.step_);
    return axis;
  }

  /// Unless it has bins, this is all of the untransposed axis; otherwise just `in` and `out`.
  POOLKIT_HD const WindowAxis& windows() const { return windows_; }
  POOLKIT_HD bool has_bins() const { return has_bins_; }
  POOLKIT_HD int64_t cells() const { return is_transposed_ ? windows_.out : windows_.in; }
  POOLKIT_HD int64_t results() const { return is_transposed_ ? windows_.in : windows_.out; }
  POOLKIT_HD int64_t step() const { return step_; }

  POOLKIT_HD Span span(int64_t result) const {
    if (!has_bins_ && !is_transposed_) return own_cells(result);
    Range run = hull({result, result + 1});
    if (windows_.dilation == 1 || run.empty()) return {run.begin, run.size()};
    // The windows with window * stride = result + pad, modulo the dilation.
    const int64_t common = windows_.dilation / step_;
    const int64_t target = result + windows_.pad;
    if (target % common != 0) return {};
    run.begin += (target / common % step_ * inverse_ + step_ - run.begin % step_) % step_;
    return run.empty() ? Span{} : Span{run.begin, ceil_div(run.size(), step_)};
  }

  /// The cells of a window or bin, whether or not this axis is transposed.
  POOLKIT_HD Span own_cells(int64_t window) const {
    if (has_bins_) {
      const Range run = bins({window, window + 1}, windows_.in, windows_.out);
      return {run.begin, run.size()};
    }
    const Range taps = windows_.taps(window);
    return taps.empty() ? Span{} : Span{windows_.cell(window, taps.begin), taps.size()};
  }

  /// A run that holds the spans of some results.
  POOLKIT_HD Range hull(Range of) const {
    // Bins are their own transpose, with the sizes swapped.
    if (has_bins_) return bins(of, cells(), results());
    const WindowAxis& w = windows_;
    const Range run =
        is_transposed_
            ? Range{w.windows_over(of.begin).begin, w.windows_over(of.end - 1).end}
            : intersection({w.cell(of.begin, 0), w.cell(of.end - 1, 0) + w.span()}, {0, w.in});
    return run.empty() ? Range{} : run;
  }

  /// No less than the hull of so many results, even with the padding in it.
  int64_t reach(int64_t count) const {
    if (has_bins_) return std::min(ceil_div(count * cells(), results()) + 1, cells());
    return is_transposed_ ? ceil_div(count - 1 + windows_.span(), windows_.stride)
                          : (count - 1) * windows_.stride + windows_.span();
  }

  /// The cells in the longest span, padding included.
  int64_t longest() const {
    if (has_bins_) return ceil_div(cells() + results() - std::gcd(cells(), results()), results());
    if (!is_transposed_) return windows_.kernel;
    return std::min(ceil_div(windows_.kernel * (windows_.dilation / step_), windows_.stride),
                    cells());
  }

 private:
  POOLKIT_HD static Range bins(Range of, int64_t cells, int64_t count) {
    return {of.begin * cells / count, ceil_div(of.end * cells, count)};
  }

  /// The x with value * x = 1, modulo a number that shares no factor with it.
  static int64_t inverse_of(int64_t value, int64_t modulus) {
    return value <= 1 ? value : modulus - inverse_of(modulus % value, value) * modulus / value;
  }

  WindowAxis windows_;
  bool has_bins_ = false;
  bool is_transposed_ = false;
  int64_t step_ = 1;
  int64_t inverse_ = 0;
};

/// The whole geometry. 1-D and 2-D pooling leave the leading axes absent.
struct Spans {
  int64_t batch = 1;
  int64_t channels = 1;
  SpanAxis d, h, w;

  POOLKIT_HD Point cells() const { return {d.cells(), h.cells(), w.cells()}; }
  POOLKIT_HD Point results() const { return {d.results(), h.results(), w.results()}; }
};

}  // namespace poolkit
