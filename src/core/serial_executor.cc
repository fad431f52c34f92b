// The default executor of a build without OpenMP: the calling thread.
#include "core/fail.h"
#include "poolkit/executor.h"

namespace poolkit {

Executor default_executor() { return {}; }

void set_num_threads(int count) {
  if (count == 1) return;
  fail(ErrorCode::kInvalidValue, "set_num_threads: count is ", count,
       ", but must be 1 in a build without OpenMP; give each run an Executor instead");
}

int get_num_threads() { return 1; }

}  // namespace poolkit
