// That the emulator catches each kind of fault, since the kernels' tests rest on it.
#include <gtest/gtest.h>

#include <functional>
#include <string>
#include <vector>

#include "cuda/device/divisor.h"
#include "cuda/device/pack.h"
#include "cuda/device/shared.h"
#include "cuda/tuning.h"

namespace poolkit::cuda {
namespace {

using emulator::Order;
constexpr int kThreads = tuning::kThreads;
const Shared<int> kSlots(0, kThreads);

// The fault that a kernel meets, or nothing.
std::string fault_of(const std::function<void(int64_t)>& body, Order order = Order::kAscending,
                     int shared_bytes = kThreads * sizeof(int)) {
  emulator::schedule() = {order};
  try {
    emulator::run_blocks(2, shared_bytes, nullptr, body);
  } catch (const emulator::Fault& fault) {
    return fault.what();
  }
  return "";
}

void expect_fault(const std::string& words, const std::function<void(int64_t)>& body) {
  for (const Order order : {Order::kAscending, Order::kDescending, Order::kShuffled}) {
    EXPECT_PRED_FORMAT2(testing::IsSubstring, words, fault_of(body, order));
  }
}

void fill_slots() {
  phase([](int thread) { kSlots.set(thread, thread); });
}

TEST(Emulator, PassesValuesAcrossABarrier) {
  const auto kernel = [](int64_t /*block*/) {
    fill_slots();
    phase([](int thread) { EXPECT_EQ(kSlots.get(kThreads - 1 - thread), kThreads - 1 - thread); });
  };
  EXPECT_EQ(fault_of(kernel), "");
}

TEST(Emulator, RunsThreadsInTheOrderAskedFor) {
  const auto order_of = [](Order order) {
    std::vector<int> threads;
    fault_of([&](int64_t /*block*/) { phase([&](int thread) { threads.push_back(thread); }); },
             order);
    return threads;
  };
  EXPECT_EQ(order_of(Order::kAscending).front(), 0);
  EXPECT_EQ(order_of(Order::kDescending).front(), kThreads - 1);
  EXPECT_NE(order_of(Order::kShuffled), order_of(Order::kShuffled));
}

TEST(Emulator, CatchesRacesInSharedMemory) {
  expect_fault("race in shared", [](int64_t) { phase([](int thread) { kSlots.set(0, thread); }); });
  expect_fault("race in shared", [](int64_t) {
    fill_slots();
    phase([](int thread) { kSlots.set(thread, kSlots.get(thread ^ 1)); });
  });
  expect_fault("race in shared", [](int64_t) {  // A slow thread has not read it yet.
    fill_slots();
    const int uniform = kSlots.get(0);
    phase([&](int thread) { kSlots.set(thread, uniform); });
  });
  expect_fault("race in shared", [](int64_t) {  // The barrier is missing.
    last_phase([](int thread) { kSlots.set(thread, thread); });
    last_phase([](int /*thread*/) { kSlots.get(0); });
  });
}

TEST(Emulator, CatchesOtherMisuseOfSharedMemory) {
  expect_fault("uninitialised shared", [](int64_t block) {
    if (block == 0) fill_slots();
    kSlots.get(0);
  });
  expect_fault("outside its shared array", [](int64_t) { kSlots.get(kThreads); });
  expect_fault("outside shared memory", [](int64_t) { read_shared<int>(kThreads * sizeof(int)); });
  expect_fault("outside a phase", [](int64_t) { kSlots.set(0, 0); });
  expect_fault("missed a vote", [](int64_t) {
    phase([](int thread) {
      if (thread > 0) kSlots.vote(thread, true);
    });
  });
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "limits",
                      fault_of([](int64_t) {}, Order::kAscending, 48 * 1024 + 1));
}

TEST(Emulator, CatchesMisuseOfGlobalMemory) {
  const auto memory = emulator::allocate(kThreads * sizeof(int));
  auto* const slots = reinterpret_cast<int*>(memory.get());
  expect_fault("uninitialised global", [&](int64_t) { read_global(slots); });
  expect_fault("outside every", [&](int64_t) { read_global(slots + kThreads); });
  expect_fault("misaligned",
               [&](int64_t) { read_global(reinterpret_cast<Pack<int, 4>*>(slots + 1)); });
  expect_fault("race in global",
               [&](int64_t) { phase([&](int thread) { write_global(slots + thread, 0); }); });
}

TEST(Emulator, LetsThreadsShareAnAddressOnlyToRaiseIt) {
  const auto memory = emulator::allocate(sizeof(int));
  auto* const slot = reinterpret_cast<int*>(memory.get());
  const auto raise = [&](int64_t) { phase([&](int thread) { raise_global(slot, thread); }); };
  expect_fault("uninitialised global", raise);
  const int none = -1;
  emulator::upload(slot, &none, sizeof(int));
  EXPECT_EQ(fault_of(raise, Order::kShuffled), "");
  EXPECT_EQ(*slot, kThreads - 1);
  expect_fault("race in global", [&](int64_t block) {
    raise(block);
    read_global(slot);
  });
}

TEST(Divisor, DividesExactlyUpToTheLargestOffset) {
  for (const int32_t value : {1, 2, 3, 7, 56, 641, 65535, 65536, 65537, (1 << 30) + 1, INT32_MAX}) {
    const int32_t multiple = INT32_MAX / value * value;
    for (const int32_t whole : {0, 1, value - 1, value, multiple - 1, multiple, INT32_MAX}) {
      int32_t quotient = whole;
      EXPECT_EQ(Divisor<int32_t>(value).peel(quotient), whole % value);
      EXPECT_EQ(quotient, whole / value);
    }
  }
}

}  // namespace
}  // namespace poolkit::cuda
