// The default executor, and the only file that knows OpenMP.
#include <omp.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>

#include "core/fail.h"
#include "core/standard_arithmetic.h"
#include "poolkit/executor.h"
#include "poolkit/limits.h"

namespace poolkit {
namespace {

std::atomic<int> chosen_threads{0};

// libgomp's pool does not survive fork(): a child's first parallel region waits for ever on threads
// that it does not have. Another library may have started that pool, so this is armed at load time.
std::atomic<bool> forked{false};
[[maybe_unused]] const int fork_handler = pthread_atfork(nullptr, nullptr, [] { forked = true; });

void launch(void* /*context*/, int count, Executor::Work work, void* argument) {
#pragma omp parallel for num_threads(count) schedule(static, 1) if (!forked)
  for (int slot = 0; slot < count; ++slot) work(argument, slot);
}

}  // namespace

Executor default_executor() { return {.slots = get_num_threads(), .launch = launch}; }

void set_num_threads(int count) {
  if (count < 1 || count > kMaxThreads) {
    fail(ErrorCode::kInvalidValue, "set_num_threads: count is ", count, ", but must be from 1 to ",
         kMaxThreads);
  }
  chosen_threads = count;
}

int get_num_threads() {
  if (forked) return 1;
  const int chosen = chosen_threads;
  if (chosen > 0) return chosen;
  const StandardArithmetic arithmetic;  // LLVM's runtime rounds numbers as it starts.
  return std::min(omp_get_max_threads(), kMaxThreads);
}

}  // namespace poolkit
