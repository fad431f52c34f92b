// poolkit from C++: a one-call form, a reused plan, a gradient and a refusal.
#include <poolkit/poolkit.h>

#include <iostream>
#include <numeric>
#include <vector>

namespace {

using poolkit::DType;
using poolkit::TensorDesc;

void print(const char* label, const float* values, int64_t count) {
  std::cout << label << ':';
  for (int64_t i = 0; i < count; ++i) std::cout << ' ' << values[i];
  std::cout << '\n';
}

}  // namespace

int main() {
  std::vector<float> image(4 * 4);
  std::iota(image.begin(), image.end(), 1.0F);
  const std::vector<float> rows{0, 0, 0, 2, 2};  // Batch index, x1, y1, x2, y2.

  const poolkit::ConstTensorView x{image.data(), TensorDesc::planar(DType::kFloat32, {1, 1, 4, 4})};
  const poolkit::ConstTensorView boxes{rows.data(), TensorDesc::planar(DType::kFloat32, {1, 5})};
  const poolkit::Tensor crop = poolkit::roi_align(x, boxes, {.output_size = {2, 2}});
  print("roi_align", crop.data<float>(), crop.desc().element_count());

  const poolkit::MaxPoolOptions options{.kernel_size = {2, 2},
                                        .indices = poolkit::IndexKind::kWindow};
  const poolkit::MaxPoolPlan plan(x.desc, options);
  const poolkit::Workspace workspace(plan);
  poolkit::Tensor maxima(plan.output());
  poolkit::Tensor indices(*plan.indices());
  plan.run(image.data(), maxima.data(), indices.data(), workspace);
  print("max_pool", maxima.data<float>(), maxima.desc().element_count());

  // The gradient of half the sum of the squared maxima.
  poolkit::Tensor gradient(x.desc);
  poolkit::max_pool_backward(maxima, indices, options, gradient);
  print("gradient", gradient.data<float>(), gradient.desc().element_count());

  try {
    poolkit::roi_pool(x, boxes, {.output_size = {0, 7}});
  } catch (const poolkit::Error& error) {
    std::cout << error.what() << '\n';
  }
}
