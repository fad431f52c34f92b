// The interface as an inference engine in C++11 uses it: headers that it does not need, one arena
// as large as a card's memory, tables of every format, and events between two streams.
#include <sys/resource.h>
#include <unistd.h>

#include <cstddef>
#include <map>
#include <memory>
#include <vector>

#include "acl/acl_op.h"
#include "acl/acl_op_compiler.h"
#include "acl/acl_prof.h"
#include "aclnnop/aclnn_all.h"
#include "aclnnop/aclnn_permute.h"
#include "aclnnop/level2/aclnn_avgpool2d.h"
#include "support.h"
#include "tiling/platform/platform_ascendc.h"
#include "tiling/tiling_api.h"

namespace {

using Shape = std::vector<int64_t>;

constexpr size_t kGiB = size_t{1} << 30;

// Hands out pieces that lie far apart, from the end of one allocation.
class Arena {
 public:
  explicit Arena(size_t size) : left_(size) {
    EXPECT(aclrtMalloc(&base_, size, ACL_MEM_MALLOC_HUGE_FIRST) == ACL_ERROR_NONE);
  }
  Arena(const Arena&) = delete;
  ~Arena() { EXPECT_OK(aclrtFree(base_)); }

  void* take() { return static_cast<char*>(base_) + (left_ -= kGiB); }

 private:
  void* base_ = nullptr;
  size_t left_;
};

std::shared_ptr<aclTensor> tensor(const Shape& shape, aclFormat format, void* data) {
  return {aclCreateTensor(shape.data(), shape.size(), aclDataType::ACL_FLOAT, nullptr, 0, format,
                          shape.data(), shape.size(), data),
          aclDestroyTensor};
}

std::shared_ptr<aclIntArray> both_axes(int64_t value) {
  const Shape values(2, value);
  return {aclCreateIntArray(values.data(), values.size()), aclDestroyIntArray};
}

size_t host_memory() {
  return static_cast<size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
}

size_t peak_memory() {
  rusage usage{};
  EXPECT(getrusage(RUSAGE_SELF, &usage) == 0);
  return static_cast<size_t>(usage.ru_maxrss) * 1024;
}

}  // namespace

TEST(an_engine_pools_in_an_arena_that_is_larger_than_the_host) {
  Arena arena(host_memory() + 24 * kGiB);
  void* const x = arena.take();
  void* const y = arena.take();
  void* const z = arena.take();
  void* const workspace = arena.take();
  aclrtStream first = nullptr;
  aclrtStream second = nullptr;
  aclrtEvent pooled = nullptr;
  EXPECT_OK(aclrtCreateStream(&first));
  EXPECT_OK(aclrtCreateStream(&second));
  EXPECT_OK(aclrtCreateEvent(&pooled));

  float image[16];
  fill_ramp(image, 16);
  EXPECT_OK(aclrtMemcpyAsync(x, kGiB, image, sizeof image, ACL_MEMCPY_HOST_TO_DEVICE, first));
  uint64_t size = 0;
  aclOpExecutor* executor = nullptr;
  EXPECT_OK(aclnnAvgPool2dGetWorkspaceSize(
      tensor({1, 2, 2, 4}, aclFormat::ACL_FORMAT_NCHW, x).get(), both_axes(2).get(),
      both_axes(2).get(), both_axes(0).get(), false, true, 0, 1,
      tensor({1, 2, 1, 2}, aclFormat::ACL_FORMAT_NCHW, y).get(), &size, &executor));
  EXPECT_OK(aclnnAvgPool2d(workspace, size, executor, first));
  EXPECT_OK(aclrtRecordEvent(pooled, first));

  EXPECT_OK(aclrtStreamWaitEvent(second, pooled));
  EXPECT_OK(aclnnGlobalAveragePoolGetWorkspaceSize(tensor({1, 2, 1, 2}, ACL_FORMAT_ND, y).get(),
                                                   tensor({1, 2, 1, 1}, ACL_FORMAT_ND, z).get(),
                                                   &size, &executor));
  EXPECT_OK(aclnnGlobalAveragePool(workspace, size, executor, second));
  EXPECT_OK(aclrtRecordEvent(pooled, second));
  EXPECT_OK(aclrtSynchronizeEvent(pooled));

  float means[2] = {};
  EXPECT_OK(aclrtMemcpy(means, sizeof means, z, sizeof means, ACL_MEMCPY_DEVICE_TO_HOST));
  EXPECT(means[0] == 4.5F && means[1] == 12.5F);
  EXPECT(peak_memory() < kGiB);
  EXPECT_OK(aclrtDestroyEvent(pooled));
  EXPECT_OK(aclrtDestroyStream(second));
  EXPECT_OK(aclrtDestroyStream(first));
}

TEST(an_engine_keys_tables_by_format_and_pooling_takes_four_of_them) {
  const std::map<aclFormat, bool> is_taken = {
      {ACL_FORMAT_ND, true},        {ACL_FORMAT_NCL, true},        {ACL_FORMAT_NCHW, true},
      {ACL_FORMAT_NCDHW, true},     {ACL_FORMAT_UNDEFINED, false}, {ACL_FORMAT_NC, false},
      {ACL_FORMAT_NHWC, false},     {ACL_FORMAT_NDHWC, false},     {ACL_FORMAT_NC1HWC0, false},
      {ACL_FORMAT_NDC1HWC0, false}, {ACL_FORMAT_FRACTAL_Z, false}, {ACL_FORMAT_FRACTAL_NZ, false},
      {ACL_FRACTAL_Z_3D, false}};
  EXPECT(is_taken.size() == 13);
  for (const auto& row : is_taken) {
    float x = 1;
    float y = 0;
    const aclnnStatus status = RUN(aclnnGlobalAveragePool, tensor({1, 1, 1}, row.first, &x).get(),
                                   tensor({1, 1, 1}, row.first, &y).get());
    EXPECT(row.second
               ? status == ACL_SUCCESS && y == 1
               : status == ACLNN_ERR_PARAM_INVALID && recent_message_has("self has aclFormat"));
  }
}
