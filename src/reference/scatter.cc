#include <vector>

#include "core/element.h"
#include "geometry/scatter_problem.h"
#include "reference/gradient_plane.h"
#include "reference/points.h"
#include "reference/reference.h"

namespace poolkit::reference {
namespace {

// Calls visit(offset in the pooled tensor, the cell that it names) for a plane, in scan order.
template <class Visit>
void for_each_element(const IndexedPlanes& planes, const void* indices, int64_t n, int64_t c,
                      const Visit& visit) {
  for_each_point(planes.pooled_extent, [&](Point at) {
    visit(offset_of(planes.pooled, n, c, at),
          load_index(planes.index_dtype, indices, offset_of(planes.indices, n, c, at)));
  });
}

}  // namespace

template <>
void run(const ScatterProblem& problem, const ScatterProblem::Data& data) {
  with_any_type(problem.dtype, [&]<class T>(T) {
    GradientPlane<T> plane(problem.whole_extent);
    for_each_plane(problem.batch, problem.channels, [&](int64_t n, int64_t c) {
      for_each_element(problem, data.indices, n, c, [&](int64_t element, int64_t cell) {
        const Wide<T> value = load<T>(data.pooled, element);
        problem.adds ? plane.add(cell, value) : plane.set(cell, value);
      });
      plane.flush(data.whole, problem.whole, n, c);
    });
  });
}

template <>
void run(const GatherProblem& problem, const GatherProblem::Data& data) {
  std::vector<int64_t> last(problem.whole_extent.count());
  with_floating_type(problem.dtype, [&]<class T>(T) {
    for_each_plane(problem.batch, problem.channels, [&](int64_t n, int64_t c) {
      for_each_element(problem, data.indices, n, c,
                       [&](int64_t element, int64_t cell) { last[cell] = element; });
      for_each_element(problem, data.indices, n, c, [&](int64_t element, int64_t cell) {
        const int64_t from = offset_of(problem.whole, n, c, problem.whole_extent.point_at(cell));
        store<T>(data.pooled, element, last[cell] == element ? load<T>(data.whole, from) : 0);
      });
    });
  });
}

}  // namespace poolkit::reference
