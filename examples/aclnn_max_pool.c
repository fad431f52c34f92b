// A complete aclnn program: 2x2 max pooling of a 4x4 image. docs/aclnn.md says how to build it.
#include <stdio.h>
#include <stdlib.h>

#include "acl/acl.h"
#include "aclnnop/aclnn_max_pool.h"

static void check(aclError status) {
  if (status == ACL_SUCCESS) return;
  fprintf(stderr, "error %d: %s\n", (int)status, aclGetRecentErrMsg());
  exit(EXIT_FAILURE);
}

// A dense float32 [1, 1, side, side] tensor.
static aclTensor* square_image(int64_t side, void* device_data) {
  const int64_t dims[] = {1, 1, side, side};
  const int64_t strides[] = {side * side, side * side, side, 1};
  return aclCreateTensor(dims, 4, ACL_FLOAT, strides, 0, ACL_FORMAT_NCHW, dims, 4, device_data);
}

int main(void) {
  const float image[4][4] = {{3, 1, 4, 1}, {5, 9, 2, 6}, {5, 3, 5, 8}, {7, 2, 0, 3}};
  float pooled[2][2];

  aclrtStream stream = NULL;
  check(aclInit(NULL));
  check(aclrtSetDevice(0));
  check(aclrtCreateStream(&stream));

  void* device_image = NULL;
  void* device_pooled = NULL;
  check(aclrtMalloc(&device_image, sizeof image, ACL_MEM_MALLOC_HUGE_FIRST));
  check(aclrtMalloc(&device_pooled, sizeof pooled, ACL_MEM_MALLOC_HUGE_FIRST));
  check(aclrtMemcpy(device_image, sizeof image, image, sizeof image, ACL_MEMCPY_HOST_TO_DEVICE));

  // A creation that fails gives null, which phase one reports.
  const int64_t two[] = {2, 2};
  aclTensor* self = square_image(4, device_image);
  aclTensor* out = square_image(2, device_pooled);
  aclIntArray* window = aclCreateIntArray(two, 2);
  aclIntArray* none = aclCreateIntArray(NULL, 0);

  // Phase one checks the arguments and plans.
  uint64_t workspace_size = 0;
  aclOpExecutor* executor = NULL;
  check(aclnnMaxPoolGetWorkspaceSize(self, /*kernelShape=*/window, /*strides=*/window,
                                     /*autoPad=*/0, /*pads=*/none, /*dilations=*/none,
                                     /*ceilMode=*/0, out, &workspace_size, &executor));

  // Phase two computes, and releases the executor.
  void* workspace = NULL;
  if (workspace_size > 0) check(aclrtMalloc(&workspace, workspace_size, ACL_MEM_MALLOC_HUGE_FIRST));
  check(aclnnMaxPool(workspace, workspace_size, executor, stream));
  check(aclrtSynchronizeStream(stream));

  check(
      aclrtMemcpy(pooled, sizeof pooled, device_pooled, sizeof pooled, ACL_MEMCPY_DEVICE_TO_HOST));
  printf("pooled: [[%g, %g], [%g, %g]]\n", pooled[0][0], pooled[0][1], pooled[1][0], pooled[1][1]);

  check(aclDestroyIntArray(none));
  check(aclDestroyIntArray(window));
  check(aclDestroyTensor(out));
  check(aclDestroyTensor(self));
  check(aclrtFree(workspace));
  check(aclrtFree(device_pooled));
  check(aclrtFree(device_image));
  check(aclrtDestroyStream(stream));
  check(aclrtResetDevice(0));
  check(aclFinalize());
  return EXIT_SUCCESS;
}
