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
    Descs results{problem.desc(problem.pooled_shape())};
    const auto forward = [&](const TestTensor& boxes) {
      return roi_pool_trial(options(problem), x, boxes, results);
    };
    const auto spoil = [&](Tensors& expected) {
      expected[0] = with_rows(expected[0], bad_rows_, NAN);
      if (expected.size() > 1) expected[1] = with_rows(expected[1], bad_rows_, -1);
    };
    const TestTensor legal = problem.box_tensor(), given = gpu_boxes(problem);
    check_as(forward(legal), forward(given), on_gpu(problem.place), spoil);
    results.push_back(describe(index_dtype_, problem.pooled_shape(), problem.layout()));
    const TestTensor indices = reference_results(forward(legal))[1];
    check_backward(problem, indices, with_rows(indices, bad_rows_, -1));
    return check_as(forward(legal), forward(given), on_gpu(problem.place), spoil);
  }

  // The GPU is given `indices`, and the reference `legal_indices`.
  void check_backward(const RoiProblem& problem, const TestTensor& indices,
                      const TestTensor& legal_indices) {
    const TestTensor gradient =
        random_.tensor(problem.desc(problem.pooled_shape()), problem.contents);
    const TensorDesc result = problem.desc(problem.shape);
    Trial given =
        roi_pool_backward_trial(options(problem), gradient, gpu_boxes(problem), indices, result);
    // A box that is cut into several columns of patches is summed in another order, as is a tile
    // that is split.
    if (problem.output_size.width > cuda::tuning::kPatchColumns ||
        problem.box_count() >= cuda::tuning::kLeastPatchesToSplit) {
      given.reordering = kReordering;
    }
    check_as(roi_pool_backward_trial(options(problem), gradient, problem.box_tensor(),
                                     legal_indices, result),
             given, on_gpu(problem.place));
  }

  Random random_{13};
  DType index_dtype_ = DType::kInt32;
  double stretch_ = 1;             // Of the horizontal scale.
  std::vector<int64_t> bad_rows_;  // For the GPU alone, these become bad_boxes().

 private:
  RoiPoolOptions options(const RoiProblem& problem) const {
    return {problem.output_size, {problem.scale, problem.scale * stretch_}};
  }

  TestTensor gpu_boxes(RoiProblem problem) const {
    for (size_t i = 0; i < bad_rows_.size(); ++i) {
      std::copy_n(bad_boxes()[i].begin(), 5, problem.boxes.begin() + 5 * bad_rows_[i]);
    }
    return problem.box_tensor();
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

// Added one at a time, each 1 would be lost beside 2^24. Only those of the first part are.
TEST_F(CudaRoiPool, ATileUnderManyBoxesIsSummedInParts) {
  constexpr int kBoxes = 8 * cuda::tuning::kLeastPatchesPerPart;
  std::vector<double> gradients(kBoxes, 1);
  gradients[0] = 0x1p24;
  const Dims pooled{kBoxes, 1, 1, 1};
  on_gpu()(roi_pool_backward_trial({{1, 1}, {1, 1}}, {DType::kFloat32, pooled, gradients},
                                   filled({kBoxes, 5}, 0), filled(pooled, 0, DType::kInt32),
                                   describe(DType::kFloat32, {1, 1, 1, 2})),
           [](std::string_view /*kernel*/, const Tensors& results) {
             EXPECT_EQ(results[0].values(), (std::vector{0x1p24 + kBoxes * 0.875, 0.0}));
           });
}

TEST_F(CudaRoiPool, GradientsOfManyBoxesOnTilesOfEveryShape) {
  for (const Dims& shape :
       {Dims{1, 131, 9, 9}, Dims{1, 36, 9, 17}, Dims{1, 3, 40, 20}, Dims{1, 1, 33, 40}}) {
    RoiProblem problem{.shape = shape, .output_size = {2, 5}};
    problem.scatter_boxes(random_, shape[1] > 4 ? 100 : 1100);
    const Descs results{problem.desc(problem.pooled_shape()),
                        describe(DType::kInt32, problem.pooled_shape())};
    const TestTensor indices = reference_results(roi_pool_trial({problem.output_size, {1, 1}},
                                                                random_.tensor(problem.desc(shape)),
                                                                problem.box_tensor(), results))[1];
    check_backward(problem, indices, indices);
  }
}

TEST_F(CudaRoiPool, OffsetsAre32BitOnlyWhereTheyFit) {
  RoiProblem problem{
      .shape = {2, 4, 9, 9}, .boxes = {1, 0, 0, 5, 7, 0, 2, 1, 8, 8}, .output_size = {2, 2}};
  for (const std::string_view far : {"x", "out", "indices", "grad_output", "grad_input"}) {
    problem.place = spreading(far, kFarStride);
    EXPECT_EQ(check(problem), far.starts_with("grad") ? "cuda/channel_lanes" : "cuda/general");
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
