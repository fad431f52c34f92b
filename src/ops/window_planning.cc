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

void check_options(const WindowNames& names, const MaxPoolOptions& options) {
  const Checker check(names.op);
  const int rank = options.kernel_size.size();
  check.value(rank >= 1 && rank <= 3, names.kernel_size, options.kernel_size,
              "have one entry for each of 1 to 3 spatial axes");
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

WindowAxis plan_axis(int64_t extent, const MaxPoolOptions& options, int i) {
  const auto entry = [i](const Dims& list, int64_t absent) {
    return list.empty() ? absent : list[list.size() == 1 ? 0 : i];
  };
  WindowAxis axis{.in = extent,
                  .kernel = options.kernel_size[i],
                  .stride = entry(options.stride, options.kernel_size[i]),
                  .dilation = entry(options.dilation, 1),
                  .pad = entry(options.pad_before, 0)};
  if (options.padding == Padding::kSame || options.padding == Padding::kSameLower) {
    const int64_t total = axis.same_padding();
    axis.pad = options.padding == Padding::kSame ? total / 2 : total - total / 2;
    axis.out = axis.count_windows(total - axis.pad, /*ceil_mode=*/false);
  } else {
    axis.out = axis.count_windows(entry(options.pad_after, axis.pad), options.ceil_mode);
  }
  return axis;
}

}  // namespace

Windows plan_windows(const WindowNames& names, const TensorDesc& x, const MaxPoolOptions& options) {
  const Checker check(names.op);
  check_options(names, options);
  check.addressable(names.x, x);
  const int rank = options.kernel_size.size();
  const int leading = x.rank() - rank;
  check.shape(leading == 1 || leading == 2, names.x, x, "have ", rank + 1, " or ", rank + 2,
              " axes to be pooled over ", rank);

  Windows windows;
  windows.batch = leading == 2 ? x.shape[0] : 1;
  windows.channels = x.shape[leading - 1];
  for (int i = 0; i < rank; ++i) {
    const int64_t extent = x.shape[leading + i];
    check.shape(extent > 0, names.x, x, "have no empty spatial axis");
    const WindowAxis axis = plan_axis(extent, options, i);
    check.value(axis.out > 0, names.kernel_size, options.kernel_size, "fit the padded input: axis ",
                leading + i, " of ", names.x, " has ", extent, " cells, and a window spans ",
                axis.span());
    windows.*kAxes[3 - rank + i] = axis;
  }
  return windows;
}

TensorDesc pooled_desc(const TensorDesc& x, const Windows& windows, int spatial_rank) {
  Dims shape = x.shape;
  for (int i = 1; i <= spatial_rank; ++i) {
    shape[x.rank() - i] = (windows.*kAxes[3 - i]).out;
  }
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
