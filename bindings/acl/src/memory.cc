// Device and host memory. Both are the host's, but each has its own free function, as on a card.
#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "acl/acl.h"
#include "device.h"
#include "handles.h"

using namespace poolkit::acl;

namespace {

constexpr size_t kAlignment = 64;

// Programs take a card's whole memory at start and touch little of it. The heap refuses more than
// the host has, so large blocks are only reserved. Small ones stay where sanitizers watch them.
constexpr size_t kReservedFrom = size_t{256} << 20;

void* acquire(size_t size) {
  void* memory = nullptr;
  if (size < kReservedFrom) {
    return posix_memalign(&memory, kAlignment, std::max<size_t>(size, 1)) == 0 ? memory : nullptr;
  }
  memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
                -1, 0);
  return memory != MAP_FAILED ? memory : nullptr;
}

struct Free {
  void operator()(void* memory) const {
    if (size < kReservedFrom) return std::free(memory);
    munmap(memory, size);
  }

  size_t size;
};

struct DeviceBlock {
  static constexpr Statuses kStatuses = kRuntime;
  static constexpr const char* kWhat = "memory from aclrtMalloc that is not freed";
};

struct HostBlock {
  static constexpr Statuses kStatuses = kRuntime;
  static constexpr const char* kWhat = "memory from aclrtMallocHost that is not freed";
};

template <class Block>
using Blocks = Handles<Block, Free>;

template <class Block>
void allocate(const char* name, void** result, size_t size) {
  non_null(kRuntime, name, result);
  std::unique_ptr<Block, Free> block(static_cast<Block*>(acquire(size)), Free{size});
  if (block == nullptr) {
    refuse(ACL_ERROR_RT_MEMORY_ALLOCATION, "size is ", size, ", and that much memory is not free");
  }
  *result = Blocks<Block>::add(std::move(block));
}

void check_enum(const char* name, int value, int last) {
  if (value >= 0 && value <= last) return;
  refuse(kRuntime.invalid, name, " is ", value, ", but must be from 0 to ", last);
}

void check_count(size_t count, size_t room) {
  if (count <= room) return;
  refuse(kRuntime.invalid, "count is ", count, ", but must be at most dstMax, ", room);
}

void copy(void* dst, size_t room, const void* src, size_t count, aclrtMemcpyKind kind) {
  check_enum("kind", kind, ACL_MEMCPY_DEVICE_TO_DEVICE);
  check_count(count, room);
  if (count == 0) return;
  std::memmove(non_null(kRuntime, "dst", dst), non_null(kRuntime, "src", src), count);
}

}  // namespace

aclError aclrtMalloc(void** devPtr, size_t size, aclrtMemMallocPolicy policy) {
  return guarded(__func__, [&] {
    check_enum("policy", policy, ACL_MEM_MALLOC_NORMAL_ONLY);
    allocate<DeviceBlock>("devPtr", devPtr, size);
  });
}

aclError aclrtFree(void* devPtr) {
  return guarded(__func__, [&] { Blocks<DeviceBlock>::destroy("devPtr", devPtr); });
}

aclError aclrtMallocHost(void** hostPtr, size_t size) {
  return guarded(__func__, [&] { allocate<HostBlock>("hostPtr", hostPtr, size); });
}

aclError aclrtFreeHost(void* hostPtr) {
  return guarded(__func__, [&] { Blocks<HostBlock>::destroy("hostPtr", hostPtr); });
}

aclError aclrtMemcpy(void* dst, size_t dstMax, const void* src, size_t count,
                     aclrtMemcpyKind kind) {
  return guarded(__func__, [&] { copy(dst, dstMax, src, count, kind); });
}

aclError aclrtMemcpyAsync(void* dst, size_t dstMax, const void* src, size_t count,
                          aclrtMemcpyKind kind, aclrtStream stream) {
  return guarded(__func__, [&] {
    check_stream(kRuntime, stream);
    copy(dst, dstMax, src, count, kind);
  });
}

aclError aclrtMemset(void* dst, size_t dstMax, int32_t value, size_t count) {
  return guarded(__func__, [&] {
    check_count(count, dstMax);
    if (count > 0) std::memset(non_null(kRuntime, "dst", dst), value, count);
  });
}
