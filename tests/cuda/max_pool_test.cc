// Max pooling and its gradients against the reference. All three have its exact values.
#include <map>
#include <string>

#include "device_tensor.h"

namespace poolkit::test {
namespace {

struct Problem {
  DType dtype = DType::kFloat32;
  Dims shape;
  MaxPoolOptions options;
  Contents contents = Contents::kSpecials;
  // Each of these is asked once for each tensor.
  std::function<Layout()> layout = [] { return Layout::kPlanar; };
  std::function<Placement()> placement = [] { return Placement{}; };

  TensorDesc desc(DType type, const Dims& extents) const {
    return describe(type, extents, layout());
  }
  DeviceTensor to_gpu(const TestTensor& host) const { return DeviceTensor(host, placement()); }
  DeviceTensor blank(const TensorDesc& like) const {
    return to_gpu(TestTensor(desc(like.dtype, like.shape)));
  }
};

MaxPoolOptions on_reference(MaxPoolOptions options) {
  options.implementation = Implementation::kReference;
  return options;
}

class CudaMaxPool : public testing::Test {
 protected:
  // Checks each operator that the problem allows, and returns the forward kernel's name.
  std::string check(const Problem& problem) {
    const MaxPoolOptions& options = problem.options;
    const bool is_integer = size_of(problem.dtype) == 1;
    const TestTensor x(problem.desc(problem.dtype, problem.shape));
    x.assign(random_
                 .tensor(describe(is_integer ? DType::kInt8 : DType::kFloat32, problem.shape),
                         is_integer ? Contents::kTies : problem.contents)
                 .values());
    const MaxPoolPlan reference(x.desc(), on_reference(options));
    const TestTensor out(reference.output());
    std::optional<TestTensor> indices;
    if (reference.indices()) {
      TensorDesc desc = *reference.indices();
      if (options.indices == IndexKind::kPlane && random_.chance(0.5)) desc.dtype = DType::kInt32;
      indices.emplace(problem.desc(desc.dtype, desc.shape));
    }
    max_pool(x, on_reference(options), out, indices);
    SCOPED_TRACE(testing::Message() << x.desc() << ", kernel " << options.kernel_size << ", stride "
                                    << options.stride << ", pad " << options.pad_before);

    const DeviceTensor device_x = problem.to_gpu(x);
    std::string name = check_forward(problem, device_x, out, indices);
    if (is_integer) return name;
    const TestTensor grad_output = random_.tensor(problem.desc(problem.dtype, out.desc().shape));
    const bool has_state =
        options.indices == IndexKind::kPlane || options.indices == IndexKind::kWindow;
    if (has_state && indices) check_backward(problem, grad_output, *indices, *indices);
    if (options.kernel_size.size() == 3) check_grad(problem, x, device_x, grad_output);
    return name;
  }

  // The GPU is given `indices`, and the reference `legal_indices`.
  void check_backward(const Problem& problem, const TestTensor& grad_output,
                      const TestTensor& indices, const TestTensor& legal_indices) {
    const TestTensor expected(describe(problem.dtype, problem.shape));
    max_pool_backward(grad_output, legal_indices, on_reference(problem.options), expected);
    const DeviceTensor gradient = problem.to_gpu(grad_output), saved = problem.to_gpu(indices);
    const DeviceTensor result = problem.blank(expected.desc());
    const MaxPoolBackwardPlan plan(gradient.desc(), saved.desc(), result.desc(), problem.options);
    const auto actual = run_on_gpu(plan, {result}, [&](const RunContext& context) {
      plan.run(gradient.data(), saved.data(), result.data(), context);
    });
    EXPECT_TRUE(same_values(actual[0], expected)) << "backward, " << plan.kernel_name();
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
            .placement = [this] { return random_placement(random_); }};
  }

  Random random_{7};

 private:
  static std::string check_forward(const Problem& problem, const DeviceTensor& x,
                                   const TestTensor& out,
                                   const std::optional<TestTensor>& indices) {
    std::vector<DeviceTensor> results{problem.blank(out.desc())};
    if (indices) results.push_back(problem.blank(indices->desc()));
    const MaxPoolPlan plan(x.desc(), problem.options, results[0].desc(),
                           indices ? std::optional(results[1].desc()) : std::nullopt);
    const auto actual = run_on_gpu(plan, results, [&](const RunContext& context) {
      plan.run(x.data(), results[0].data(), indices ? results[1].data() : nullptr, context);
    });
    EXPECT_TRUE(same_values(actual[0], out)) << plan.kernel_name();
    if (indices) {
      EXPECT_TRUE(same_values(actual[1], *indices)) << "indices, " << plan.kernel_name();
    }
    return std::string(plan.kernel_name());
  }

  static void check_grad(const Problem& problem, const TestTensor& x, const DeviceTensor& device_x,
                         const TestTensor& grad_output) {
    const TestTensor expected(describe(problem.dtype, problem.shape));
    max_pool3d_grad(x, grad_output, on_reference(problem.options), expected);
    const DeviceTensor gradient = problem.to_gpu(grad_output),
                       result = problem.blank(expected.desc());
    const MaxPool3dGradPlan plan(device_x.desc(), gradient.desc(), problem.options, result.desc());
    const auto actual = run_on_gpu(plan, {result}, [&](const RunContext& context) {
      plan.run(device_x.data(), gradient.data(), result.data(), context);
    });
    EXPECT_TRUE(same_values(actual[0], expected)) << "max_pool3d_grad, " << plan.kernel_name();
  }
};

TEST_F(CudaMaxPool, RandomWindowsTypesAndLayouts) {
  std::map<std::string, int> served;
  for (int i = 0; i < 250 && !HasFailure(); ++i) {
    Problem problem = random_problem(static_cast<int>(random_.integer(1, 3)),
                                     random_.size_near_vector(16), random_.integer(1, 9), {});
    if (i % 5 == 0) problem.dtype = random_.pick({DType::kFloat64, DType::kUInt8, DType::kInt8});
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

TEST_F(CudaMaxPool, AThreadOfALargeGradientTakesSeveralPacks) {
  check({.shape = {1, 19, 240, 240},
         .options = {.kernel_size = {2, 2}, .stride = {9}, .indices = IndexKind::kWindow},
         .contents = Contents::kTies});
}

TEST_F(CudaMaxPool, OffsetsAre32BitOnlyWhereTheyFit) {
  Problem problem{.dtype = DType::kFloat16,
                  .shape = {2, 8, 2, 3, 5},
                  .options = {.kernel_size = {2, 2, 2}, .indices = IndexKind::kWindow}};
  // Each tensor in turn. The order is x, out, indices, three of backward, and two of the gradient.
  for (int far = 0; far < 8; ++far) {
    for (const int64_t stride : {kNearStride, kFarStride}) {
      problem.placement = [far, stride, next = 0]() mutable {
        return Placement{.first_stride = next++ == far ? stride : 0};
      };
      EXPECT_EQ(check(problem),
                far < 3 && stride == kFarStride ? "cuda/general" : "cuda/channel_lanes");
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
    const Problem problem{.dtype = dtype,
                          .shape = {1, 4, 6},
                          .options = {.kernel_size = {2}, .indices = IndexKind::kPlane}};
    const Dims pooled{1, 4, 3};
    check_backward(
        problem, ramp(pooled, dtype),
        {DType::kInt64, pooled, {0, 6, 5, -2, 3, kAliasOfFour, 1e18, -1e18, 4, 5, 2, -1}},
        {DType::kInt64, pooled, {0, -1, 5, -1, 3, -1, -1, -1, 4, -1, 2, -1}});
  }
}

}  // namespace
}  // namespace poolkit::test
