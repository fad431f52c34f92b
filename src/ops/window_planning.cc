#include "ops/window_planning.h"

#include <algorithm>
#include <array>
#include <sstream>

#include "ops/checker.h"

namespace poolkit::ops {
namespace {

// The last `spatial_rank` of these are present.
constexpr std::array kAxes{&Windows::d, &Windows::h, &Windows::w};

void check_list(const Checker& check, std::string_view name, const Dims& list, int spatial_rank,
                int64_t least) {
  check.value(list.size() <= 1 || list.size() == spatial_rank, name, list,
              "have one entry, or one for each of ", spatial_rank, " spatial axes");
  const auto in_range = [&](int64_t entry) { return entry >= least && entry <= kMaxWindowExtent; };
  check.value(std::all_of(list.begin(), list.end(), in_range), name, list, "have entries from ",
              least, " to ", kMaxWindowExtent);
}

void check_rank(const Checker& check, std::string_view name, const Dims& entries) {
  check.value(!entries.empty() && entries.size() <= 3, name, entries,
              "have one entry for each of 1 to 3 spatial axes");
}

}  // namespace

void check_window_options(const WindowNames& names, const WindowOptions& options) {
  const Checker check(names.op);
  const int rank = options.kernel_size.size();
  check_rank(check, names.kernel_size, options.kernel_size);
  check_list(check, names.kernel_size, options.kernel_size, rank, 1);
  check_list(check, names.stride, options.stride, rank, 1);
  check_list(check, "dilation", options.dilation, rank, 1);
  for (const Dims& pads : {options.pad_before, options.pad_after}) {
    check_list(check, names.padding, pads, rank, 0);
    check.value(options.padding == Padding::kExplicit || pads.empty(), names.padding, pads,
                "be left out when the padding is valid or same");
  }
  int64_t cells = 1;
  for (const int64_t size : options.kernel_size) cells = saturating_mul(cells, size);
  check.value(cells <= kMaxWindowCells, names.kernel_size, options.kernel_size, "have at most ",
              kMaxWindowCells, " cells");
}

WindowAxis plan_axis(int64_t extent, const WindowOptions& options, int i) {
  const auto entry = [i](const Dims& list, int64_t absent) {
    return list.empty() ? absent : list[list.size() == 1 ? 0 : i];
  };
  WindowAxis axis{.in = extent,
                  .kernel = options.kernel_size[i],
                  .stride = entry(options.stride, options.kernel_size[i]),
                  .dilation = entry(options.dilation, 1),
                  .pad = entry(options.pad_before, 0)};
  const bool is_same = options.padding == Padding::kSame || options.padding == Padding::kSameLower;
  if (is_same) {
    const int64_t total = axis.same_padding();
    axis.pad = options.padding == Padding::kSame ? total / 2 : total - total / 2;
    axis.pad_after = total - axis.pad;
  } else {
    axis.pad_after = entry(options.pad_after, axis.pad);
  }
  axis.out = axis.count_windows(options.ceil_mode && !is_same);
  return axis;
}

void check_planes(const WindowNames& names, const TensorDesc& x, std::string_view name,
                  const Dims& entries) {
  const Checker check(names.op);
  check_rank(check, name, entries);
  check.addressable(names.x, x);
  const int rank = entries.size();
  check.shape(x.rank() == rank + 1 || x.rank() == rank + 2, names.x, x, "have ", rank + 1, " or ",
              rank + 2, " axes to be pooled over ", rank);
  check.shape(std::count(x.shape.end() - rank, x.shape.end(), 0) == 0, names.x, x,
              "have no empty spatial axis");
}

Planes planes_of(const TensorDesc& x, int spatial_rank) {
  const auto from_end = [&](int position, int most) {
    return position <= most ? x.shape[x.rank() - position] : 1;
  };
  return {from_end(spatial_rank + 2, x.rank()),
          from_end(spatial_rank + 1, x.rank()),
          {from_end(3, spatial_rank), from_end(2, spatial_rank), from_end(1, spatial_rank)}};
}

Windows plan_windows(const WindowNames& names, const TensorDesc& x, const WindowOptions& options) {
  check_window_options(names, options);
  check_planes(names, x, names.kernel_size, options.kernel_size);
  const int rank = options.kernel_size.size();
  const int leading = x.rank() - rank;
  const Planes planes = planes_of(x, rank);
  Windows windows{planes.batch, planes.channels};
  for (int i = 0; i < rank; ++i) {
    const WindowAxis axis = plan_axis(x.shape[leading + i], options, i);
    Checker(names.op).value(axis.out > 0, names.kernel_size, options.kernel_size,
                            "fit the padded input: axis ", leading + i, " of ", names.x, " has ",
                            axis.in, " cells, and a window spans ", axis.span());
    windows.*kAxes[3 - rank + i] = axis;
  }
  return windows;
}

TensorDesc resized(const TensorDesc& x, Point extent, int spatial_rank) {
  const std::array sizes{extent.d, extent.h, extent.w};
  Dims shape = x.shape;
  for (int i = 1; i <= spatial_rank; ++i) shape[x.rank() - i] = sizes[3 - i];
  return x.dense_like(shape, x.rank() - spatial_rank - 1);
}

std::string describe(const Windows& windows) {
  const auto per_axis = [&](int64_t WindowAxis::*field) {
    return Dims{windows.d.*field, windows.h.*field, windows.w.*field};
  };
  std::ostringstream text;
  text << "kernel " << per_axis(&WindowAxis::kernel) << " stride " << per_axis(&WindowAxis::stride)
       << " pad " << per_axis(&WindowAxis::pad) << " dilation " << per_axis(&WindowAxis::dilation);
  return text.str();
}

}  // namespace poolkit::ops
