#include "aclnnop/aclnn_avgpool2d_backward.h"
#include "aclnnop/level2/aclnn_avgpool2d.h"
#include "support.h"

// Windows of 1x2 over one padded row of four: (pad, 2), (4, 6) and (8, pad).
static float row[4] = {2, 4, 6, 8};

static aclnnStatus forward(bool count_pad, int64_t divisor, aclTensor* out) {
  return RUN(aclnnAvgPool2d, dense(ACL_FLOAT, LIST(1, 1, 1, 4), row), ARRAY(1, 2), ARRAY(1, 2),
             ARRAY(0, 1), false, count_pad, divisor, 0, out);
}

static aclnnStatus backward(aclTensor* grad_output, aclTensor* self, bool count_pad,
                            int64_t divisor, aclTensor* grad_input) {
  return RUN(aclnnAvgPool2dBackward, grad_output, self, ARRAY(1, 2), ARRAY(1, 2), ARRAY(0, 1),
             false, count_pad, divisor, 1, grad_input);
}

TEST(an_average_has_three_divisors) {
  float y[3];
  aclTensor* const out = dense(ACL_FLOAT, LIST(1, 1, 1, 3), y);
  EXPECT_OK(forward(true, 0, out));
  EXPECT_VALUES(float, y, 1, 5, 4);
  EXPECT_OK(forward(false, 0, out));
  EXPECT_VALUES(float, y, 2, 5, 8);
  EXPECT_OK(forward(false, 4, out));
  EXPECT_VALUES(float, y, 0.5F, 2.5F, 2);
}

TEST(the_gradient_of_an_average_has_the_same_divisors_and_reads_no_input) {
  float grad_y[3] = {4, 8, 16}, grad_x[4];
  aclTensor* const grad_output = dense(ACL_FLOAT, LIST(1, 1, 3), grad_y);
  aclTensor* const self = dense(ACL_FLOAT, LIST(1, 1, 4), NULL);
  aclTensor* const grad_input = dense(ACL_FLOAT, LIST(1, 1, 4), grad_x);
  EXPECT_OK(backward(grad_output, self, true, 0, grad_input));
  EXPECT_VALUES(float, grad_x, 2, 4, 4, 8);
  EXPECT_OK(backward(grad_output, self, false, 0, grad_input));
  EXPECT_VALUES(float, grad_x, 4, 4, 4, 16);
  EXPECT_OK(backward(grad_output, self, false, 4, grad_input));
  EXPECT_VALUES(float, grad_x, 1, 2, 2, 4);
}

TEST(ceil_mode_keeps_a_partial_window_and_an_empty_stride_is_the_kernel) {
  uint16_t x[3] = {0x3c00, 0x4200, 0x4400}, y[2];  // 1, 3 and 4 in float16.
  aclTensor* const self = dense(ACL_FLOAT16, LIST(1, 1, 3), x);
  aclTensor* const out = dense(ACL_FLOAT16, LIST(1, 1, 2), y);
  EXPECT_OK(
      RUN(aclnnAvgPool2d, self, ARRAY(1, 2), array(EMPTY), array(EMPTY), true, true, 0, 1, out));
  EXPECT_VALUES(uint16_t, y, 0x4000, 0x4400);
  EXPECT_OK(RUN(aclnnAvgPool2dBackward, out, self, ARRAY(1, 2), array(EMPTY), array(EMPTY), true,
                true, 0, 1, self));
  EXPECT_VALUES(uint16_t, x, 0x3c00, 0x3c00, 0x4400);
}

TEST(average_refusals_write_nothing) {
  float y[3] = {7, 7, 7};
  aclTensor* const out = dense(ACL_FLOAT, LIST(1, 1, 1, 3), y);
  EXPECT_INVALID(forward(true, 0, dense(ACL_FLOAT, LIST(1, 1, 1, 2), y)), "[1, 1, 1, 3]");
  EXPECT_INVALID(forward(true, 0, dense(ACL_INT32, LIST(1, 1, 1, 3), y)), "has type int32");
  EXPECT_NULLPTR(forward(true, 0, NULL), "aclnnAvgPool2dGetWorkspaceSize: out is null");
  EXPECT_INVALID(
      RUN(aclnnAvgPool2d, out, ARRAY(1, 1, 1), ARRAY(1), ARRAY(0), false, true, 0, 0, out),
      "kernelSize is [1, 1, 1]");
  EXPECT_INVALID(backward(out, dense(ACL_FLOAT, LIST(1, 1, 1, 4), row), true, 0, out),
                 "type and shape of self");
  EXPECT_VALUES(float, y, 7, 7, 7);
}
