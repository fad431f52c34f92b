// The real kernels where no GPU is visible, which CMakeLists.txt arranges on any machine.
#include "support/harness.h"

namespace poolkit::test {
namespace {

const MaxPoolOptions kOptions{.kernel_size = {2, 2}};

TEST(NoGpu, HostTensorsStillWork) {
  EXPECT_TRUE(has_cuda());
  EXPECT_EQ(*max_pool(ramp({1, 2, 2}), kOptions).data<float>(), 4);
}

TEST(NoGpu, APlanIsMadeAndItsFailedLaunchIsReported) {
  const MaxPoolPlan plan(TensorDesc::planar(DType::kFloat32, {1, 4, 4}, Device::kCuda), kOptions);
  EXPECT_EQ(plan.kernel_name(), "cuda/row_lanes");
  const TestTensor x = ramp({1, 4, 4});
  const TestTensor out(describe(DType::kFloat32, {1, 2, 2}));
  EXPECT_TRUE(refuses([&] { plan.run(x.data(), out.data(), nullptr, {}); },
                      {"CUDA launch failed", "cudaError"}, ErrorCode::kDevice));
  EXPECT_TRUE(out.is_untouched());
}

}  // namespace
}  // namespace poolkit::test
