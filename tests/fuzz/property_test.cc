// The fuzzer's property, on seeded bytes.
#include <map>
#include <vector>

#include "fuzz/trial.h"
#include "support/random.h"

namespace poolkit::test {
namespace {

void check_seeded_calls(Call call) {
  constexpr int kCalls = 1000;
  Random random(5);
  std::map<Outcome, int> outcomes;
  const auto check = [&] {
    for (int i = 0; i < kCalls && !testing::Test::HasFailure(); ++i) {
      SCOPED_TRACE(i);
      std::vector<uint8_t> bytes(256);
      for (uint8_t& byte : bytes) byte = static_cast<uint8_t>(random.integer(0, 255));
      ++outcomes[check_call(call, bytes)];
    }
  };
  for_each_target(check, /*with_reference=*/simd_targets().size() == 1);
  // Otherwise the choices have drifted, and one half of the property goes untested.
  EXPECT_GT(outcomes[Outcome::kAgreed], kCalls / 5);
  EXPECT_GT(outcomes[Outcome::kRefused], kCalls / 5);
}

TEST(Property, RoiOperators) { check_seeded_calls(call_roi_operator); }
TEST(Property, RotatedAnd3dOperators) { check_seeded_calls(call_rotated_or_3d_operator); }
TEST(Property, MaxPoolOperators) { check_seeded_calls(call_max_pool_operator); }
TEST(Property, SpanOperators) { check_seeded_calls(call_span_operator); }
TEST(Property, Aclnn) { check_seeded_calls(call_aclnn); }

}  // namespace
}  // namespace poolkit::test
