// A GPU on one host thread, which throws Fault at whatever a real one might get wrong in silence:
//
// - in shared memory, an access that is out of bounds, misaligned, uninitialised, or in a race
//   (two threads between the same barriers, one of them writing), whatever order threads ran in;
// - in global memory the same, where a race is any byte that a launch writes and accesses again,
//   unless every access is an atomic maximum;
// - a vote that part of a warp misses, a launch beyond CUDA's limits, or one on another stream.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <stdexcept>

namespace poolkit::emulator {

struct Fault : std::logic_error {
  using std::logic_error::logic_error;
};

[[noreturn]] void fault(const char* what);

enum class Order { kAscending, kDescending, kShuffled };

struct Schedule {
  Order order = Order::kAscending;  ///< Of the blocks of a launch and the threads of a phase.
  int64_t most_blocks = INT32_MAX;
  void* stream = nullptr;
};

Schedule& schedule();

/// Global memory, aligned as cudaMalloc's is. None of it may be read until it has been written.
std::shared_ptr<std::byte> allocate(size_t size);
void upload(void* to, const void* from, size_t size);

/// A reference to a callable. Unlike std::function, it adds almost no code for each kernel.
template <class Argument>
class Callback {
 public:
  template <class Callable>
  Callback(const Callable& callable)
      : callable_(&callable), call_([](const void* erased, Argument argument) {
          (*static_cast<const Callable*>(erased))(argument);
        }) {}

  void operator()(Argument argument) const { call_(callable_, argument); }

 private:
  const void* callable_;
  void (*call_)(const void*, Argument);
};

// For platform.h.

enum class Access { kRead, kWrite, kRaise };

void run_blocks(int64_t blocks, int shared_bytes, void* stream, Callback<int64_t> body);
void run_threads(Callback<int> body);
void barrier();
void vote(int byte, bool flag);
void check_global(const void* address, size_t size, size_t alignment, Access access);
void* shared(int byte, size_t size, size_t alignment, Access access);

}  // namespace poolkit::emulator
