#include "core/element.h"
#include "core/standard_arithmetic.h"
#include "ops/checker.h"
#include "ops/operands.h"
#include "poolkit/boxes.h"

namespace poolkit {
namespace {

template <class Real>
void join_rows(const ops::Checker& check, const ConstTensorView& corners,
               const ConstTensorView& batch_indices, Real* row) {
  const Dims& strides = corners.desc.strides;
  for (int64_t k = 0; k < corners.desc.shape[0]; ++k, row += 5) {
    const int64_t image =
        load_index(batch_indices.desc.dtype, batch_indices.data, k * batch_indices.desc.strides[0]);
    // A larger index would round to another image's.
    if (image > kMaxCoordinate) {
      check.refuse("batch_indices[", k, "] is ", image, ", but must be at most ", kMaxCoordinate);
    }
    row[0] = static_cast<Real>(image);
    for (int i = 0; i < 4; ++i) {
      row[i + 1] =
          load_real<Real>(corners.desc.dtype, corners.data, k * strides[0] + i * strides[1]);
    }
  }
}

}  // namespace

TensorDesc joined_boxes_desc(const TensorDesc& corners, const TensorDesc& batch_indices) {
  const ops::Checker check("join_boxes");
  check.addressable("corners", corners);
  check.floating("corners", corners);
  check.shape(corners.rank() == 2 && corners.shape[1] == 4, "corners", corners,
              "be [K, 4], with rows of x1, y1, x2, y2");
  const int64_t count = corners.shape[0];
  check.addressable("batch_indices", batch_indices);
  check.dtype_among("batch_indices", batch_indices, {DType::kInt64, DType::kInt32});
  check.has_shape("batch_indices", batch_indices, {count});
  const DType dtype = corners.dtype == DType::kFloat64 ? DType::kFloat64 : DType::kFloat32;
  return TensorDesc::planar(dtype, {count, 5}, corners.device);
}

Tensor join_boxes(const ConstTensorView& corners, const ConstTensorView& batch_indices) {
  const TensorDesc desc = joined_boxes_desc(corners.desc, batch_indices.desc);
  const ops::Checker check("join_boxes");
  ops::Operands operands(check);
  operands.add_input("corners", corners.desc);
  operands.add_input("batch_indices", batch_indices.desc);
  operands.check_addresses(std::array{corners.data, batch_indices.data}, {});

  const StandardArithmetic arithmetic;
  Tensor boxes(desc);
  if (desc.dtype == DType::kFloat64) {
    join_rows(check, corners, batch_indices, boxes.data<double>());
  } else {
    join_rows(check, corners, batch_indices, boxes.data<float>());
  }
  return boxes;
}

}  // namespace poolkit
