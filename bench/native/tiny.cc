// The fixed cost of a call: one-call forms, which validate and plan each time, on a few elements.
// Each function repeats its call, since Python's own overhead would hide a single one.
#include <algorithm>

#include "poolkit/poolkit.h"

namespace {

poolkit::Tensor tensor_of(const poolkit::Dims& shape, std::initializer_list<float> first = {}) {
  poolkit::Tensor tensor(poolkit::TensorDesc::planar(poolkit::DType::kFloat32, shape));
  std::fill_n(tensor.data<float>(), tensor.desc().element_count(), 1.0F);
  std::ranges::copy(first, tensor.data<float>());
  return tensor;
}

poolkit::Tensor one_box() { return tensor_of({1, 5}, {0, 0.5F, 0.5F, 3.5F, 3.5F}); }

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

void tiny_roi_align(int calls) {
  auto x = tensor_of({1, 2, 4, 4}), boxes = one_box(), out = tensor_of({1, 2, 2, 2});
  while (calls-- > 0) roi_align(x, boxes, {.output_size = {2, 2}, .sampling_ratio = 1}, out);
}

void tiny_roi_pool(int calls) {
  auto x = tensor_of({1, 2, 4, 4}), boxes = one_box(), out = tensor_of({1, 2, 2, 2});
  while (calls-- > 0) roi_pool(x, boxes, {.output_size = {2, 2}}, out);
}

void tiny_max_pool2d(int calls) {
  auto x = tensor_of({1, 2, 4, 4}), out = tensor_of({1, 2, 2, 2});
  while (calls-- > 0) max_pool(x, {.kernel_size = {2, 2}}, out);
}

void tiny_max_pool3d_grad(int calls) {
  auto x = tensor_of({1, 2, 2, 4, 4}), grad = tensor_of({1, 2, 1, 2, 2});
  poolkit::Tensor out(x.desc());
  while (calls-- > 0) max_pool3d_grad(x, grad, {.kernel_size = {2, 2, 2}}, out);
}
}
#pragma GCC visibility pop
