#include "aclnnop/aclnn_max_pool2d_with_indices.h"
#include "aclnnop/aclnn_max_pool2d_with_indices_backward.h"
#include "aclnnop/level2/aclnn_max_pool3d_with_argmax.h"
#include "aclnnop/level2/aclnn_max_pool3d_with_argmax_backward.h"
#include "support.h"

typedef struct {
  List kernel, stride, padding, dilation;
  bool ceil_mode;
} Attributes;

static aclnnStatus forward(aclTensor* self, Attributes a, aclTensor* out, aclTensor* indices) {
  return RUN(aclnnMaxPool3dWithArgmax, self, array(a.kernel), array(a.stride), array(a.padding),
             array(a.dilation), a.ceil_mode, out, indices);
}

static aclnnStatus backward(aclTensor* grad_output, aclTensor* self, aclTensor* indices,
                            Attributes a, aclTensor* grad_input) {
  return RUN(aclnnMaxPool3dWithArgmaxBackward, grad_output, self, indices, array(a.kernel),
             array(a.stride), array(a.padding), array(a.dilation), a.ceil_mode, grad_input);
}

TEST(indices_count_within_a_channel_and_overlapping_gradients_add) {
  // Two channels of 2x1x3: a peak that both windows share, and all ties.
  float x[12] = {1, 2, 3, 4, 9, 5, 0, 0, 0, 0, 0, 0}, y[4], grad_y[4] = {1, 2, 4, 8}, grad_x[12];
  int32_t argmax[4];
  fill_ramp(grad_x, 12);
  const List in = LIST(1, 2, 2, 1, 3), out = LIST(1, 2, 1, 1, 2);
  const Attributes a = {LIST(2, 1, 2), LIST(1), LIST(0), LIST(1, 1, 1), false};
  aclTensor* const indices = dense(ACL_INT32, out, argmax);
  EXPECT_OK(forward(dense(ACL_FLOAT, in, x), a, dense(ACL_FLOAT, out, y), indices));
  EXPECT_VALUES(float, y, 9, 9, 0, 0);
  EXPECT_VALUES(int32_t, argmax, 4, 4, 0, 1);
  EXPECT_OK(backward(dense(ACL_FLOAT, out, grad_y), dense(ACL_FLOAT, in, NULL), indices, a,
                     dense(ACL_FLOAT, in, grad_x)));
  EXPECT_VALUES(float, grad_x, 0, 0, 0, 0, 3, 0, 4, 8, 0, 0, 0, 0);
}

TEST(one_kernel_entry_serves_three_axes_and_is_the_default_stride) {
  float x[12], y[2];
  int32_t argmax[2];
  fill_ramp(x, 12);
  const List out = LIST(1, 1, 1, 2);
  EXPECT_OK(forward(dense(ACL_FLOAT, LIST(1, 2, 2, 3), x),
                    (Attributes){.kernel = LIST(2), .ceil_mode = true}, dense(ACL_FLOAT, out, y),
                    dense(ACL_INT32, out, argmax)));
  EXPECT_VALUES(float, y, 11, 12);
  EXPECT_VALUES(int32_t, argmax, 10, 11);
}

TEST(padding_and_dilation_reach_their_own_axes) {
  uint16_t x[3] = {0x4040, 0x4080, 0x3f80}, y[3];  // 3, 4 and 1 in bfloat16.
  int32_t argmax[3];
  const List dims = LIST(1, 1, 1, 3);
  EXPECT_OK(forward(dense(ACL_BF16, dims, x),
                    (Attributes){LIST(1, 1, 2), LIST(1), LIST(0, 0, 1), LIST(1, 1, 2), false},
                    dense(ACL_BF16, dims, y), dense(ACL_INT32, dims, argmax)));
  EXPECT_VALUES(uint16_t, y, 0x4080, 0x4040, 0x4080);
  EXPECT_VALUES(int32_t, argmax, 1, 0, 1);
}

TEST(max_pool3d_refusals_write_nothing) {
  float x[8] = {0}, y[1] = {7};
  int32_t argmax[1] = {8};
  const List one = LIST(1, 1, 1, 1);
  const Attributes a = {.kernel = LIST(2)};
  aclTensor* const self = dense(ACL_FLOAT, LIST(1, 2, 2, 2), x);
  aclTensor* const out = dense(ACL_FLOAT, one, y);
  aclTensor* const indices = dense(ACL_INT32, one, argmax);
  EXPECT_INVALID(forward(self, (Attributes){.kernel = LIST(2, 2)}, out, indices), "1 or 3 entries");
  EXPECT_INVALID(forward(self, (Attributes){.kernel = LIST(2), .stride = LIST(1, 1)}, out, indices),
                 "stride is [1, 1]");
  EXPECT_INVALID(forward(self, a, out, dense(ACL_FLOAT, one, argmax)), "indices has type float32");
  EXPECT_NULLPTR(forward(self, a, out, NULL), "indices is null");
  EXPECT_NULLPTR(backward(out, NULL, indices, a, self), "self is null");
  EXPECT_INVALID(backward(out, dense(ACL_FLOAT, LIST(1, 2, 2, 3), NULL), indices, a, self),
                 "type and shape of self");
  EXPECT_INVALID(backward(out, self, indices, a, self), "is 8, but must be from -1 to 7");
  EXPECT_VALUES(float, x, 0, 0, 0, 0, 0, 0, 0, 0);
  EXPECT_VALUES(float, y, 7);
}

TEST(two_axes_have_indices_and_a_gradient_too) {
  // Rank 4 is a batch here, where the 3-D operator would see one channel.
  float x[12] = {1, 9, 3, 4, 2, 5, 6, 0, 0, 0, 0, 7}, y[4], grad_y[4] = {1, 2, 4, 8}, grad_x[12];
  int64_t argmax[4];
  const List in = LIST(2, 1, 2, 3), out = LIST(2, 1, 1, 2);
  aclTensor* const self = dense(ACL_FLOAT, in, x);
  aclTensor* const indices = dense(ACL_INT64, out, argmax);
  EXPECT_OK(RUN(aclnnMaxPool2dWithIndices, self, ARRAY(2), array(EMPTY), ARRAY(0), ARRAY(1), true,
                dense(ACL_FLOAT, out, y), indices));
  EXPECT_VALUES(float, y, 9, 5, 6, 7);
  EXPECT_VALUES(int64_t, argmax, 1, 5, 0, 5);
  EXPECT_OK(RUN(aclnnMaxPool2dWithIndicesBackward, dense(ACL_FLOAT, out, grad_y), self, indices,
                ARRAY(2), array(EMPTY), ARRAY(0), ARRAY(1), true, dense(ACL_FLOAT, in, grad_x)));
  EXPECT_VALUES(float, grad_x, 0, 1, 0, 0, 0, 2, 4, 0, 0, 0, 0, 8);
  EXPECT_INVALID(RUN(aclnnMaxPool2dWithIndices, self, ARRAY(2, 2, 2), ARRAY(1), ARRAY(0), ARRAY(1),
                     true, dense(ACL_FLOAT, out, y), indices),
                 "kernelSize is [2, 2, 2], but must have 1 or 2 entries");
}
