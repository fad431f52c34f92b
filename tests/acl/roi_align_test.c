#include <math.h>

#include "aclnnop/aclnn_roi_align.h"
#include "support.h"

// Two 4x4 images that hold 1 to 32, and a box on each, pooled to 1x2.
typedef struct {
  float x[32];
  float corners[2][4];
  int32_t images[2];
  float y[4];
  aclTensor *features, *boxes, *batch_indices, *out;
  const char* mode;
  int64_t sampling_ratio;
  float scale;
} Problem;

static void set_up(Problem* p) {
  *p = (Problem){.corners = {{0, 0, 4, 4}, {2, 2, 6, 4}},
                 .images = {1, 0},
                 .mode = "avg",
                 .sampling_ratio = 2,
                 .scale = 0.5F};
  fill_ramp(p->x, 32);
  p->features = dense(ACL_FLOAT, LIST(2, 1, 4, 4), p->x);
  p->boxes = dense(ACL_FLOAT, LIST(2, 4), p->corners);
  p->batch_indices = dense(ACL_INT32, LIST(2), p->images);
  p->out = dense(ACL_FLOAT, LIST(2, 1, 1, 2), p->y);
}

static aclnnStatus plan(const Problem* p, Planned* planned) {
  return aclnnRoiAlignGetWorkspaceSize(p->features, p->boxes, p->batch_indices, p->mode, 1, 2,
                                       p->sampling_ratio, p->scale, p->out,
                                       &planned->workspace_size, &planned->executor);
}

// On a ramp, a bin's mean is the value at its centre. A half-pixel shift would take 2.5 off each.
TEST(roi_align_has_no_half_pixel_shift_and_reads_boxes_at_each_launch) {
  Problem p;
  Planned planned;
  set_up(&p);
  EXPECT_OK(plan(&p, &planned));
  EXPECT_OK(aclSetAclOpExecutorRepeatable(planned.executor));
  EXPECT_OK(launch(aclnnRoiAlign, planned));
  EXPECT_VALUES(float, p.y, 21.5F, 22.5F, 8.5F, 9.5F);

  int32_t swapped[2] = {0, 1};
  EXPECT_OK(aclSetInputTensorAddr(planned.executor, 2, p.batch_indices, swapped));
  EXPECT_OK(launch(aclnnRoiAlign, planned));
  EXPECT_VALUES(float, p.y, 5.5F, 6.5F, 24.5F, 25.5F);
  EXPECT_OK(aclDestroyAclOpExecutor(planned.executor));
}

TEST(roi_align_refuses_a_bad_box_at_the_launch) {
  Problem p;
  Planned planned;
  set_up(&p);
  p.images[1] = 2;
  EXPECT_OK(plan(&p, &planned));
  EXPECT_INVALID(launch(aclnnRoiAlign, planned), "aclnnRoiAlign: boxes row 1 has batch index 2");
  p.corners[0][2] = NAN;
  EXPECT_OK(plan(&p, &planned));
  EXPECT_INVALID(launch(aclnnRoiAlign, planned), "boxes row 0 has coordinates");
  EXPECT_VALUES(float, p.y, 0, 0, 0, 0);
}

#define PLAN_WITH(member, value) (set_up(&p), p.member = (value), plan(&p, &planned))

TEST(roi_align_refuses_wrong_arguments_in_phase_one) {
  Problem p;
  Planned planned;
  EXPECT_INVALID(PLAN_WITH(mode, "max"), "mode is \"max\"");
  EXPECT_NULLPTR(PLAN_WITH(mode, NULL), "mode is null");
  EXPECT_NULLPTR(PLAN_WITH(batch_indices, NULL), "batchIndices is null");
  EXPECT_INVALID(PLAN_WITH(scale, 0), "spatial_scale is 0");
  EXPECT_INVALID(PLAN_WITH(sampling_ratio, INT64_MAX), "sampling_ratio");
  EXPECT_INVALID(PLAN_WITH(features, dense(ACL_FLOAT, LIST(2, 4, 4), NULL)), "4 axes");
  EXPECT_INVALID(PLAN_WITH(boxes, dense(ACL_FLOAT, LIST(2, 5), NULL)), "must be [K, 4]");
  EXPECT_INVALID(PLAN_WITH(batch_indices, dense(ACL_FLOAT, LIST(2), NULL)), "has type float32");
  EXPECT_INVALID(PLAN_WITH(batch_indices, dense(ACL_INT32, LIST(3), NULL)), "must have shape [2]");
  EXPECT_INVALID(PLAN_WITH(out, dense(ACL_FLOAT, LIST(2, 1, 2, 1), NULL)), "[2, 1, 1, 2]");
}

#ifndef POOLKIT_REFERENCE_ONLY  // The reference takes no workspace, so none can be short.
TEST(a_short_workspace_is_refused) {
  enum { kChannels = 64 };
  float x[kChannels * 16], y[2 * kChannels * 2] = {0};
  Problem p;
  Planned planned;
  set_up(&p);
  fill_ramp(x, kChannels * 16);
  p.images[0] = 0;
  p.features = dense(ACL_FLOAT, LIST(1, kChannels, 4, 4), x);
  p.out = dense(ACL_FLOAT, LIST(2, kChannels, 1, 2), y);
  EXPECT_OK(plan(&p, &planned));
  EXPECT_OK(aclSetAclOpExecutorRepeatable(planned.executor));
  const Planned none = {0, planned.executor};
  const Planned one_byte_short = {planned.workspace_size - 1, planned.executor};
  EXPECT_INVALID(launch(aclnnRoiAlign, none), "the workspace size is 0, but must be at least");
  EXPECT_INVALID(launch(aclnnRoiAlign, one_byte_short), "the workspace size is");
  EXPECT(y[0] == 0);
  EXPECT_OK(launch(aclnnRoiAlign, planned));
  EXPECT(y[0] == 5.5F && y[2 * kChannels - 1] == 6.5F + 16 * (kChannels - 1));
  EXPECT_OK(aclDestroyAclOpExecutor(planned.executor));
}
#endif
