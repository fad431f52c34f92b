// A small harness in C, so that the tests see the interface exactly as its users do.
#pragma once

#include "acl/acl.h"
#include "aclnn/aclnn_base.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Defines a test, which main() runs in a process of its own: each starts with no aclInit behind
/// it, and a leak checker judges each at its exit.
#define TEST(name)                                                                     \
  static void name(void);                                                              \
  __attribute__((constructor)) static void add_##name(void) { add_test(#name, name); } \
  static void name(void)

#define EXPECT(condition) expect(condition, #condition, __FILE__, __LINE__)
#define EXPECT_OK(call) EXPECT((call) == ACL_SUCCESS)
#define EXPECT_REFUSAL(call, status, reason) \
  EXPECT((call) == (status) && recent_message_has(reason))
#define EXPECT_INVALID(call, reason) EXPECT_REFUSAL(call, 161002, reason)
#define EXPECT_NULLPTR(call, reason) EXPECT_REFUSAL(call, 161001, reason)
/// The array holds exactly these values.
#define EXPECT_VALUES(type, array, ...)                    \
  EXPECT(sizeof(array) == sizeof((type[]){__VA_ARGS__}) && \
         same_bytes(array, (type[]){__VA_ARGS__}, sizeof(array)))

typedef struct {
  const int64_t* values;
  uint64_t size;
} List;

#define LIST(...) \
  ((List){(int64_t[]){__VA_ARGS__}, sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)})
#define EMPTY ((List){NULL, 0})
#define ARRAY(...) array(LIST(__VA_ARGS__))

/// What phase one gives.
typedef struct {
  uint64_t workspace_size;
  aclOpExecutor* executor;
} Planned;

typedef aclnnStatus Launcher(void*, uint64_t, aclOpExecutor*, aclrtStream);

void add_test(const char* name, void (*body)(void));
void expect(bool holds, const char* condition, const char* file, int line);
bool recent_message_has(const char* text);
bool same_bytes(const void* a, const void* b, size_t size);

/// Fills with 1, 2, 3 and so on.
void fill_ramp(float* values, int count);

// The harness destroys what these make when the test ends.
aclIntArray* array(List values);
aclTensor* keep(aclTensor* tensor);
aclTensor* dense(aclDataType type, List dims, void* data);
aclTensor* view(List dims, List strides, int64_t offset, int64_t storage_size, float* storage);

/// Phase two on the default stream, with a workspace of exactly the size asked for.
aclnnStatus launch(Launcher* launcher, Planned planned);

/// Both phases of the operator `name`. The status is that of the first to fail.
#define RUN(name, ...)    \
  launch_if_planned(name, \
                    name##GetWorkspaceSize(__VA_ARGS__, &latest.workspace_size, &latest.executor))
extern Planned latest;
aclnnStatus launch_if_planned(Launcher* launcher, aclnnStatus planning);

#ifdef __cplusplus
}
#endif
