// The rules and limits of native max pooling, and through it those that all plans share.
#include <vector>

#include "api/breach.h"

namespace poolkit::test {
namespace {

using enum DType;

struct Forward {
  TestTensor input = ramp({2, 3, 4, 6});
  TestTensor result{describe(kFloat32, {2, 3, 2, 3})};
  TestTensor places{describe(kInt64, {2, 3, 2, 3})};
  ConstTensorView x = input;
  TensorView out = result;
  std::optional<TensorView> indices = places;
  MaxPoolOptions options{.kernel_size = {2, 2}, .indices = IndexKind::kPlane};

  void run() const { max_pool(x, options, out, indices); }
};

TEST(MaxPoolRules, Options) {
  expect_refusals<Forward>({
      {BREACH(call.options.kernel_size = {}),
       "max_pool: kernel_size is [], but must have one entry for each of 1 to 3 spatial axes"},
      {BREACH(call.options.kernel_size = {1, 1, 1, 1}), "kernel_size is [1, 1, 1, 1], but"},
      {BREACH(call.options.kernel_size[1] = 0),
       "kernel_size is [2, 0], but must have entries from 1 to 16777216"},
      {BREACH(call.options.kernel_size[0] = kMaxWindowExtent + 1), "is [16777217, 2], but"},
      {BREACH(call.options.kernel_size = {1 << 16, 1 << 15}),
       "kernel_size is [65536, 32768], but must have at most 2147483647 cells"},
      {BREACH(call.options.kernel_size[0] = 5),
       "must fit the padded input: axis 2 of x has 4 cells, and a window spans 5"},
      {BREACH(call.options.dilation = {1, 6}), "axis 3 of x has 6 cells, and a window spans 7"},
      {BREACH(call.options.stride = {0}), "stride is [0], but must have entries from 1 to"},
      {BREACH(call.options.stride = {INT64_MAX}), "stride is [9223372036854775807], but"},
      {BREACH(call.options.stride = {2, 2, 2}),
       "stride is [2, 2, 2], but must have one entry, or one for each of 2 spatial axes"},
      {BREACH(call.options.dilation = {-1}), "dilation is [-1], but must have entries from 1"},
      {BREACH(call.options.dilation = {kMaxWindowExtent + 1}), "dilation is [16777217], but"},
      {BREACH(call.options.pad_before = {-1}), "padding is [-1], but must have entries from 0"},
      {BREACH(call.options.pad_after = {INT64_MAX}), "padding is [9223372036854775807], but"},
      {[](auto& call) {
         call.options.padding = Padding::kSame;
         call.options.pad_before = {1};
       },
       "padding is [1], but must be left out when the padding is valid or same"},
  });
}

TEST(MaxPoolRules, Tensors) {
  expect_refusals<Forward>({
      {BREACH(reshape(call.x, {4, 6})), "x has shape [4, 6], but must have 3 or 4 axes"},
      {BREACH(reshape(call.x, {1, 2, 3, 4, 6})), "[1, 2, 3, 4, 6], but must have 3 or 4"},
      {BREACH(reshape(call.x, {2, 3, 0, 6})), "but must have no empty spatial axis"},
      {BREACH(reshape(call.x, {-2, 3, 4, 6})), "6], but must have no negative extent"},
      {BREACH(reshape(call.x, {INT64_MAX, 3, 4, 6})), "must have fewer than 2^57 elements"},
      {BREACH(call.x.desc.strides = {1}), "x has strides [1], but must have one for each"},
      {BREACH(call.x.desc.strides[0] = INT64_MIN), "must span fewer than 2^60 bytes"},
      {BREACH(call.x.desc.dtype = kUInt16), "x has type uint16, but must be float32,", kType},
      {BREACH(call.x.data = nullptr), "x is null, but must point to cpu float32[2, 3, 4, 6]"},
      {BREACH(call.out.desc.device = Device::kCuda), "out is on cuda, but must be on cpu as x is",
       kType},
      {BREACH(reshape(call.out, {6, 2, 3})),
       "out has shape [6, 2, 3], but must have shape [2, 3, 2, 3]"},
      {BREACH(call.out.desc.strides[1] = 0), "0, 3, 1], but its elements must not overlap"},
      {BREACH(call.out.desc.strides[2] = 2), "6, 2, 1], but its elements must not overlap"},
      {BREACH(call.x.data = call.out.data), "out overlaps x, but must be separate memory"},
  });
}

TEST(MaxPoolRules, Indices) {
  expect_refusals<Forward>({
      {BREACH(call.options.indices = IndexKind::kNone), "options.indices is kNone, but must"},
      {BREACH(call.indices.reset()), "indices is null"},
      {BREACH(reshape(*call.indices, {36})), "indices has shape [36], but must have shape"},
      {BREACH(call.options.indices = IndexKind::kWindow),
       "indices has type int64, but must be uint8", kType},
      {[](auto& call) {
         call.options.indices = IndexKind::kTensor;
         call.indices->desc.dtype = kInt32;
       },
       "indices has type int32, but must be int64", kType},
      {BREACH(call.indices->data = call.out.data), "indices overlaps out"},
  });
}

TEST(MaxPoolRules, WindowIndicesTakeTheSmallestTypeWithRoomForNone) {
  for (const auto& [cells, dtype] :
       {std::pair{255, kUInt8}, {256, kUInt16}, {65535, kUInt16}, {65536, kInt32}}) {
    const MaxPoolPlan plan(describe(kFloat32, {1, cells}),
                           {.kernel_size = {cells}, .indices = IndexKind::kWindow});
    EXPECT_EQ(plan.indices()->dtype, dtype);
  }
}

struct Backward {
  TestTensor gradient = ramp({1, 2, 2});
  TestTensor places{kInt32, {1, 2, 2}, {0, 3, -1, 2}};
  TestTensor result{describe(kFloat32, {1, 2, 4})};
  ConstTensorView grad_output = gradient;
  TensorView grad_input = result;
  MaxPoolOptions options{.kernel_size = {2}, .indices = IndexKind::kPlane};

  void run() const { max_pool_backward(grad_output, places, options, grad_input); }
};

TEST(MaxPoolRules, Backward) {
  expect_refusals<Backward>({
      {BREACH(call.options.indices = IndexKind::kTensor), "must be kPlane or kWindow"},
      {BREACH(call.grad_input.desc.dtype = kInt8), "grad_input has type int8, but", kType},
      {BREACH(reshape(call.grad_output, {1, 2, 1})),
       "grad_output has shape [1, 2, 1], but must have shape [1, 2, 2]"},
      {BREACH(call.places.assign({0, 1, 2, 4})),
       "max_pool_backward: indices[0, 1, 1] is 4, but must be from -1 to 3"},
      {BREACH(call.places.assign({0, -2, 2, 3})), "indices[0, 0, 1] is -2, but"},
      {BREACH(call.places.assign({INT32_MAX, 1, 2, 3})), "[0, 0, 0] is 2147483647, but"},
      {[](auto& call) {
         call.options.indices = IndexKind::kWindow;
         call.places = TestTensor(kUInt8, {1, 2, 2}, {255, 1, 2, 0});
       },
       "indices[0, 1, 0] is 2, but must be from -1 to 1"},
      // This view ends where a dense one would, but its bad element lies before its address.
      {[](auto& call) {
         call.places = TestTensor(TensorDesc{kInt32, {1, 2, 2}, {1, 3, -1}});
         static_cast<int32_t*>(call.places.data())[1] = 0;
         call.places.assign({0, 1 << 20, 0, 0});
       },
       "indices[0, 0, 1] is 1048576, but"},
  });
}

struct Grad {
  TestTensor input = ramp({1, 2, 2, 2, 4});
  TestTensor gradient = ramp({1, 2, 1, 1, 2});
  TestTensor result{input.desc()};
  ConstTensorView x = input;
  ConstTensorView grad_output = gradient;
  TensorView grad_input = result;
  MaxPoolOptions options{.kernel_size = {2, 2, 2}};

  void run() const { max_pool3d_grad(x, grad_output, options, grad_input); }
};

TEST(MaxPoolRules, Grad3d) {
  expect_refusals<Grad>({
      {BREACH(call.options.kernel_size = {2, 2}),
       "max_pool3d_grad: kernel_size is [2, 2], but must have 3 entries"},
      {BREACH(call.x.desc.dtype = kUInt8), "x has type uint8, but must be float32", kType},
      {BREACH(call.options.stride = {1}), "[1, 2, 1, 1, 2], but must have shape [1, 2, 1, 1, 3]"},
      {BREACH(reshape(call.grad_input, {2, 2, 2, 4})), "grad_input has shape [2, 2, 2, 4]"},
      {BREACH(call.x.data = call.grad_input.data), "grad_input overlaps x"},
  });
}

TEST(TensorRules, AreCheckedBeforeAllocating) {
  EXPECT_TRUE(refuses([] { Dims{1, 2, 3, 4, 5, 6}; }, {"has 6 axes, but may have at most 5"}));
  EXPECT_TRUE(refuses([] { Tensor(describe(kInt8, {2, -1})); }, {"[2, -1]", "negative"}));
  EXPECT_TRUE(refuses([] { Tensor(describe(kInt8, {INT64_MAX, 2})); }, {"2^60 elements"}));
  EXPECT_TRUE(refuses([] { Tensor({.shape = {2, 3}}); }, {"strides is [], but must have one"}));
  EXPECT_TRUE(refuses([] { Tensor(TensorDesc::planar(kInt8, {1}, Device::kCuda)); },
                      {"device is cuda, but must be cpu"}, kType));
}

TEST(TensorRules, AFailedAllocationIsAnError) {
  const TestTensor one = filled({1}, 1);
  const ConstTensorView x{one.data(), {kFloat32, {1 << 24, 1 << 24, 2}, {0, 0, 0}}};
  const MemoryCap cap;
  EXPECT_TRUE(refuses([&] { max_pool(x, {.kernel_size = {2}}); },
                      {"could not allocate 1125899906842624 bytes"}, ErrorCode::kOutOfMemory));
  EXPECT_TRUE(refuses([] { Buffer{SIZE_MAX}; }, {"could not allocate"}, ErrorCode::kOutOfMemory));
}

TEST(TensorRules, TheReferenceIsForTheCpu) {
  const auto plan = [] {
    MaxPoolPlan(TensorDesc::planar(kFloat32, {1, 4}, Device::kCuda),
                {.kernel_size = {2}, .implementation = Implementation::kReference});
  };
  EXPECT_TRUE(has_cuda()
                  ? refuses(plan, {"x is on cuda, but must be on cpu"}, kType)
                  : refuses(plan, {"x is on cuda", "-DPOOLKIT_CUDA=ON"}, ErrorCode::kDevice));
}

}  // namespace
}  // namespace poolkit::test
