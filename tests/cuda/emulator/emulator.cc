// Blocks, threads, barriers and shared memory.
#include "emulator/emulator.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "cuda/tuning.h"
#include "emulator/global_memory.h"

namespace poolkit::emulator {
namespace {

constexpr int kThreads = cuda::tuning::kThreads;
constexpr int kWarp = 32;
constexpr int kMostSharedBytes = 48 * 1024;
static_assert(kThreads <= 1024 && kThreads % kWarp == 0);

// As a thread's number: code between phases, which all of them run. As a reader: several of them.
constexpr int kEveryThread = -1;

// An epoch is the time between two barriers. Their numbers only grow, so nothing needs clearing.
struct History {
  int64_t write_epoch = 0, read_epoch = 0;
  int writer = 0, reader = 0;
};

struct Vote {
  int byte = 0;
  uint32_t voters = 0, flags = 0;
};

struct Block {
  int64_t number = 0;
  int64_t first_epoch = 0;
  int64_t epoch = 0;
  int thread = kEveryThread;
  int shared_size = 0;
  alignas(16) std::array<std::byte, kMostSharedBytes> shared{};
  std::array<History, kMostSharedBytes> histories;
  std::array<Vote, kThreads / kWarp> votes;
} block;

template <class Int>
std::vector<Int> in_order(Int count) {
  static std::minstd_rand engine;
  std::vector<Int> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  if (schedule().order == Order::kDescending) std::reverse(numbers.begin(), numbers.end());
  if (schedule().order == Order::kShuffled) std::shuffle(numbers.begin(), numbers.end(), engine);
  return numbers;
}

void record_shared(History& history, Access access) {
  const bool written_now = history.write_epoch == block.epoch;
  const bool read_by_another = history.read_epoch == block.epoch && history.reader != block.thread;
  if ((written_now && history.writer != block.thread) ||
      (access == Access::kWrite && read_by_another)) {
    fault("a race in shared memory");
  }
  if (access == Access::kWrite) {
    history.write_epoch = block.epoch;
    history.writer = block.thread;
    return;
  }
  if (history.write_epoch < block.first_epoch) fault("uninitialised shared memory is read");
  history.read_epoch = block.epoch;
  history.reader = read_by_another ? kEveryThread : block.thread;
}

void check_access(uintptr_t address, size_t alignment, Access access) {
  if (address % alignment != 0) fault("an access is misaligned");
  if (access != Access::kRead && block.thread == kEveryThread) fault("a write is outside a phase");
}

}  // namespace

void fault(const char* what) {
  throw Fault(std::string(what) + ", in thread " + std::to_string(block.thread) + " of block " +
              std::to_string(block.number));
}

Schedule& schedule() {
  static Schedule current;
  return current;
}

void run_blocks(int64_t blocks, int shared_bytes, void* stream, Callback<int64_t> body) {
  if (blocks < 1 || blocks > schedule().most_blocks || shared_bytes > kMostSharedBytes) {
    fault("a launch is beyond the limits");
  }
  if (stream != schedule().stream) fault("a launch is not on the caller's stream");
  begin_launch();
  block.shared_size = shared_bytes;
  block.thread = kEveryThread;
  block.votes = {};
  for (const int64_t number : in_order(blocks)) {
    block.number = number;
    block.first_epoch = ++block.epoch;
    body(number);
  }
}

void run_threads(Callback<int> body) {
  if (block.thread != kEveryThread) fault("a phase is inside a phase");
  for (const int thread : in_order(kThreads)) {
    block.thread = thread;
    body(thread);
  }
  for (const Vote& open : block.votes) {
    if (open.voters != 0) fault("part of a warp missed a vote");
  }
  block.thread = kEveryThread;
}

void barrier() { ++block.epoch; }

void vote(int byte, bool flag) {
  check_access(byte, sizeof(uint32_t), Access::kWrite);
  Vote& open = block.votes[block.thread / kWarp];
  const uint32_t own = 1U << (block.thread % kWarp);
  if (open.voters != 0 && open.byte != byte) fault("a warp votes into two words");
  open = {byte, open.voters | own, open.flags | (flag ? own : 0)};
  if (open.voters != UINT32_MAX) return;
  std::memcpy(shared(byte, sizeof(uint32_t), 1, Access::kWrite), &open.flags, sizeof(uint32_t));
  open = {};
}

void check_global(const void* address, size_t size, size_t alignment, Access access) {
  check_access(reinterpret_cast<uintptr_t>(address), alignment, access);
  record_global(address, size, access);
}

void* shared(int byte, size_t size, size_t alignment, Access access) {
  const int end = byte + static_cast<int>(size);
  if (byte < 0 || end > block.shared_size) fault("an access is outside shared memory");
  check_access(byte, alignment, access);
  for (int i = byte; i < end; ++i) record_shared(block.histories[i], access);
  return &block.shared[byte];
}

}  // namespace poolkit::emulator
