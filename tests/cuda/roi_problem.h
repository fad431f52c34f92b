// The problems on which the ROI operators are tested.
#pragma once

#include <functional>
#include <vector>

#include "on_gpu.h"
#include "support/calls.h"

namespace poolkit::test {

struct RoiProblem {
  DType dtype = DType::kFloat32;
  Dims shape;                 ///< Of the finest map. Each further level halves its sides and scale.
  std::vector<double> boxes;  ///< Five to a row.
  OutputSize output_size;
  double scale = 1;
  DType box_dtype = DType::kFloat32;
  Contents contents = Contents::kNormal;
  std::function<Layout()> layout = [] { return Layout::kPlanar; };  ///< Asked for each tensor.
  Placer place;

  /// Small maps, and boxes that may be tiny, huge, inverted or off the map.
  static RoiProblem random(Random& random);
  /// Replaces the boxes.
  void scatter_boxes(Random& random, int count);

  int64_t box_count() const { return std::ssize(boxes) / 5; }
  Dims pooled_shape() const {
    return {box_count(), shape[1], output_size.height, output_size.width};
  }
  TestTensor box_tensor() const { return {box_dtype, {box_count(), 5}, boxes}; }

  TensorDesc desc(const Dims& extents) const { return describe(dtype, extents, layout()); }
};

/// The boxes that the CPU would refuse, for a batch of two.
const std::vector<std::vector<double>>& bad_boxes();

/// A copy of a tensor with `value` throughout the given entries of axis 0.
TestTensor with_rows(const TestTensor& tensor, const std::vector<int64_t>& rows, double value);

}  // namespace poolkit::test
