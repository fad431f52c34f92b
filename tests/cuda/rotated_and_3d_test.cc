// Rotated and 3D ROIAlign, and their gradients, against the reference.
#include <cmath>
#include <string>

#include "gpu.h"
#include "roi_problem.h"

namespace poolkit::test {
namespace {

class CudaRotatedAnd3d : public testing::Test {
 protected:
  // Turns each box about its centre. Both of these return the forward kernel's name.
  std::string check_rotated(const RoiProblem& problem, int64_t ratio, int levels = 1) {
    // The last bit of CUDA's sine shows in float64.
    const bool may_turn = problem.dtype != DType::kFloat64 || gpu::is_emulated();
    std::vector<double> rows;
    for (auto row = problem.boxes.begin(); row != problem.boxes.end(); row += 5) {
      const double angle =
          random_.chance(0.7) ? random_.real(-400, 400) : random_.pick({0, 45, 90, 180, -90});
      rows.insert(rows.end(),
                  {row[0], (row[1] + row[3]) / 2, (row[2] + row[4]) / 2, std::abs(row[3] - row[1]),
                   std::abs(row[4] - row[2]), may_turn ? angle : 0});
    }
    MultilevelRoiAlignRotatedOptions options{.output_size = problem.output_size,
                                             .sampling_ratio = ratio,
                                             .aligned = random_.chance(0.7),
                                             .radians = random_.chance(0.2),
                                             .clockwise = random_.chance(0.2),
                                             .canonical_size = 4 / problem.scale,
                                             .canonical_level = 2};
    Tensors maps;
    Descs gradients;
    for (int level = 0; level < levels; ++level) {
      Dims shape = problem.shape;
      shape[3] = (shape[3] >> level) + level;
      maps.push_back(random_.tensor(problem.desc(shape), problem.contents));
      gradients.push_back(problem.desc(shape));
      options.spatial_scales.push_back(std::ldexp(problem.scale, -level));
    }
    return check_both(
        problem, rows, problem.pooled_shape(),
        [&](const TestTensor& boxes, const TensorDesc& out) {
          return roi_align_trial<MultilevelRoiAlignRotatedPlan>(options, maps, {boxes}, out);
        },
        [&](const TestTensor& boxes, const TestTensor& gradient) {
          return roi_align_backward_trial<MultilevelRoiAlignRotatedBackwardPlan>(
              options, gradient, {boxes}, gradients, kReordering);
        });
  }

  // Gives each box a depth, like its height.
  std::string check_volume(const RoiProblem& problem, int64_t ratio, int64_t depth, int64_t bins) {
    RoiProblem across = problem;
    across.shape[2] = depth;
    across.scatter_boxes(random_, static_cast<int>(problem.box_count()));
    std::vector<double> rows;
    for (size_t k = 0; k < problem.boxes.size(); k += 5) {
      const double *flat = &problem.boxes[k], *deep = &across.boxes[k];
      rows.insert(rows.end(), {flat[0], flat[1], flat[2], deep[2], flat[3], flat[4], deep[4]});
    }
    const auto [height, width] = problem.output_size;
    const RoiAlign3dOptions options{
        {bins, height, width}, problem.scale, ratio, random_.chance(0.5)};
    const Dims shape{problem.shape[0], problem.shape[1], depth, problem.shape[2], problem.shape[3]};
    const TestTensor x = random_.tensor(problem.desc(shape), problem.contents);
    const TensorDesc grad_input = problem.desc(shape);
    return check_both(
        problem, rows, {problem.box_count(), shape[1], bins, height, width},
        [&](const TestTensor& boxes, const TensorDesc& out) {
          return roi_align3d_trial(options, x, boxes, out);
        },
        [&](const TestTensor& boxes, const TestTensor& gradient) {
          return roi_align3d_backward_trial(options, gradient, boxes, grad_input, kReordering);
        });
  }

  Random random_{19};
  bool spoils_ = false;  // For the GPU alone, box k has NaN in column k.

 private:
  template <class Forward, class Backward>
  std::string check_both(const RoiProblem& problem, std::vector<double> rows, const Dims& pooled,
                         const Forward& forward, const Backward& backward) {
    const Dims shape{problem.box_count(), std::ssize(rows) / problem.box_count()};
    const TestTensor legal(problem.box_dtype, shape, rows);
    std::vector<int64_t> bad_rows;
    for (int64_t k = 0; k < shape[1] && spoils_; ++k) {
      rows[k * shape[1] + k] = NAN;
      bad_rows.push_back(k);
    }
    const TestTensor given(problem.box_dtype, shape, rows);
    const TestTensor gradient = random_.tensor(problem.desc(pooled), problem.contents);
    const TensorDesc out = problem.desc(pooled);
    const Hardware gpu = on_gpu(problem.place);
    check_as(backward(legal, with_rows(gradient, bad_rows, 0)), backward(given, gradient), gpu);
    return check_as(forward(legal, out), forward(given, out), gpu, [&](Tensors& expected) {
      expected[0] = with_rows(expected[0], bad_rows, NAN);
    });
  }
};

TEST_F(CudaRotatedAnd3d, RandomRotatedBoxesAndPyramids) {
  int tuned = 0;
  for (int i = 0; i < 80 && !HasFailure(); ++i) {
    SCOPED_TRACE(i);
    const RoiProblem problem = RoiProblem::random(random_);
    const std::string kernel =
        check_rotated(problem, random_.pick({0, 0, 1, 2, 3}), i % 5 == 0 ? 3 : 1);
    tuned += kernel == "cuda/channel_lanes" ? 1 : 0;
  }
  EXPECT_GT(tuned, 40);
  EXPECT_LT(tuned, 70);
}

TEST_F(CudaRotatedAnd3d, RandomVolumes) {
  int tuned = 0;
  for (int i = 0; i < 60 && !HasFailure(); ++i) {
    SCOPED_TRACE(i);
    const RoiProblem problem = RoiProblem::random(random_);
    const std::string kernel = check_volume(problem, random_.pick({0, 0, 1, 2}),
                                            random_.integer(1, 4), random_.integer(1, 3));
    tuned += kernel == "cuda/channel_lanes" ? 1 : 0;
  }
  EXPECT_GT(tuned, 30);
  EXPECT_LT(tuned, 55);
}

TEST_F(CudaRotatedAnd3d, ManyBoxesOnFewTiles) {
  RoiProblem problem{.shape = {2, 4, 20, 18}, .output_size = {2, 1}};
  problem.scatter_boxes(random_, 1100);
  check_rotated(problem, 1);
  problem.scatter_boxes(random_, 300);
  check_volume(problem, 1, 2, 2);
}

// The second is centred millions of cells away, where positions are coarsely rounded.
TEST_F(CudaRotatedAnd3d, HugeBoxesCostNoMoreThanTheMap) {
  const RoiProblem problem{.shape = {1, 4, 3, 300},
                           .boxes = {0, -8e6, -8e6, 8e6, 8e6, 0, -4e6, -4e6, 1.1e7, 1e7},
                           .output_size = {2, 3}};
  check_rotated(problem, 0);
  check_volume(problem, 0, 2, 1);
}

TEST_F(CudaRotatedAnd3d, ABadBoxGivesNanAndNoGradient) {
  spoils_ = true;
  RoiProblem problem{.shape = {2, 5, 6, 6}, .output_size = {3, 2}};
  problem.scatter_boxes(random_, 12);
  check_rotated(problem, 2);
  check_volume(problem, 2, 3, 2);
}

}  // namespace
}  // namespace poolkit::test
