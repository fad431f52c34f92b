// Adaptive and global pooling, and unpooling.
#include "aclnnop/aclnn_all.h"
#include "support.h"

static aclTensor* floats(List dims, float* data) { return dense(ACL_FLOAT, dims, data); }

TEST(global_pooling_takes_one_to_three_spatial_axes) {
  float x[8];
  fill_ramp(x, 8);
  const List ins[] = {LIST(1, 2, 4), LIST(2, 1, 2, 2), LIST(1, 2, 2, 1, 2)};
  const List outs[] = {LIST(1, 2, 1), LIST(2, 1, 1, 1), LIST(1, 2, 1, 1, 1)};
  for (int i = 0; i < 3; ++i) {
    float y[2] = {0};
    EXPECT_OK(RUN(aclnnGlobalAveragePool, floats(ins[i], x), floats(outs[i], y)));
    EXPECT_VALUES(float, y, 2.5F, 6.5F);
  }
}

TEST(adaptive_averages_share_the_cell_between_two_bins) {
  float x[6], y[2], grad_y[2] = {4, 8};
  fill_ramp(x, 6);
  const List in = LIST(1, 1, 2, 3), out = LIST(1, 1, 1, 2);
  EXPECT_OK(RUN(aclnnAdaptiveAvgPool2d, floats(in, x), ARRAY(1, 2), floats(out, y)));
  EXPECT_VALUES(float, y, 3, 4);
  EXPECT_OK(
      RUN(aclnnAdaptiveAvgPool2dBackward, floats(out, grad_y), floats(in, NULL), floats(in, x)));
  EXPECT_VALUES(float, x, 1, 3, 2, 1, 3, 2);
}

TEST(adaptive_averages_of_three_axes_pool_the_depth) {
  float x[6], y[2], grad_y[2] = {4, 8};
  fill_ramp(x, 6);
  const List in = LIST(1, 3, 1, 2), out = LIST(1, 2, 1, 1);
  EXPECT_OK(RUN(aclnnAdaptiveAvgPool3d, floats(in, x), ARRAY(2, 1, 1), floats(out, y)));
  EXPECT_VALUES(float, y, 2.5F, 4.5F);
  EXPECT_OK(
      RUN(aclnnAdaptiveAvgPool3dBackward, floats(out, grad_y), floats(in, NULL), floats(in, x)));
  EXPECT_VALUES(float, x, 1, 1, 3, 3, 2, 2);
}

TEST(adaptive_maxima_add_their_gradients_and_unpool) {
  // In the first channel both bins choose the cell that they share.
  float x[6] = {1, 9, 2, 5, 3, 4}, y[4], grad_y[4] = {1, 2, 4, 8};
  int64_t argmax[4];
  const List in = LIST(1, 2, 1, 3), out = LIST(1, 2, 1, 2);
  aclTensor* const indices = dense(ACL_INT64, out, argmax);
  EXPECT_OK(RUN(aclnnAdaptiveMaxPool2d, floats(in, x), ARRAY(1, 2), floats(out, y), indices));
  EXPECT_VALUES(float, y, 9, 9, 5, 4);
  EXPECT_VALUES(int64_t, argmax, 1, 1, 0, 2);
  EXPECT_OK(RUN(aclnnAdaptiveMaxPool2dBackward, floats(out, grad_y), floats(in, NULL), indices,
                floats(in, x)));
  EXPECT_VALUES(float, x, 0, 3, 0, 4, 0, 8);
  EXPECT_OK(RUN(aclnnMaxUnpool2d, floats(out, y), indices, ARRAY(1, 3), floats(in, x)));
  EXPECT_VALUES(float, x, 0, 9, 0, 5, 0, 4);
}

TEST(adaptive_and_unpooling_refusals_write_nothing) {
  float x[4] = {7, 7, 7, 7}, y[1] = {7};
  int64_t outside[1] = {4};
  aclTensor* const whole = floats(LIST(1, 2, 2), x);
  aclTensor* const pooled = floats(LIST(1, 1, 1), y);
  aclTensor* const indices = dense(ACL_INT64, LIST(1, 1, 1), outside);
  EXPECT_INVALID(RUN(aclnnGlobalAveragePool, floats(LIST(2, 2), x), pooled), "rank 3, 4 or 5");
  EXPECT_INVALID(RUN(aclnnGlobalAveragePool, whole, pooled), "[1, 2, 1]");
  EXPECT_INVALID(RUN(aclnnAdaptiveAvgPool2d, whole, array(EMPTY), pooled), "outputSize is []");
  EXPECT_INVALID(RUN(aclnnAdaptiveAvgPool3d, whole, ARRAY(1), pooled), "4 or 5 axes");
  EXPECT_INVALID(RUN(aclnnAdaptiveAvgPool2dBackward, floats(LIST(1), y), whole, whole),
                 "gradOutput has shape [1], but must have rank 3 or 4");
  EXPECT_INVALID(RUN(aclnnAdaptiveAvgPool2dBackward, pooled, pooled, whole), "shape of self");
  EXPECT_NULLPTR(RUN(aclnnAdaptiveMaxPool2d, whole, ARRAY(1), pooled, NULL), "indices is null");
  EXPECT_INVALID(RUN(aclnnAdaptiveMaxPool2dBackward, pooled, whole, indices, whole), "is 4, but");
  EXPECT_INVALID(RUN(aclnnMaxUnpool2d, pooled, indices, ARRAY(2), whole), "is 4, but");
  EXPECT_INVALID(RUN(aclnnMaxUnpool2d, pooled, indices, ARRAY(2, 3), whole), "[1, 2, 3]");
  EXPECT_VALUES(float, x, 7, 7, 7, 7);
  EXPECT_VALUES(float, y, 7);
}
