// The libFuzzer entry point. The first byte picks the kind of call.
#include <cstdlib>
#include <iterator>

#include "fuzz/trial.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace poolkit::test;
  constexpr Call kCalls[] = {call_roi_operator, call_max_pool_operator, call_span_operator,
                             call_aclnn, call_rotated_or_3d_operator};
  if (size == 0) return 0;
  GTEST_FLAG_SET(throw_on_failure, true);  // Nothing catches it, so libFuzzer saves the input.
  check_call(kCalls[data[0] % std::size(kCalls)], {data + 1, size - 1});
  return 0;
}
