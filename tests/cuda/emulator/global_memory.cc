#include "emulator/global_memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <new>
#include <vector>

namespace poolkit::emulator {
namespace {

// Launches are numbered from 2; the host writes as launch 1.
struct History {
  uint32_t written = 0;
  uint32_t read = 0;
  uint32_t raised = 0;
};

// Histories are kept by the page, since a test of 64-bit offsets touches little of its gigabytes.
constexpr size_t kPage = 4096;

struct Allocation {
  uintptr_t begin;
  size_t size;
  std::vector<std::unique_ptr<History[]>> pages;

  History& history(size_t byte) {
    auto& page = pages[byte / kPage];
    if (!page) page = std::make_unique<History[]>(std::min(kPage, size));
    return page[byte % kPage];
  }
};

std::vector<Allocation> allocations;
uint32_t launch = 1;

template <class Visit>
void for_each_history(const void* address, size_t size, const Visit& visit) {
  for (Allocation& allocation : allocations) {
    const size_t first = reinterpret_cast<uintptr_t>(address) - allocation.begin;
    if (first >= allocation.size || size > allocation.size - first) continue;
    for (size_t byte = first; byte < first + size; ++byte) visit(allocation.history(byte));
    return;
  }
  fault("an access is outside every allocation");
}

// From the heap, where AddressSanitizer also sees the reads of boxes, which geometry/ makes itself.
// It would take seconds to poison gigabytes.
std::shared_ptr<std::byte> reserve(size_t size) {
  if (size < size_t{1} << 28) {
    constexpr std::align_val_t kAlignment{256};
    return {static_cast<std::byte*>(operator new(size, kAlignment)),
            [](std::byte* data) { operator delete(data, kAlignment); }};
  }
  void* const data = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (data == MAP_FAILED) throw std::bad_alloc();
  return {static_cast<std::byte*>(data), [size](std::byte* first) { munmap(first, size); }};
}

}  // namespace

std::shared_ptr<std::byte> allocate(size_t size) {
  const std::shared_ptr<std::byte> memory = reserve(size);
  const auto begin = reinterpret_cast<uintptr_t>(memory.get());
  allocations.push_back({begin, size, decltype(Allocation::pages)(size / kPage + 1)});
  return {memory.get(), [memory, begin](std::byte* /*data*/) {
            std::erase_if(allocations, [&](const Allocation& one) { return one.begin == begin; });
          }};
}

void upload(void* to, const void* from, size_t size) {
  for_each_history(to, size, [](History& history) { history.written = 1; });
  std::memcpy(to, from, size);
}

void begin_launch() { ++launch; }

void record_global(const void* address, size_t size, Access access) {
  for_each_history(address, size, [access](History& history) {
    if (history.written == launch || (access != Access::kRead && history.read == launch) ||
        (access != Access::kRaise && history.raised == launch)) {
      fault("a race in global memory");
    }
    if (access == Access::kWrite) {
      history.written = launch;
      return;
    }
    if (history.written == 0) fault("uninitialised global memory is read");
    (access == Access::kRead ? history.read : history.raised) = launch;
  });
}

}  // namespace poolkit::emulator
