#include "fuzz/trial.h"

#include <cmath>

#include "core/footprint.h"
#include "support/random.h"

namespace poolkit::test {
namespace {

constexpr int64_t kMostElements = 1 << 16;
// Far above what tensors of that size can need, whatever the options are.
constexpr size_t kMostWorkspace = 256 << 20;

TestTensor allocate(const TensorDesc& desc, Choices& choices) {
  const auto is_long = [](int64_t extent) { return extent > kMostElements; };
  if (std::any_of(desc.shape.begin(), desc.shape.end(), is_long) ||
      desc.element_count() > kMostElements || footprint_of(desc).size() > 128 * kMostElements) {
    throw Trial::TooLarge{};
  }
  return TestTensor(desc, choices.rarely() ? 1 : 0);
}

Outcome attempt(Call call, Trial& trial) {
  try {
    call(trial);
    return Outcome::kAgreed;
  } catch (const Trial::TooLarge&) {
    return Outcome::kTooLarge;
  } catch (const Error& error) {
    trial.refusal = error.what();
    EXPECT_NE(trial.refusal.find(", but "), std::string::npos) << trial.refusal;
    for (const TestTensor& result : trial.results) {
      EXPECT_TRUE(result.is_untouched()) << trial.refusal;
    }
    return Outcome::kRefused;
  }
}

void expect_close(const TestTensor& actual, const TestTensor& expected, double tolerance) {
  const std::vector<double> got = actual.values();
  const std::vector<double> wanted = expected.values();
  for (size_t i = 0; i < got.size(); ++i) {
    if (got[i] == wanted[i]) continue;
    constexpr double kSmallestFloat16 = 0x1p-24;
    ASSERT_NEAR(got[i], wanted[i], tolerance * std::abs(wanted[i]) + kSmallestFloat16)
        << "element " << i << " of " << actual.desc();
  }
  EXPECT_TRUE(actual.gaps_are_untouched());
}

}  // namespace

void* Trial::input(const TensorDesc& desc, const std::function<double()>& next) {
  const TestTensor& tensor = inputs.emplace_back(allocate(desc, choices));
  Random random(choices.integer(0, 255));
  const bool has_specials = size_of(desc.dtype) > 1 && choices.flag();
  const auto usual = [&] {
    using Limits = std::numeric_limits<double>;
    if (!has_specials || random.chance(0.9)) return static_cast<double>(random.integer(0, 9));
    return random.pick({-1.0, -Limits::infinity(), Limits::infinity(), Limits::quiet_NaN()});
  };
  tensor.generate(next ? next : usual);
  return tensor.data();
}

void* Trial::result(const TensorDesc& desc) {
  return results.emplace_back(allocate(desc, choices)).data();
}

RunContext Trial::context(const Plan& plan) {
  const Executor executor = thread_executor(choices.pick({1, 2, 5}));
  const size_t size = plan.workspace_size(executor);
  if (size > kMostWorkspace) {
    ADD_FAILURE() << plan.kernel_name() << " wants " << size << " bytes for " << plan.output();
    throw TooLarge{};
  }
  return {workspaces.emplace_back(size).bytes(), executor};
}

void Trial::run(const Plan& plan, const std::function<double()>& next_index) {
  std::vector<const void*> addresses;
  for (const auto& [name, desc, is_result] : plan.operands()) {
    addresses.push_back(is_result ? result(desc)
                                  : input(desc, name == "indices" ? next_index : nullptr));
  }
  plan.execute(addresses, context(plan));
}

Outcome check_call(Call call, std::span<const uint8_t> bytes) {
  Trial tuned{Choices(bytes)};
  const Outcome outcome = attempt(call, tuned);
  if (outcome == Outcome::kTooLarge) return outcome;

  const std::string_view target = simd_target();
  set_simd_target("none");
  Trial reference{Choices(bytes)};
  attempt(call, reference);
  set_simd_target(target);

  EXPECT_EQ(tuned.refusal, reference.refusal);
  for (size_t i = 0; i < tuned.results.size() && outcome == Outcome::kAgreed; ++i) {
    if (tuned.tolerance > 0) {
      expect_close(tuned.results[i], reference.results.at(i), tuned.tolerance);
    } else {
      EXPECT_TRUE(same_values(tuned.results[i], reference.results.at(i)));
    }
  }
  return outcome;
}

}  // namespace poolkit::test
