// ROIPooling and its gradient against the reference.
#include <cmath>
#include <string>

#include "cuda/tuning.h"
#include "roi_problem.h"

namespace poolkit::test {
namespace {

class CudaRoiPool : public testing::Test {
 protected:
  // Checks the values alone, then with indices, then the gradient. Returns the second's kernel.
  std::string check(const RoiProblem& problem) {
    const TestTensor x = random_.tensor(problem.desc(problem.shape), problem.contents);
    const TestTensor out(describe(problem.dtype, problem.pooled_shape()));
    const TestTensor indices(describe(index_dtype_, problem.pooled_shape(), problem.layout()));
    roi_pool(x, problem.box_tensor(), options(problem, true, Implementation::kReference), out,
             indices);
    const TestTensor expected = with_rows(out, bad_rows_, NAN);
    const TestTensor expected_indices = with_rows(indices, bad_rows_, -1);

    const DeviceTensor device_x = problem.to_gpu(x), boxes = gpu_boxes(problem);
    const DeviceTensor values = problem.blank(problem.dtype, problem.pooled_shape());
    const DeviceTensor saved = problem.blank(index_dtype_, problem.pooled_shape());
    const RoiPoolPlan plain(device_x.desc(), boxes.desc(), options(problem, false), values.desc());
    auto actual = run_on_gpu(plain, {values}, [&](const RunContext& context) {
      plain.run(device_x.data(), boxes.data(), values.data(), nullptr, context);
    });
    EXPECT_TRUE(same_values(actual[0], expected)) << x.desc();

    const RoiPoolPlan plan(device_x.desc(), boxes.desc(), options(problem, true), values.desc(),
                           saved.desc());
    actual = run_on_gpu(plan, {values, saved}, [&](const RunContext& context) {
      plan.run(device_x.data(), boxes.data(), values.data(), saved.data(), context);
    });
    EXPECT_TRUE(same_values(actual[0], expected)) << x.desc();
    EXPECT_TRUE(same_values(actual[1], expected_indices)) << x.desc();

    check_backward(problem, indices, expected_indices);
    return std::string(plan.kernel_name());
  }

  // The GPU is given `indices`, and the reference `legal_indices`.
  void check_backward(const RoiProblem& problem, const TestTensor& indices,
                      const TestTensor& legal_indices) {
    const auto reference = [&](const TestTensor& grad_output) {
      TestTensor result(describe(problem.dtype, problem.shape));
      roi_pool_backward(grad_output, problem.box_tensor(), legal_indices,
                        options(problem, true, Implementation::kReference), result);
      return result;
    };
    const TestTensor grad_output =
        random_.tensor(problem.desc(problem.pooled_shape()), problem.contents);
    const DeviceTensor gradient = problem.to_gpu(grad_output), saved = problem.to_gpu(indices);
    const DeviceTensor result = problem.blank(problem.dtype, problem.shape),
                       boxes = gpu_boxes(problem);
    const RoiPoolBackwardPlan plan(gradient.desc(), boxes.desc(), saved.desc(), result.desc(),
                                   options(problem, true));
    const auto actual = run_on_gpu(plan, {result}, [&](const RunContext& context) {
      plan.run(gradient.data(), boxes.data(), saved.data(), result.data(), context);
    });
    // A box that is cut into several columns of patches is summed in another order.
    EXPECT_TRUE(
        problem.output_size.width <= cuda::tuning::kPatchColumns
            ? same_values(actual[0], reference(grad_output))
            : within_rounding(actual[0], reference(grad_output), reference(absolute(grad_output))));
  }

  Random random_{13};
  DType index_dtype_ = DType::kInt32;
  double stretch_ = 1;             // Of the horizontal scale.
  std::vector<int64_t> bad_rows_;  // For the GPU alone, these become bad_boxes().

 private:
  RoiPoolOptions options(const RoiProblem& problem, bool return_indices,
                         Implementation implementation = Implementation::kTuned) const {
    return {problem.output_size,
            {problem.scale, problem.scale * stretch_},
            return_indices,
            implementation};
  }

  DeviceTensor gpu_boxes(RoiProblem problem) const {
    for (size_t i = 0; i < bad_rows_.size(); ++i) {
      std::copy_n(bad_boxes()[i].begin(), 5, problem.boxes.begin() + 5 * bad_rows_[i]);
    }
    return DeviceTensor(problem.box_tensor());
  }
};

TEST_F(CudaRoiPool, RandomBoxesTypesAndLayouts) {
  int tuned = 0;
  for (int i = 0; i < 80 && !HasFailure(); ++i) {
    SCOPED_TRACE(i);
    index_dtype_ = random_.pick({DType::kInt32, DType::kInt64});
    stretch_ = random_.pick({1.0, 0.7});
    tuned += check(RoiProblem::random(random_)) == "cuda/channel_lanes" ? 1 : 0;
  }
  EXPECT_GT(tuned, 40);
  EXPECT_LT(tuned, 70);
}

TEST_F(CudaRoiPool, BinEdgesAreRoundedInFloat32) {
  check({.shape = {1, 4, 1, 64}, .boxes = {0, 0, 0, 56, 0}, .output_size = {1, 7}});
}

TEST_F(CudaRoiPool, TheLargestPatchesFitSharedMemory) {
  for (const DType dtype : {DType::kFloat16, DType::kFloat64}) {
    RoiProblem problem{.dtype = dtype, .shape = {1, 65, 9, 9}, .output_size = {16, 16}};
    problem.scatter_boxes(random_, 1);
    check(problem);
  }
}

TEST_F(CudaRoiPool, OffsetsAre32BitOnlyWhereTheyFit) {
  RoiProblem problem{
      .shape = {2, 4, 9, 9}, .boxes = {1, 0, 0, 5, 7, 0, 2, 1, 8, 8}, .output_size = {2, 2}};
  for (int far = 0; far < 6; ++far) {  // Three tensors of the forward pass, three of the backward.
    problem.placement = [far, next = 0]() mutable {
      return Placement{.first_stride = next++ == far ? kFarStride : 0};
    };
    EXPECT_EQ(check(problem), far < 3 ? "cuda/general" : "cuda/channel_lanes");
  }
}

TEST_F(CudaRoiPool, ABadBoxGivesNanAndNoGradient) {
  bad_rows_ = {0, 2, 3, 5, 8, 9, 11};
  for (const int64_t channels : {1, 5}) {
    RoiProblem problem{.shape = {2, channels, 6, 6}, .output_size = {9, 2}};
    problem.scatter_boxes(random_, 12);
    check(problem);
  }
}

TEST_F(CudaRoiPool, AnIndexOutsideItsBinGivesNoGradient) {
  constexpr double kAliasOfThree = 0x1p32 + 3;
  for (const DType dtype : {DType::kFloat32, DType::kFloat64}) {
    const RoiProblem problem{
        .dtype = dtype, .shape = {1, 4, 1, 4}, .boxes = {0, 0, 0, 3, 0}, .output_size = {1, 2}};
    const Dims pooled = problem.pooled_shape();
    check_backward(problem, {DType::kInt64, pooled, {0, 4, -2, 3, 1e18, kAliasOfThree, 3, 2}},
                   {DType::kInt64, pooled, {0, -1, -1, 3, -1, -1, -1, 2}});
  }
}

}  // namespace
}  // namespace poolkit::test
