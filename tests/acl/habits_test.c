// What real aclnn programs do, and what happens when they get an executor's life wrong.
#include <pthread.h>

#include "aclnnop/level2/aclnn_max_pool.h"
#include "aclnnop/level2/aclnn_roi_align.h"
#include "support.h"

// Pools a [1, 1, 2, 4] into a [1, 1, 1, 2]. The arrays are gone before any launch.
static Planned plan(const aclTensor* self, aclTensor* out) {
  const int64_t two = 2;
  aclIntArray* const window = aclCreateIntArray(&two, 1);
  aclIntArray* const none = aclCreateIntArray(NULL, 0);
  Planned planned = {0, NULL};
  EXPECT_OK(aclnnMaxPoolGetWorkspaceSize(self, window, window, 0, none, none, 0, out,
                                         &planned.workspace_size, &planned.executor));
  EXPECT_OK(aclDestroyIntArray(window));
  EXPECT_OK(aclDestroyIntArray(none));
  return planned;
}

static aclTensor* input(float* data) { return dense(ACL_FLOAT, LIST(1, 1, 2, 4), data); }
static aclTensor* output(float* data) { return dense(ACL_FLOAT, LIST(1, 1, 1, 2), data); }

// The caller destroys it.
static aclTensor* create(int64_t height, int64_t width, aclFormat format, void* data) {
  const int64_t dims[] = {1, 1, height, width};
  return aclCreateTensor(dims, 4, ACL_FLOAT, NULL, 0, format, dims, 4, data);
}

static float ramp[8] = {1, 2, 3, 4, 5, 6, 7, 8};

TEST(programs_pass_nchw_or_nd) {
  const aclFormat formats[] = {ACL_FORMAT_NCHW, ACL_FORMAT_ND};
  for (int i = 0; i < 2; ++i) {
    float y[2] = {0};
    EXPECT_OK(launch(aclnnMaxPool, plan(keep(create(2, 4, formats[i], ramp)),
                                        keep(create(1, 2, formats[i], y)))));
    EXPECT_VALUES(float, y, 6, 8);
  }
}

TEST(programs_count_strides_and_offset_in_elements_of_a_flat_storage) {
  float x[20], y[4] = {0};
  fill_ramp(x, 20);
  EXPECT_OK(launch(aclnnMaxPool, plan(view(LIST(1, 1, 2, 4), LIST(20, 20, 10, 2), 3, 20, x),
                                      view(LIST(1, 1, 1, 2), LIST(4, 4, 4, 2), 1, 4, y))));
  EXPECT_VALUES(float, y, 0, 16, 0, 20);
}

TEST(programs_may_leave_the_storage_unstated) {
  float y[2];
  const int64_t dims[] = {1, 1, 2, 4};
  aclTensor* const self =
      keep(aclCreateTensor(dims, 4, ACL_FLOAT, NULL, 0, ACL_FORMAT_ND, NULL, 0, ramp));
  EXPECT_OK(launch(aclnnMaxPool, plan(self, output(y))));
  EXPECT_VALUES(float, y, 6, 8);
}

TEST(programs_destroy_arrays_and_even_tensors_between_the_phases) {
  float y[2];
  aclTensor* const self = create(2, 4, ACL_FORMAT_NCHW, ramp);
  aclTensor* const out = create(1, 2, ACL_FORMAT_NCHW, y);
  const Planned planned = plan(self, out);
  EXPECT_OK(aclDestroyTensor(self));
  EXPECT_OK(aclDestroyTensor(out));
  EXPECT_OK(launch(aclnnMaxPool, planned));
  EXPECT_VALUES(float, y, 6, 8);
}

TEST(programs_free_everything_after_the_launch_without_synchronising) {
  float y[2];
  aclrtStream stream = NULL;
  void* x = NULL;
  void* workspace = NULL;
  EXPECT_OK(aclrtCreateStream(&stream));
  EXPECT_OK(aclrtMalloc(&x, sizeof ramp, ACL_MEM_MALLOC_HUGE_FIRST));
  aclTensor* const self = create(2, 4, ACL_FORMAT_NCHW, x);
  const Planned planned = plan(self, output(y));
  EXPECT_OK(aclrtMemcpyAsync(x, sizeof ramp, ramp, sizeof ramp, ACL_MEMCPY_HOST_TO_DEVICE, stream));
  EXPECT_OK(aclrtMalloc(&workspace, planned.workspace_size, ACL_MEM_MALLOC_HUGE_FIRST));
  EXPECT_OK(aclnnMaxPool(workspace, planned.workspace_size, planned.executor, stream));
  EXPECT_OK(aclDestroyTensor(self));
  EXPECT_OK(aclrtFree(workspace));
  EXPECT_OK(aclrtFree(x));
  EXPECT_VALUES(float, y, 6, 8);
  EXPECT_OK(aclrtDestroyStream(stream));
}

TEST(programs_leave_a_one_shot_executor_to_its_launch) {
  float y[2];
  const Planned planned = plan(input(ramp), output(y));
  EXPECT_OK(launch(aclnnMaxPool, planned));
  EXPECT_INVALID(launch(aclnnMaxPool, planned), "a launch destroys one that is not repeatable");
  EXPECT_INVALID(aclDestroyAclOpExecutor(planned.executor), "not destroyed");
}

TEST(programs_plan_a_repeatable_executor_before_they_have_addresses) {
  aclTensor* const self = input(NULL);
  aclTensor* const out = view(LIST(1, 1, 1, 2), LIST(3, 3, 3, 1), 1, 3, NULL);
  const Planned planned = plan(self, out);
  EXPECT_OK(aclSetAclOpExecutorRepeatable(planned.executor));
  EXPECT_NULLPTR(launch(aclnnMaxPool, planned), "the data of ");

  float x[2][8], y[2][3] = {{0}};
  for (int i = 0; i < 16; ++i) x[i / 8][i % 8] = (float)i;
  for (int i = 0; i < 2; ++i) {
    EXPECT_OK(aclSetInputTensorAddr(planned.executor, 0, self, x[i]));
    EXPECT_OK(aclSetOutputTensorAddr(planned.executor, 0, out, y[i]));
    EXPECT_OK(launch(aclnnMaxPool, planned));
  }
  EXPECT_VALUES(float, y, 0, 5, 7, 0, 13, 15);

  EXPECT_INVALID(aclSetInputTensorAddr(planned.executor, 1, self, x), "index is 1");
  EXPECT_INVALID(aclSetInputTensorAddr(planned.executor, 0, out, x), "self as it was planned");
  EXPECT_NULLPTR(aclSetOutputTensorAddr(planned.executor, 0, NULL, y), "tensor is null");
  EXPECT_NULLPTR(aclSetOutputTensorAddr(planned.executor, 0, out, NULL), "address is null");
  EXPECT_NULLPTR(aclSetOutputTensorAddr(NULL, 0, out, y), "executor is null");
  EXPECT_NULLPTR(aclSetAclOpExecutorRepeatable(NULL), "executor is null");
  EXPECT_OK(aclDestroyAclOpExecutor(planned.executor));
}

static Planned plan_no_work(void) {
  return plan(dense(ACL_FLOAT, LIST(0, 1, 2, 4), NULL), dense(ACL_FLOAT, LIST(0, 1, 1, 2), NULL));
}

TEST(programs_skip_acl_init_and_a_workspace_that_is_not_needed) {
  EXPECT_OK(aclnnMaxPool(NULL, 0, plan_no_work().executor, NULL));
  const Planned planned = plan_no_work();
  EXPECT_OK(aclnnMaxPool(NULL, planned.workspace_size, planned.executor, NULL));
  EXPECT_OK(aclInit(NULL));  // It would be refused had anything called it before.
}

TEST(programs_skip_a_launch_whose_workspace_size_is_zero) {
  const Planned planned = plan_no_work();
  EXPECT(planned.workspace_size > 0);
  EXPECT_OK(launch(aclnnMaxPool, planned));
}

TEST(programs_destroy_a_list_and_not_its_tensors) {
  float y[2];
  aclTensor* const self = create(2, 4, ACL_FORMAT_NCHW, ramp);
  aclTensor* const out = create(1, 2, ACL_FORMAT_NCHW, y);
  const aclTensor* tensors[] = {self, out, self};
  const aclTensorList* const list = aclCreateTensorList(tensors, 3);
  tensors[0] = tensors[1] = tensors[2] = NULL;
  EXPECT_OK(launch(aclnnMaxPool, plan(self, out)));
  EXPECT_VALUES(float, y, 6, 8);
  EXPECT_OK(aclDestroyTensorList(list));
  EXPECT_INVALID(aclDestroyTensor(self), "not destroyed");
  EXPECT_INVALID(aclDestroyTensor(out), "not destroyed");
  EXPECT_INVALID(aclDestroyTensorList(list), "not destroyed");
}

TEST(a_list_reports_a_tensor_that_was_destroyed_under_it_and_releases_the_rest) {
  const aclTensor* const tensors[] = {create(1, 1, ACL_FORMAT_ND, NULL),
                                      create(1, 1, ACL_FORMAT_ND, NULL)};
  const aclTensorList* const list = aclCreateTensorList(tensors, 2);
  EXPECT_OK(aclDestroyTensor(tensors[0]));
  EXPECT_REFUSAL(aclCreateTensorList(tensors, 2), NULL, "a listed tensor is");
  EXPECT_INVALID(aclDestroyTensorList(list), "list has lost 1 of its tensors");
  EXPECT_INVALID(aclDestroyTensor(tensors[1]), "not destroyed");
}

TEST(a_failed_launch_writes_nothing_and_releases_a_one_shot_executor) {
  float y[2] = {7, 7};
  Planned planned = plan(input(ramp), output(y));
  EXPECT_INVALID(launch(aclnnRoiAlign, planned), "executor is for aclnnMaxPool");
  EXPECT_INVALID(aclDestroyAclOpExecutor(planned.executor), "not destroyed");

  planned = plan(input(ramp), output(y));
  EXPECT_NULLPTR(aclnnMaxPool(NULL, planned.workspace_size + 1, planned.executor, NULL),
                 "workspace is null");
  EXPECT_INVALID(aclDestroyAclOpExecutor(planned.executor), "not destroyed");

  planned = plan(input(ramp), output(y));
  EXPECT_INVALID(aclnnMaxPool(NULL, 0, planned.executor, &planned), "stream is");
  EXPECT_VALUES(float, y, 7, 7);
}

TEST(an_executor_that_is_never_launched_can_be_destroyed) {
  EXPECT_OK(aclDestroyAclOpExecutor(plan(input(NULL), output(NULL)).executor));
}

static void* pool_many_times(void* self) {
  for (int i = 0; i < 200; ++i) {
    float y[2];
    aclTensor* const out = create(1, 2, ACL_FORMAT_ND, y);
    EXPECT_OK(launch(aclnnMaxPool, plan(self, out)));
    EXPECT_VALUES(float, y, 6, 8);
    EXPECT_OK(aclDestroyTensor(out));
  }
  EXPECT(aclGetRecentErrMsg()[0] == '\0');
  EXPECT_REFUSAL(aclrtSetDevice(5), 107001, "deviceId is 5");
  return NULL;
}

TEST(threads_share_a_tensor_and_keep_their_own_messages) {
  EXPECT_REFUSAL(aclrtSetDevice(9), 107001, "deviceId is 9");
  aclTensor* const self = input(ramp);
  pthread_t threads[4];
  for (int i = 0; i < 4; ++i) EXPECT(pthread_create(&threads[i], NULL, pool_many_times, self) == 0);
  for (int i = 0; i < 4; ++i) EXPECT(pthread_join(threads[i], NULL) == 0);
  EXPECT(recent_message_has("deviceId is 9"));
}
