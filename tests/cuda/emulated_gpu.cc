#include <cstring>

#include "emulator/emulator.h"
#include "gpu.h"

namespace poolkit::test::gpu {

std::shared_ptr<std::byte> allocate(size_t size) { return emulator::allocate(size); }

void upload(void* to, const void* from, size_t size) { emulator::upload(to, from, size); }

void download(void* to, const void* from, size_t size) { std::memcpy(to, from, size); }

bool is_emulated() { return true; }

void execute(int way, const std::function<void(void* stream)>& enqueue) {
  using emulator::Order;
  static int stream = 0;
  // The short grid makes launches split, as they otherwise do only past 2^31 blocks.
  const emulator::Schedule schedules[kWays] = {{Order::kAscending, INT32_MAX, nullptr},
                                               {Order::kDescending, INT32_MAX, &stream},
                                               {Order::kShuffled, 5, &stream}};
  emulator::schedule() = schedules[way];
  enqueue(schedules[way].stream);
}

}  // namespace poolkit::test::gpu
