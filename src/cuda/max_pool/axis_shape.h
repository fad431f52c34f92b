// The usual windows along one axis, for kernels that fix them at compile time.
#pragma once

#include "geometry/window.h"

namespace poolkit::cuda {

template <int kKernelSize, int kStrideSize, int kPadSize>
struct AxisShape {
  static constexpr int kKernel = kKernelSize, kStride = kStrideSize, kPad = kPadSize;

  static bool matches(const WindowAxis& axis) {
    return axis.kernel == kKernel && axis.stride == kStride && axis.pad == kPad &&
           axis.dilation == 1;
  }
};

/// Calls visit(AxisShape{}) and returns true, if the axis has one of them.
template <class Visit>
bool with_axis_shape(const WindowAxis& axis, const Visit& visit) {
  const auto accepts = [&]<class Shape>(Shape shape) {
    if (Shape::matches(axis)) visit(shape);
    return Shape::matches(axis);
  };
  return accepts(AxisShape<2, 2, 0>{}) || accepts(AxisShape<3, 2, 0>{}) ||
         accepts(AxisShape<3, 2, 1>{}) || accepts(AxisShape<3, 1, 1>{});
}

}  // namespace poolkit::cuda
