#define _POSIX_C_SOURCE 200809L
#include "support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { kCapacity = 1024 };

static struct {
  const char* name;
  void (*body)(void);
} tests[kCapacity];
static aclTensor* tensors[kCapacity];
static aclIntArray* arrays[kCapacity];
static int test_count, tensor_count, array_count;

void add_test(const char* name, void (*body)(void)) {
  tests[test_count].name = name;
  tests[test_count++].body = body;
}

void expect(bool holds, const char* condition, const char* file, int line) {
  if (holds) return;
  fprintf(stderr, "%s:%d: expected %s\n  recent message: %s\n", file, line, condition,
          aclGetRecentErrMsg());
  _exit(EXIT_FAILURE);
}

bool recent_message_has(const char* text) { return strstr(aclGetRecentErrMsg(), text) != NULL; }

bool same_bytes(const void* a, const void* b, size_t size) { return memcmp(a, b, size) == 0; }

void fill_ramp(float* values, int count) {
  for (int i = 0; i < count; ++i) values[i] = (float)(i + 1);
}

aclIntArray* array(List values) {
  EXPECT(array_count < kCapacity);
  return arrays[array_count++] = aclCreateIntArray(values.values, values.size);
}

aclTensor* keep(aclTensor* tensor) {
  EXPECT(tensor != NULL && tensor_count < kCapacity);
  return tensors[tensor_count++] = tensor;
}

aclTensor* dense(aclDataType type, List dims, void* data) {
  return keep(aclCreateTensor(dims.values, dims.size, type, NULL, 0, ACL_FORMAT_ND, dims.values,
                              dims.size, data));
}

aclTensor* view(List dims, List strides, int64_t offset, int64_t storage_size, float* storage) {
  return keep(aclCreateTensor(dims.values, dims.size, ACL_FLOAT, strides.values, offset,
                              ACL_FORMAT_ND, &storage_size, 1, storage));
}

aclnnStatus launch(Launcher* launcher, Planned planned) {
  void* workspace = NULL;
  EXPECT_OK(aclrtMalloc(&workspace, planned.workspace_size, ACL_MEM_MALLOC_HUGE_FIRST));
  const aclnnStatus status = launcher(workspace, planned.workspace_size, planned.executor, NULL);
  EXPECT_OK(aclrtFree(workspace));
  return status;
}

Planned latest;

aclnnStatus launch_if_planned(Launcher* launcher, aclnnStatus planning) {
  return planning == ACL_SUCCESS ? launch(launcher, latest) : planning;
}

static void run(void (*body)(void)) {
  body();
  while (tensor_count > 0) EXPECT_OK(aclDestroyTensor(tensors[--tensor_count]));
  while (array_count > 0) EXPECT_OK(aclDestroyIntArray(arrays[--array_count]));
}

// A forked child would stay on one thread, so the child starts this program afresh.
static bool passes_alone(const char* program, const char* name) {
  const pid_t child = fork();
  if (child == 0) _exit(execlp("sh", "sh", "-c", "exec $EMULATOR \"$0\" $1", program, name, NULL));
  int status = -1;
  return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

// Runs the test that is named, or else all.
int main(int argc, char** argv) {
  int failures = 0;
  for (int i = 0; i < test_count; ++i) {
    if (argc == 1) {
      const bool passed = passes_alone(argv[0], tests[i].name);
      fprintf(stderr, "%s %s\n", passed ? "ok    " : "FAILED", tests[i].name);
      failures += !passed;
    } else if (strcmp(argv[1], tests[i].name) == 0) {
      run(tests[i].body);
      return EXIT_SUCCESS;
    }
  }
  return argc == 1 && test_count > 0 && failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
