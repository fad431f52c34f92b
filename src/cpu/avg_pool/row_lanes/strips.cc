// Cuts a tile into strips, and a window that is deep or tall into patches.
#include <algorithm>

#include "cpu/avg_pool/row_lanes/strip.h"

POOLKIT_SIMD_BEGIN
namespace {

// Whether there is a walk that shares rows between these windows.
bool shares_rows(const SpanAxis& h, const SpanAxis& w, Masks masks) {
  const WindowAxis &down = h.windows(), &across = w.windows();
  if (h.has_bins() || down.dilation > 1 || down.kernel == 1 || h.results() == 1 ||
      down.kernel > h.longest() || down.stride != across.stride) {
    return false;
  }
  return down.stride == 1 ||
         (down.kernel == across.kernel && down.kernel <= 3 && masks != Masks::kAll);
}

// Where the results of a row meet its padding. All are counted in floats.
class RowEnds {
 public:
  RowEnds(const Pass& pass, const SpanAxis& w)
      : length_(pass.length), last_vector_(std::max<int64_t>(length_ - kLanes, 0)) {
    const Patch patch{.taps = static_cast<int>(pass.left.count),
                      .stride = static_cast<int>(w.windows().stride)};
    // The results whose taps from `early` to `late` lie among some floats of the terms.
    const auto results = [&](Range floats, int64_t early, int64_t late) {
      const auto first_from = [&](int64_t bound, int64_t tap) {
        const int64_t room = std::max<int64_t>(bound - tap * pass.job.column_pitch, 0);
        return std::min(patch.stride == 1 ? room : ceil_div(room, 2), length_);
      };
      return Range{first_from(floats.begin, early), first_from(floats.end, late)};
    };
    const int64_t first = pass.left.first, pixel = pass.job.pixel;
    inner_ = results({-first * pixel, (w.cells() - first) * pixel}, 0, patch.taps - 1);
    unmasked_ = results(pass.job.real_floats, 0, patch.taps - 1);
    masked_at_ends_ = results(pass.job.real_floats, patch.early_taps(), patch.first_late_tap() - 1);
  }

  Masks masks_of(int64_t column, int64_t vectors) const {
    const auto holds = [&](Range range, int64_t from, int64_t to) {
      return std::min(from, last_vector_) >= range.begin && std::min(to, length_) <= range.end;
    };
    const int64_t end = column + vectors * kLanes;
    if (holds(unmasked_, column, end)) return Masks::kNone;
    const bool only_ends = vectors == 1 || holds(unmasked_, column + kLanes, end - kLanes);
    return only_ends && holds(masked_at_ends_, column, end) ? Masks::kEnds : Masks::kAll;
  }

  // How far the windows from here on have no padding, and so the same divisors.
  int64_t inner_floats_from(int64_t column) const {
    return inner_.contains(column) ? inner_.end - column : 0;
  }

 private:
  int64_t length_, last_vector_;
  // Results without padding; those that need no mask, as scratch has zeros; those for kEnds.
  Range inner_, unmasked_, masked_at_ends_;
};

// Every patch of the windows of some strips, in scan order.
void sum_patches(Pass pass, const Spans& spans, bool is_gradient, Masks masks, int64_t vectors) {
  const auto& [batch, channels, d, h, w] = spans;
  const bool shares = shares_rows(h, w, masks);
  const Span rows = shares ? padded_span(h, is_gradient, pass.job.tile.rows.begin) : Span{0, 1};
  const int64_t patches = shares ? ceil_div(rows.count, kMostPatchRows) : 1;
  const auto stride = static_cast<int>(w.windows().stride);
  Patch patch{static_cast<int>(rows.count), shares ? stride : kOwnRows,
              static_cast<int>(pass.left.count), stride, masks};
  pass.top = rows.first;
  if (const Walk walk = window_walk(patch, pass, vectors)) return walk(pass);
  const int64_t slices = std::max<int64_t>(pass.job.slices, 1);
  for (; pass.slice < slices; ++pass.slice) {
    for (int64_t i = 0; i < patches; ++i) {
      const Range part = nth_share(i, patches, rows.count);
      patch.rows = static_cast<int>(part.size());
      pass.top = rows.first + part.begin;
      pass.is_first = pass.slice == 0 && i == 0;
      pass.is_last = pass.slice == slices - 1 && i == patches - 1;
      patch_walk(patch, vectors)(pass);
    }
  }
}

}  // namespace

void sum_strips(const RowJob& job, const Spans& spans, bool is_gradient) {
  Pass pass{job, padded_span(spans.w, is_gradient, job.tile.columns.begin),
            job.tile.columns.size() * job.pixel};
  const RowEnds ends(pass, spans.w);
  const int64_t planes = job.pixel == 1 ? job.tile.channels.size() : 1;
  const int64_t total = ceil_div(pass.length, kLanes);
  const int64_t most = most_vectors(spans.h.longest());
  const int64_t usual = total > 2 * most ? most : total > most ? ceil_div(total, 2) : total;
  for (int64_t done = 0; done < total;) {
    const int64_t vectors = std::min(usual, total - done), width = vectors * kLanes;
    const int64_t first = done * kLanes;
    const Masks masks = ends.masks_of(first, vectors);
    const int64_t strips = std::max<int64_t>(ends.inner_floats_from(first) / width, 1);
    const bool goes_along = strips > planes;
    pass.strips = std::max(strips, planes);
    pass.from_step = goes_along ? spans.w.windows().stride * width : job.from.strides.c;
    pass.to_step = goes_along ? width : job.to_strides.c;
    for (int64_t i = 0; i < std::min(strips, planes); ++i) {
      pass.plane = goes_along ? i : 0;
      pass.column = first + (goes_along ? 0 : i * width);
      sum_patches(pass, spans, is_gradient, masks, vectors);
    }
    done += strips * vectors;
  }
}

POOLKIT_SIMD_END
