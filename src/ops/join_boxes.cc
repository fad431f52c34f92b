#include "core/element.h"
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

Tensor join_boxes(const ConstTensorView& corners, const ConstTensorView& batch_indices) {
  const ops::Checker check("join_boxes");
  check.addressable("corners", corners.desc);
  check.floating("corners", corners.desc);
  check.shape(corners.desc.rank() == 2 && corners.desc.shape[1] == 4, "corners", corners.desc,
              "be [K, 4], with rows of x1, y1, x2, y2");
  const int64_t count = corners.desc.shape[0];
  check.addressable("batch_indices", batch_indices.desc);
  check.dtype_among("batch_indices", batch_indices.desc, {DType::kInt64, DType::kInt32});
  check.has_shape("batch_indices", batch_indices.desc, {count});
  ops::Operands operands(check);
  operands.add_input("corners", corners.desc);
  operands.add_input("batch_indices", batch_indices.desc);
  operands.check_addresses(std::array{corners.data, batch_indices.data}, {});

  const bool is_double = corners.desc.dtype == DType::kFloat64;
  Tensor boxes(TensorDesc::planar(is_double ? DType::kFloat64 : DType::kFloat32, {count, 5},
                                  operands.device()));
  if (is_double) {
    join_rows(check, corners, batch_indices, boxes.data<double>());
  } else {
    join_rows(check, corners, batch_indices, boxes.data<float>());
  }
  return boxes;
}

}  // namespace poolkit
