// What an engine relies on: statuses, plans as members, typed data, and headers without warnings.
#include <algorithm>

#include "api/breach.h"

#pragma GCC diagnostic error "-Wmissing-field-initializers"

namespace poolkit::test {
namespace {

using enum DType;

// Each names one field. It compiles only if all the others have a default.
template <class... Options>
[[maybe_unused]] void name_in_part() {
  ((void)Options{.implementation = Implementation::kTuned}, ...);
  (void)RunContext{.stream = nullptr};
  (void)Executor{.slots = 1};
  (void)Plan::Operand{.is_result = true};
  (void)ConstTensorView{.data = nullptr};
  (void)TensorView{.data = nullptr};
  (void)TensorDesc{.dtype = kInt8};
  (void)cann::RoiPoolingAttributes{.pooled_h = 1};
  (void)cann::RoiAlignAttributes{.aligned = true};
  (void)cann::MaxPoolAttributes{.ceil_mode = 1};
  (void)cann::MaxPool3dGradAttributes{.padding = "VALID"};
}

// `options` fit the arguments around them, and default ones fit nothing.
template <class OperatorPlan, class Options>
void expect_init_to_construct(const Options& options, const auto&... tensors) {
  name_in_part<Options>();
  const OperatorPlan expected(tensors..., options);
  OperatorPlan plan;
  EXPECT_TRUE(plan.empty());
  ASSERT_TRUE(plan.init(tensors..., options).ok());

  const Status refusal = plan.init(tensors..., Options{});
  EXPECT_EQ(refusal.code(), ErrorCode::kInvalidValue);
  EXPECT_TRUE(refuses([&] { OperatorPlan(tensors..., Options{}); }, {refusal.message()}));
  EXPECT_TRUE(std::ranges::equal(plan.operands(), expected.operands(), {}, &Plan::Operand::desc,
                                 &Plan::Operand::desc));
}

TEST(Embedding, InitMakesThePlanOrReturnsTheRefusalAndKeepsTheOldOne) {
  const TensorDesc x = describe(kFloat32, {1, 1, 4, 4});
  const TensorDesc y = describe(kFloat32, {1, 1, 2, 2});
  const TensorDesc indices = describe(kInt64, y.shape);
  const TensorDesc boxes = describe(kFloat32, {1, 5});
  const TensorDesc volume = describe(kFloat32, {1, 1, 2, 2, 2});
  const TensorDesc cell = describe(kFloat32, {1, 1, 1, 1, 1});
  const std::span levels(&x, 1);

  const RoiAlignOptions align{.output_size = {2, 2}};
  expect_init_to_construct<RoiAlignPlan>(align, x, boxes);
  expect_init_to_construct<RoiAlignBackwardPlan>(align, y, boxes, x);
  const MultilevelRoiAlignOptions pyramid{.output_size = {2, 2}, .spatial_scales = {1}};
  expect_init_to_construct<MultilevelRoiAlignPlan>(pyramid, levels, boxes, std::nullopt);
  expect_init_to_construct<MultilevelRoiAlignBackwardPlan>(pyramid, y, boxes, std::nullopt, levels);
  const TensorDesc turned = describe(kFloat32, {1, 6});
  const RoiAlignRotatedOptions rotated{.output_size = {2, 2}};
  expect_init_to_construct<RoiAlignRotatedPlan>(rotated, x, turned);
  expect_init_to_construct<RoiAlignRotatedBackwardPlan>(rotated, y, turned, x);
  const MultilevelRoiAlignRotatedOptions both{.output_size = {2, 2}, .spatial_scales = {1}};
  expect_init_to_construct<MultilevelRoiAlignRotatedPlan>(both, levels, turned, std::nullopt);
  expect_init_to_construct<MultilevelRoiAlignRotatedBackwardPlan>(both, y, turned, std::nullopt,
                                                                  levels);
  const TensorDesc cuboids = describe(kFloat32, {1, 7});
  const RoiAlign3dOptions solid{.output_size = {1, 1, 1}};
  expect_init_to_construct<RoiAlign3dPlan>(solid, volume, cuboids);
  expect_init_to_construct<RoiAlign3dBackwardPlan>(solid, cell, cuboids, volume);
  const RoiPoolOptions bins{.output_size = {2, 2}};
  expect_init_to_construct<RoiPoolPlan>(bins, x, boxes);
  expect_init_to_construct<RoiPoolBackwardPlan>(bins, y, boxes, indices, x);
  const MaxPoolOptions maxima{.kernel_size = {2, 2}, .indices = IndexKind::kPlane};
  expect_init_to_construct<MaxPoolPlan>(maxima, x);
  expect_init_to_construct<MaxPoolBackwardPlan>(maxima, y, indices, x);
  expect_init_to_construct<MaxPool3dGradPlan>(MaxPoolOptions{.kernel_size = {2, 2, 2}}, volume,
                                              cell);
  const AvgPoolOptions averages{.kernel_size = {2, 2}};
  expect_init_to_construct<AvgPoolPlan>(averages, x);
  expect_init_to_construct<AvgPoolBackwardPlan>(averages, y, x);
  const AdaptivePoolOptions adaptive{.output_size = {2, 2}};
  expect_init_to_construct<AdaptiveAvgPoolPlan>(adaptive, x);
  expect_init_to_construct<AdaptiveAvgPoolBackwardPlan>(adaptive, y, x);
  expect_init_to_construct<AdaptiveMaxPoolPlan>(adaptive, x);
  expect_init_to_construct<AdaptiveMaxPoolBackwardPlan>(adaptive, y, indices, x);
  const MaxUnpoolOptions unpooling{.kernel_size = {2, 2}};
  expect_init_to_construct<MaxUnpoolPlan>(unpooling, y, indices);
  expect_init_to_construct<MaxUnpoolBackwardPlan>(unpooling, x, indices);
}

TEST(Embedding, AnEmptyPlanRefusesEveryUse) {
  const MaxPoolPlan plan;
  const std::function<void()> uses[] = {
      [&] { plan.output(); },           [&] { plan.indices(); },
      [&] { plan.operands(); },         [&] { plan.kernel_name(); },
      [&] { plan.workspace_size({}); }, [&] { plan.run(nullptr, nullptr, nullptr, {}); }};
  for (const auto& use : uses) EXPECT_TRUE(refuses(use, {"Plan: it is empty"}));
  EXPECT_EQ(plan.try_execute({nullptr}, {}).code(), ErrorCode::kInvalidValue);
  EXPECT_EQ(Workspace().init(plan).code(), ErrorCode::kInvalidValue);
}

TEST(Embedding, DataRefusesTheWrongType) {
  Tensor floats(describe(kFloat32, {1}));
  const Tensor halves(describe(kBFloat16, {1}));
  const Tensor indices(describe(kInt64, {1}));
  EXPECT_TRUE(refuses([&] { floats.data<double>(); }, {"a float of 64 bits", "float32"}, kType));
  EXPECT_TRUE(refuses([&] { floats.data<const int32_t>(); }, {"an integer of 32 bits"}, kType));
  EXPECT_TRUE(refuses([&] { halves.data<float>(); }, {"bfloat16"}, kType));
  EXPECT_TRUE(refuses([&] { indices.data<int32_t>(); }, {"int64"}, kType));
  EXPECT_TRUE(refuses([&] { indices.data<double>(); }, {"int64"}, kType));

  EXPECT_EQ(floats.data<float>(), floats.data());
  EXPECT_EQ(floats.data<std::byte>(), floats.data());
  EXPECT_EQ(floats.data<uint8_t>(), floats.data());
  EXPECT_EQ(halves.data<uint16_t>(), halves.data());
  EXPECT_EQ(indices.data<long long>(), indices.data());
}

TEST(Embedding, TheHeadersAndTheLibraryHaveOneVersion) {
  EXPECT_EQ(version(), std::to_string(POOLKIT_VERSION / 10000) + '.' +
                           std::to_string(POOLKIT_VERSION / 100 % 100) + '.' +
                           std::to_string(POOLKIT_VERSION % 100));
}

}  // namespace
}  // namespace poolkit::test
