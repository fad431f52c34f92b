// Max pooling and its gradients against the reference. All three have its exact values.
#include <array>
#include <map>
#include <string>

#include "core/element.h"
#include "on_gpu.h"
#include "support/calls.h"

namespace poolkit::test {
namespace {

struct Problem {
  DType dtype = DType::kFloat32;
  Dims shape;
  MaxPoolOptions options;
  Contents contents = Contents::kSpecials;
  std::function<Layout()> layout = [] { return Layout::kPlanar; };  // Asked for each tensor.
  Placer place;

  TensorDesc desc(DType type, const Dims& extents) const {
    return describe(type, extents, layout());
  }
};

class CudaMaxPool : public testing::Test {
 protected:
  // Checks each operator that the problem allows, and returns the forward kernel's name.
  std::string check(const Problem& problem) {
    const MaxPoolOptions& options = problem.options;
    const Hardware gpu = on_gpu(problem.place);
    const bool is_integer = !is_floating(problem.dtype);
    const TestTensor x(problem.desc(problem.dtype, problem.shape));
    x.assign(random_
                 .tensor(describe(is_integer ? DType::kInt8 : DType::kFloat32, problem.shape),
                         is_integer ? Contents::kTies : problem.contents)
                 .values());
    SCOPED_TRACE(testing::Message() << "kernel " << options.kernel_size << ", stride "
                                    << options.stride << ", pad " << options.pad_before);

    const MaxPoolPlan usual(x.desc(), on(Implementation::kReference, options));
    const Dims pooled = usual.output().shape;
    Descs results{problem.desc(problem.dtype, pooled)};
    if (const auto indices = usual.indices()) {
      const bool is_narrow = options.indices == IndexKind::kPlane && random_.chance(0.5);
      results.push_back(problem.desc(is_narrow ? DType::kInt32 : indices->dtype, pooled));
    }
    const Trial forward = max_pool_trial(options, x, results);
    std::string name = test::check(forward, gpu);
    if (is_integer) return name;

    const TestTensor grad_output = random_.tensor(problem.desc(problem.dtype, pooled));
    const TensorDesc grad_input = problem.desc(problem.dtype, problem.shape);
    if (options.indices == IndexKind::kPlane || options.indices == IndexKind::kWindow) {
      const TestTensor indices = reference_results(forward)[1];
      ++gradients_[test::check(max_pool_backward_trial(options, grad_output, indices, grad_input),
                               gpu)];
    }
    if (options.kernel_size.size() == 3) {
      test::check(max_pool3d_grad_trial(options, x, grad_output, grad_input), gpu);
    }
    return name;
  }

  // A problem whose last axis is `last`, and whose others are small and random.
  Problem random_problem(int rank, int64_t channels, int64_t width, const Dims& last) {
    std::vector<int64_t> shape{channels}, kernel, stride, before, after, dilation;
    if (random_.chance(0.8)) shape.insert(shape.begin(), random_.integer(1, 2));
    for (int axis = 0; axis < rank; ++axis) {
      const bool is_last = axis == rank - 1;
      const auto choose = [&](int entry, int64_t least, int64_t most) {
        return is_last && !last.empty() ? last[entry] : random_.integer(least, most);
      };
      kernel.push_back(choose(0, 1, 3));
      stride.push_back(choose(1, 1, 3));
      before.push_back(choose(2, 0, random_.chance(0.2) ? 4 : 1));
      dilation.push_back(choose(3, 1, random_.chance(0.3) ? 3 : 1));
      shape.push_back(is_last ? width : random_.integer(1, 9 - 2 * rank));
      const int64_t missing =
          (kernel.back() - 1) * dilation.back() + 1 - shape.back() - before.back();
      after.push_back(std::max<int64_t>(missing, random_.pick({0, 0, 1, 5})));
    }
    return {.dtype = random_.tuned_dtype(),
            .shape = Dims(shape),
            .options = {.kernel_size = Dims(kernel),
                        .stride = Dims(stride),
                        .pad_before = Dims(before),
                        .pad_after = Dims(after),
                        .dilation = Dims(dilation),
                        .ceil_mode = random_.chance(0.3),
                        .indices =
                            random_.pick({IndexKind::kNone, IndexKind::kNone, IndexKind::kPlane,
                                          IndexKind::kPlane, IndexKind::kWindow, IndexKind::kWindow,
                                          IndexKind::kTensor, IndexKind::kTensorColumnMajor})},
            .contents = random_.pick({Contents::kNormal, Contents::kTies, Contents::kSpecials}),
            .layout = [this] { return random_.layout(); },
            .place = at_random(random_)};
  }

  Random random_{7};
  std::map<std::string, int> gradients_;  // From indices, by kernel.
};

TEST_F(CudaMaxPool, RandomWindowsTypesAndLayouts) {
  std::map<std::string, int> served;
  for (int i = 0; i < 250 && !HasFailure(); ++i) {
    Problem problem = random_problem(static_cast<int>(random_.integer(1, 3)),
                                     random_.size_near_vector(16), random_.integer(1, 9), {});
    if (i % 5 == 0)
      problem.dtype = random_.pick(
          {DType::kFloat64, DType::kUInt8, DType::kInt8, DType::kInt32, DType::kInt64});
    ++served[check(problem)];
  }
  EXPECT_GT(served["cuda/channel_lanes"], 100);
  EXPECT_GT(served["cuda/general"], 50);
}

TEST_F(CudaMaxPool, NarrowWindowsOnPlanarRows) {
  std::map<std::string, int> served;
  for (int i = 0; i < 240 && !HasFailure(); ++i) {
    const Dims window =
        random_.pick<Dims>({{2, 2, 0, 1}, {3, 2, 0, 1}, {3, 2, 1, 1}, {3, 1, 1, 1}});
    Problem problem = random_problem(static_cast<int>(random_.integer(1, 3)), random_.integer(1, 2),
                                     8 * random_.integer(1, 3), window);
    if (i % 8 == 0) {  // One row has packs whatever its length.
      problem = random_problem(1, 1, random_.integer(1, 40), window);
      problem.shape = {1, problem.shape[problem.shape.size() - 1]};
    }
    problem.layout = [this, is_x = true]() mutable {
      return std::exchange(is_x, false) || random_.chance(0.7) ? Layout::kPlanar : random_.layout();
    };
    ++served[check(problem)];
  }
  EXPECT_GT(served["cuda/row_lanes"], 220);
  EXPECT_EQ(served["cuda/row_lanes"] + served["cuda/two_passes"], 240);
}

TEST_F(CudaMaxPool, LargeWindowsTakeTwoPasses) {
  for (int i = 0; i < 20; ++i) {
    const Problem problem{
        .dtype = random_.pick({DType::kFloat32, DType::kFloat16, DType::kFloat64, DType::kInt8}),
        .shape = {2, random_.integer(1, 9), 11, 8},
        .options = {.kernel_size = {7, 7}, .stride = {1}, .pad_before = {i % 2 == 0 ? 3 : 9, 3}},
        .contents = i % 4 == 0 ? Contents::kSpecials : Contents::kNormal,
        .layout = [this] { return random_.layout(); }};
    EXPECT_EQ(check(problem), "cuda/two_passes");
  }
}

TEST_F(CudaMaxPool, WindowsOfMoreTapsThanAnIndexByteHolds) {
  for (const Dims& kernel : {Dims{5, 3, 17}, Dims{4, 4, 16}, Dims{41, 41, 41}}) {
    check({.shape = {1, 4, 3, 3, 4},
           .options = {.kernel_size = kernel,
                       .stride = {2},
                       .padding = Padding::kSameLower,
                       .indices = IndexKind::kWindow}});
  }
}

TEST_F(CudaMaxPool, GradientsOfSquareWindows) {
  for (int i = 0; i < 200 && !HasFailure(); ++i) {
    const auto [kernel, stride, pad] =
        random_.pick<std::array<int64_t, 3>>({{2, 2, 0}, {3, 2, 0}, {3, 2, 1}, {3, 1, 1}});
    const Layout layout = i % 2 == 0 ? Layout::kPlanar : Layout::kChannelsLast;
    const int64_t depth = random_.integer(1, 3);
    check({.dtype = random_.tuned_dtype(),
           .shape = {random_.integer(1, 2), random_.pick({1, 4, 4, 8}), random_.integer(depth, 4),
                     random_.integer(3, 6), random_.pick<int64_t>({8, random_.integer(3, 19)})},
           .options = {.kernel_size = {depth, kernel, kernel},
                       .stride = {random_.integer(1, 3), stride, stride},
                       .pad_before = {random_.integer(0, 2), pad, pad},
                       .pad_after = {1, random_.pick<int64_t>({pad, 4}),
                                     random_.pick<int64_t>({pad, 4})},
                       .ceil_mode = random_.chance(0.3),
                       .indices = random_.pick({IndexKind::kPlane, IndexKind::kWindow})},
           .contents = random_.pick({Contents::kNormal, Contents::kSpecials}),
           .layout = [&] { return random_.chance(0.9) ? layout : random_.layout(); },
           .place = at_random(random_)});
  }
  EXPECT_GT(gradients_["cuda/squares"], 140);
}

TEST_F(CudaMaxPool, TeamsShareLargeWindows) {
  for (int i = 0; i < 20; ++i) {
    const Problem problem{
        .dtype = random_.pick({DType::kFloat32, DType::kFloat16, DType::kFloat64, DType::kInt8}),
        .shape = {2, random_.integer(1, 9), 13, 20},
        .options = {.kernel_size = {6, 9},
                    .pad_before = {i % 2 == 0 ? 1 : 7, 3},
                    .dilation = {1, random_.integer(1, 2)},
                    .indices = i % 3 == 0 ? IndexKind::kNone : IndexKind::kPlane},
        .layout = [this] { return random_.layout(); }};
    EXPECT_EQ(check(problem), "cuda/teams");
  }
}

TEST_F(CudaMaxPool, OffsetsAre32BitOnlyWhereTheyFit) {
  Problem problem{.dtype = DType::kFloat16,
                  .shape = {2, 8, 2, 3, 5},
                  .options = {.kernel_size = {2, 2, 2}, .indices = IndexKind::kWindow}};
  for (const std::string_view far : {"x", "out", "indices", "grad_output", "grad_input"}) {
    for (const int64_t stride : {kNearStride, kFarStride}) {
      problem.place = spreading(far, stride);
      const bool is_wide = stride == kFarStride && !far.starts_with("grad");
      EXPECT_EQ(check(problem), is_wide ? "cuda/general" : "cuda/channel_lanes");
    }
  }
}

TEST_F(CudaMaxPool, CellsAndIndicesInThePaddingMayNeed64Bits) {
  constexpr int64_t kHuge = kMaxWindowExtent;
  EXPECT_EQ(check({.shape = {1, 4, 200},
                   .options = {.kernel_size = {200},
                               .stride = {kHuge},
                               .pad_before = {kHuge},
                               .pad_after = {kHuge},
                               .dilation = {kHuge / 128},
                               .indices = IndexKind::kPlane}}),
            "cuda/channel_lanes");
  EXPECT_EQ(check({.shape = {1, 4, 2, 201},
                   .options = {.kernel_size = {1, 2},
                               .stride = {kHuge, 50},
                               .pad_before = {kHuge, 0},
                               .indices = IndexKind::kPlane}}),
            "cuda/general");
}

TEST_F(CudaMaxPool, AnIndexOutsideItsWindowGivesNoGradient) {
  constexpr double kAliasOfFour = 0x1p32 + 4;
  for (const DType dtype : {DType::kFloat32, DType::kFloat64}) {
    const auto backward = [&](const std::vector<double>& indices) {
      return max_pool_backward_trial({.kernel_size = {2}, .indices = IndexKind::kPlane},
                                     ramp({1, 4, 3}, dtype), {DType::kInt64, {1, 4, 3}, indices},
                                     describe(dtype, {1, 4, 6}));
    };
    check_as(backward({0, -1, 5, -1, 3, -1, -1, -1, 4, -1, 2, -1}),
             backward({0, 6, 5, -2, 3, kAliasOfFour, 1e18, -1e18, 4, 5, 2, -1}), on_gpu());
    const auto of_squares = [&](const std::vector<double>& indices) {
      return max_pool_backward_trial({.kernel_size = {2, 2}, .indices = IndexKind::kPlane},
                                     ramp({2, 1, 3}, dtype), {DType::kInt64, {2, 1, 3}, indices},
                                     describe(dtype, {2, 2, 7}));
    };
    check_as(of_squares({7, -1, -1, -1, 3, -1}), of_squares({7, 4, 6, -2, 3, kAliasOfFour}),
             on_gpu());
  }
}

}  // namespace
}  // namespace poolkit::test
