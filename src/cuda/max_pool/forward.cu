// Chooses between the two forward kernels.
#include "cuda/max_pool/channel_lanes.h"
#include "cuda/max_pool/passes.h"
#include "cuda/max_pool/row_lanes.h"

namespace poolkit::cuda {
namespace {

bool fits_32_bits(const MaxPoolProblem& problem) {
  const Windows& windows = problem.windows;
  return Layout::of(in_extents(windows), problem.x).fits_32_bits() &&
         Layout::of(out_extents(windows), problem.out).fits_32_bits() &&
         Layout::of(out_extents(windows), problem.indices).fits_32_bits() &&
         cuda::fits_32_bits(windows, problem.index_kind);
}

// Calls visit(Shape{}) and returns true if RowLanes suits the problem.
template <class Visit>
bool with_row_shape(const MaxPoolProblem& problem, const Visit& visit) {
  const auto lanes = static_cast<int>(kPackBytes / size_of(problem.dtype));
  const Layout x = Layout::of(in_extents(problem.windows), problem.x);
  return widens_to_float32(problem.dtype) && x.has_packs(lanes, &Extents::w) &&
         fits_32_bits(problem) && with_axis_shape(problem.windows.w, visit);
}

template <class Visit>
auto with_channel_variant(const MaxPoolProblem& problem, const Visit& visit) {
  return with_any_variant(problem.dtype, problem.windows.channels, fits_32_bits(problem), visit);
}

}  // namespace

const char* pass_name(const MaxPoolProblem& problem) {
  if (with_row_shape(problem, [](auto /*shape*/) {})) return "cuda/row_lanes";
  return with_channel_variant(problem, []<class V>(V) { return V::kName; });
}

void launch_pass(const MaxPoolProblem& problem, const MaxPoolProblem::Data& data, void* stream) {
  const bool indexed = problem.index_kind != IndexKind::kNone;
  const auto launch_rows = [&]<class Shape>(Shape) {
    with_float32_storage(problem.dtype, [&]<class T>(T) {
      with_marking<Tuned<T>>(indexed, [&]<class Marked>(Marked) {
        launch(RowLanes<T, Shape, Marked::value>(problem, data), stream);
      });
    });
  };
  if (with_row_shape(problem, launch_rows)) return;
  with_channel_variant(problem, [&]<class V>(V) {
    with_marking<V>(indexed, [&]<class Marked>(Marked) {
      launch(ChannelLanes<V, Marked::value>(problem, data), stream);
    });
  });
}

}  // namespace poolkit::cuda
