// The fixed cost of a call: one-call forms, which validate and plan each time, on a few elements.
#include <benchmark/benchmark.h>

#include "data.h"
#include "poolkit/poolkit.h"

namespace poolkit::bench {
namespace {

Tensor features(const Dims& shape) {
  return normal_tensor(TensorDesc::planar(DType::kFloat32, shape));
}

Tensor one_box() { return random_boxes({.x = {1, 2, 4, 4}, .boxes = 1, .box_size = {3, 3}}); }

void tiny_roi_align(benchmark::State& state) {
  const Tensor x = features({1, 2, 4, 4});
  const Tensor boxes = one_box();
  Tensor out = features({1, 2, 2, 2});
  for (auto _ : state) roi_align(x, boxes, {.output_size = {2, 2}, .sampling_ratio = 1}, out);
}
BENCHMARK(tiny_roi_align)->Name("tiny/roi_align");

void tiny_roi_pool(benchmark::State& state) {
  const Tensor x = features({1, 2, 4, 4});
  const Tensor boxes = one_box();
  Tensor out = features({1, 2, 2, 2});
  for (auto _ : state) roi_pool(x, boxes, {.output_size = {2, 2}}, out);
}
BENCHMARK(tiny_roi_pool)->Name("tiny/roi_pool");

void tiny_max_pool(benchmark::State& state) {
  const Tensor x = features({1, 2, 4, 4});
  Tensor out = features({1, 2, 2, 2});
  for (auto _ : state) max_pool(x, {.kernel_size = {2, 2}}, out);
}
BENCHMARK(tiny_max_pool)->Name("tiny/max_pool2d");

void tiny_max_pool3d_grad(benchmark::State& state) {
  const Tensor x = features({1, 2, 2, 4, 4});
  const Tensor grad = features({1, 2, 1, 2, 2});
  Tensor out(x.desc());
  for (auto _ : state) max_pool3d_grad(x, grad, {.kernel_size = {2, 2, 2}}, out);
}
BENCHMARK(tiny_max_pool3d_grad)->Name("tiny/max_pool3d_grad");

}  // namespace
}  // namespace poolkit::bench
