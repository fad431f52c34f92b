// Initialisation, devices, contexts, streams, events, memory, and the making of arguments.
#include "acl/acl_op.h"
#include "support.h"

#define EXPECT_BAD_PARAM(call, reason) EXPECT_REFUSAL(call, 100000, reason)

_Static_assert(_Generic((aclError)0, aclnnStatus : 1, default : 0) && sizeof(aclError) == 4,
               "Programs mix the two status types.");

TEST(init_is_refused_until_finalize) {
  EXPECT_OK(aclInit(NULL));
  EXPECT_OK(aclnnInit(NULL));
  EXPECT_REFUSAL(aclInit(""), 100002, "aclInit: it was called before");
  EXPECT_OK(aclnnFinalize());
  EXPECT_OK(aclFinalize());
  EXPECT_OK(aclInit("acl.json"));
}

TEST(the_host_is_the_only_device) {
  uint32_t count = 9;
  int32_t device = 9;
  aclrtContext context = NULL;
  EXPECT_OK(aclrtGetDeviceCount(&count));
  EXPECT_OK(aclrtSetDevice(0));
  EXPECT_OK(aclrtGetDevice(&device));
  EXPECT(count == 1 && device == 0);
  EXPECT_OK(aclrtSynchronizeDevice());
  EXPECT_OK(aclrtResetDevice(0));
  EXPECT_REFUSAL(aclrtSetDevice(1), 107001, "deviceId is 1");
  EXPECT_REFUSAL(aclrtResetDevice(-1), 107001, "deviceId is -1");
  EXPECT_REFUSAL(aclrtCreateContext(&context, 2), 107001, "deviceId is 2");
  EXPECT_BAD_PARAM(aclrtGetDevice(NULL), "deviceId is null");
  EXPECT_BAD_PARAM(aclrtGetDeviceCount(NULL), "count is null");
}

static aclrtContext current_context(void) {
  aclrtContext context = NULL;
  EXPECT_OK(aclrtGetCurrentContext(&context));
  return context;
}

TEST(contexts_become_current_and_fall_back_to_the_default) {
  aclrtContext initial = current_context(), created = NULL;
  EXPECT_OK(aclrtCreateContext(&created, 0));
  EXPECT(initial != NULL && created != initial && current_context() == created);
  EXPECT_OK(aclrtSetCurrentContext(initial));
  EXPECT(current_context() == initial);
  EXPECT_OK(aclrtSetCurrentContext(created));
  EXPECT(current_context() == created);
  EXPECT_OK(aclrtDestroyContext(created));
  EXPECT(current_context() == initial);
  EXPECT_BAD_PARAM(aclrtSetCurrentContext(created), "not destroyed");
  EXPECT_BAD_PARAM(aclrtDestroyContext(initial), "from aclrtCreateContext");
  EXPECT_BAD_PARAM(aclrtCreateContext(NULL, 0), "context is null");
}

TEST(a_destroyed_stream_is_refused) {
  aclrtStream stream = NULL;
  EXPECT_OK(aclrtCreateStream(&stream));
  EXPECT_OK(aclrtSynchronizeStream(stream));
  EXPECT_OK(aclrtSynchronizeStream(NULL));
  EXPECT_OK(aclrtDestroyStream(stream));
  EXPECT_BAD_PARAM(aclrtSynchronizeStream(stream), "not destroyed");
  EXPECT_BAD_PARAM(aclrtDestroyStream(stream), "not destroyed");
  EXPECT_BAD_PARAM(aclrtMemcpyAsync(NULL, 0, NULL, 0, ACL_MEMCPY_HOST_TO_HOST, stream), "stream");
  EXPECT_BAD_PARAM(aclrtCreateStream(NULL), "stream is null");
}

TEST(an_event_is_complete_until_it_is_destroyed) {
  aclrtEvent event = NULL;
  aclrtEventRecordedStatus status = ACL_EVENT_RECORDED_STATUS_NOT_READY;
  EXPECT_OK(aclrtCreateEvent(&event));
  EXPECT_OK(aclrtQueryEventStatus(event, &status));
  EXPECT(status == ACL_EVENT_RECORDED_STATUS_COMPLETE);
  EXPECT_OK(aclrtRecordEvent(event, NULL));
  EXPECT_BAD_PARAM(aclrtRecordEvent(event, event), "stream is");
  EXPECT_BAD_PARAM(aclrtStreamWaitEvent(event, event), "stream is");
  EXPECT_BAD_PARAM(aclrtQueryEventStatus(event, NULL), "status is null");
  EXPECT_OK(aclrtDestroyEvent(event));
  EXPECT_BAD_PARAM(aclrtRecordEvent(event, NULL), "from aclrtCreateEvent");
  EXPECT_BAD_PARAM(aclrtStreamWaitEvent(NULL, event), "from aclrtCreateEvent");
  EXPECT_BAD_PARAM(aclrtSynchronizeEvent(event), "from aclrtCreateEvent");
  EXPECT_BAD_PARAM(aclrtQueryEventStatus(event, &status), "from aclrtCreateEvent");
  EXPECT_BAD_PARAM(aclrtDestroyEvent(event), "from aclrtCreateEvent");
  EXPECT_BAD_PARAM(aclrtCreateEvent(NULL), "event is null");
}

TEST(bytes_travel_to_the_device_and_back) {
  void *device = NULL, *host = NULL;
  char text[4] = "abc";
  EXPECT_OK(aclrtMalloc(&device, 4, ACL_MEM_MALLOC_NORMAL_ONLY));
  EXPECT_OK(aclrtMallocHost(&host, 4));
  EXPECT((uintptr_t)device % 64 == 0 && (uintptr_t)host % 64 == 0);
  EXPECT_OK(aclrtMemcpy(device, 4, text, 4, ACL_MEMCPY_HOST_TO_DEVICE));
  EXPECT_OK(aclrtMemset(device, 4, 'x', 2));
  EXPECT_OK(aclrtMemcpyAsync(host, 4, device, 4, ACL_MEMCPY_DEVICE_TO_HOST, NULL));
  EXPECT(same_bytes(host, "xxc", 4));

  EXPECT_BAD_PARAM(aclrtMemcpy(text, 3, host, 4, ACL_MEMCPY_HOST_TO_HOST), "count is 4");
  EXPECT_BAD_PARAM(aclrtMemcpy(text, 4, NULL, 4, ACL_MEMCPY_HOST_TO_HOST), "src is null");
  EXPECT_BAD_PARAM(aclrtMemcpy(text, 4, host, 4, (aclrtMemcpyKind)9), "kind is 9");
  EXPECT_BAD_PARAM(aclrtMemset(text, 3, 0, 4), "at most dstMax, 3");
  EXPECT_BAD_PARAM(aclrtMemset(NULL, 4, 0, 4), "dst is null");
  EXPECT(same_bytes(text, "abc", 4));

  EXPECT_BAD_PARAM(aclrtFree(host), "from aclrtMalloc that");
  EXPECT_OK(aclrtFreeHost(host));
  EXPECT_OK(aclrtFree(device));
  EXPECT_BAD_PARAM(aclrtFree(device), "not freed");
}

TEST(a_failed_allocation_leaves_the_pointer_alone) {
  void* memory = NULL;
  EXPECT_REFUSAL(aclrtMalloc(&memory, SIZE_MAX, ACL_MEM_MALLOC_HUGE_FIRST), 207001, "size is");
  EXPECT_BAD_PARAM(aclrtMalloc(&memory, 1, (aclrtMemMallocPolicy)-1), "policy is -1");
  EXPECT_BAD_PARAM(aclrtMallocHost(NULL, 1), "hostPtr is null");
  EXPECT(memory == NULL);
}

TEST(a_failed_creation_gives_null_and_a_reason) {
  const int64_t one = 1;
  EXPECT_REFUSAL(aclCreateIntArray(NULL, 2), NULL, "values is null");
  EXPECT_REFUSAL(aclCreateIntArray(&one, UINT64_MAX), NULL, "must have at most");
  EXPECT_REFUSAL(aclCreateTensor(NULL, 1, ACL_FLOAT, NULL, 0, ACL_FORMAT_ND, &one, 1, NULL), NULL,
                 "dims is null");
  EXPECT_REFUSAL(aclCreateTensor(&one, 1, ACL_FLOAT, NULL, 0, ACL_FORMAT_ND, NULL, 1, NULL), NULL,
                 "storageDims is null");
  EXPECT_REFUSAL(aclCreateFloatArray(NULL, 2), NULL, "aclCreateFloatArray: values is null");
  EXPECT_REFUSAL(aclCreateScalar(NULL, ACL_FLOAT), NULL, "value is null");
  EXPECT_REFUSAL(aclCreateTensorList(NULL, 1), NULL, "tensors is null");
}

TEST(destroying_twice_is_refused_and_destroying_null_is_not) {
  const aclIntArray* const values = aclCreateIntArray(NULL, 0);
  EXPECT_OK(aclDestroyIntArray(values));
  EXPECT_INVALID(aclDestroyIntArray(values), "not destroyed");
  EXPECT_OK(aclDestroyIntArray(NULL));
  EXPECT_OK(aclDestroyTensor(NULL));
  EXPECT_OK(aclDestroyTensorList(NULL));
  EXPECT_OK(aclDestroyAclOpExecutor(NULL));
}

TEST(scalars_and_float_arrays_are_destroyed_once) {
  float value = 2;
  const aclScalar* const scalar = aclCreateScalar(&value, ACL_FLOAT);
  const aclFloatArray* const scales = aclCreateFloatArray(&value, 1);
  EXPECT_OK(aclDestroyScalar(scalar));
  EXPECT_OK(aclDestroyFloatArray(scales));
  EXPECT_INVALID(aclDestroyScalar(scalar), "from aclCreateScalar");
  EXPECT_INVALID(aclDestroyFloatArray(scales), "from aclCreateFloatArray");
}

TEST(the_getters_for_debug_printing_link_and_refuse) {
  int64_t size = 7;
  EXPECT_REFUSAL(aclGetDataBufferSizeV2(NULL), 0, "aclGetDataBufferSizeV2: ");
  EXPECT_REFUSAL(aclGetDataBufferAddr(NULL), NULL, "aclGetDataBufferAddr: ");
  EXPECT_REFUSAL(aclGetTensorDescType(NULL), ACL_DT_UNDEFINED, "aclGetTensorDescType: ");
  EXPECT_REFUSAL(aclGetTensorDescFormat(NULL), ACL_FORMAT_UNDEFINED, "aclGetTensorDescFormat: ");
  EXPECT_REFUSAL(aclGetTensorDescNumDims(NULL), 0, "aclGetTensorDescNumDims: ");
  EXPECT_BAD_PARAM(aclGetTensorDescDimV2(NULL, 0, &size), "poolkit makes no");
  EXPECT(size == 7);
}
